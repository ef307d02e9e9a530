"""Decides whether a call runs on the team of threads or on one.

When another process keeps a core busy, a team waits whole time slices for the thread that has lost
its core, and takes several times as long as one thread. So each tape keeps an account of what the
team gains, and works alone for a while when that is overdrawn. The results are the same bits.
"""

import math
from dataclasses import dataclass

_LONG_CALL = 2e9
"""With more multiplications, a call is long beside a time slice, and always takes the team."""
_CREDIT = 0.05
"""The most seconds that the account holds, and starts with. They let a single hiccup pass."""
_SHORTEST_REST, _LONGEST_REST = 0.02, 2.0
"""In seconds. Each failed try of the team doubles its rest."""


@dataclass
class Pace:
    alone: float = 0.0
    """The seconds that one thread takes for a multiplication, or 0 until that is measured."""
    balance: float = _CREDIT
    rest: float = _SHORTEST_REST
    rests_until: float = 0.0

    def threads(self, team: int, work: int, now: float) -> int:
        return 1 if now < self.rests_until and work < _LONG_CALL else team

    def note(self, threads: int, work: int, started: float, ended: float) -> None:
        """A call that could have had the team has ended."""
        if work >= _LONG_CALL:
            return
        if threads == 1:
            if not self.alone:  # The first rest is only for measuring.
                self.balance, self.rests_until = _CREDIT, 0.0
            self.alone = (ended - started) / work
            return
        self.balance += self.alone * work - (ended - started)
        if self.balance >= _CREDIT:
            self.balance, self.rest = _CREDIT, _SHORTEST_REST
        elif self.balance < 0:
            self.rests_until = ended + self.rest if self.alone else math.inf
            self.balance, self.rest = _CREDIT / 5, min(2 * self.rest, _LONGEST_REST)
