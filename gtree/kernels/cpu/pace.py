"""Decides whether a call runs on the team of threads or on one.

When another process keeps a core busy, a team waits whole time slices for the thread that has lost
its core, and takes several times as long as one thread. So each tape keeps an account of what the
team gains, and works alone for a while when that is overdrawn. The results are the same bits.
"""

from dataclasses import dataclass

_LONG_CALL = 2e9
"""With more multiplications, a call is long beside a time slice, and always takes the team."""
_MOST_CREDIT, _MOST_DEBT = 0.1, 0.03
"""In seconds. The credit lets a single hiccup pass."""
_REST = 1.0
"""The seconds of work that one thread then does, before the team has another try."""


@dataclass
class Pace:
    alone: float = 0.0
    """The seconds that one thread takes for a multiplication, or 0 until that is measured."""
    balance: float = 0.0
    rest: float = 0.0

    def threads(self, team: int, work: int) -> int:
        return 1 if self.rest > 0 and work < _LONG_CALL else team

    def note(self, threads: int, work: int, seconds: float) -> None:
        """A call that could have had the team has ended."""
        if work >= _LONG_CALL:
            return
        if threads == 1:
            self.alone, self.rest = seconds / work, self.rest - seconds
            return
        self.balance = min(_MOST_CREDIT, self.balance + self.alone * work - seconds)
        if self.balance < -_MOST_DEBT:
            self.balance, self.rest = 0.0, _REST if self.alone else 1e-9
