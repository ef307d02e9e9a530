"""Decides where in memory each value of a program lives.

A value that one pass makes and uses up lives in the thread's *scratch*, in columns that are used
again. One that a later pass reads is *kept*, and one that the backward pass reads is *saved*. Each
of these areas has a row for each node or edge, with its values side by side. Where it can, a value
is made right in the tensor or the join for which it is meant.

The backward pass keeps about as much as was saved. So at the end of a pass, what it keeps *moves*
from scratch into saved columns that nothing will read again.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gtree.compiler.executors.torch.frames import GIVEN
from gtree.compiler.program.builder import columns_of
from gtree.compiler.program.language import Ref, Rows, Source, Value
from gtree.compiler.program.program import Program

LINE = 16
"""Values start at multiples of this many elements, so that vectors do not straddle cache lines."""


class Home(NamedTuple):
    """Where a value lies."""

    area: tuple[Any, ...]
    """The block of memory, by kind and number: ``("state", 0)`` or ``("saved", 1, Rows.EDGE)``."""
    column: int = 0
    """Where the value begins in each row."""
    row_index: tuple[Any, ...] | None = None
    """The integers that say which row to use, for an area that is not in the schedule's order:
    ``("plan", "order")`` for a tensor in the caller's node order, ``("ids", ids)`` for a table.
    """
    at_child: bool = False
    """Whether an edge reads the row of its child."""

    def shifted(self, columns: int) -> "Home":
        return self._replace(column=self.column + columns)


class Output(NamedTuple):
    """A result that must end up at ``home``: a state, or a gradient."""

    home: Home
    rows: Rows
    ref: Ref


class Pass(NamedTuple):
    """What a task does for its nodes."""

    stage: int
    values: list[Value]
    outputs: list[Output]

    @property
    def refs(self) -> list[Ref]:
        """All that it reads."""
        return [*(ref for v in self.values for ref in v.args), *(o.ref for o in self.outputs)]


def source_home(area: tuple[Any, ...], source: Source) -> Home:
    """The rows of a source's tensor, or of its gradient."""
    if source.access in ("table", "matrices"):
        return Home(area, 0, ("ids", source.ids))
    names = {"node": "order", "child": "order", "edge": "edge_order"}
    index = ("plan", names[source.access]) if source.access in names else None
    return Home(area, 0, index, source.access == "child")


def state_home(value: Value) -> Home:
    return Home(("state", value.detail), 0, ("plan", "order"), True)


class Homes(dict[Value, Home]):
    """The home of each value of one tape.

    Attributes:
        pitches: The elements in a row of each area. It is 0 where all rows are the same one.
        constants: Each is a float, or the place of one of the call's numbers.
        moves: For each value that moves, where to, and whether a join around it takes it along.
    """

    def __init__(self, program: Program, saved: Sequence[Iterable[Value]]) -> None:
        super().__init__()
        self.program = program
        self.pitches: dict[tuple[Any, ...], int] = {("constants",): 0}
        self.constants: list[float | int] = []
        self.moves: dict[Value, tuple[Home, bool]] = {}
        for k, size in enumerate(program.sizes):
            self.pitches |= {(kind, k): size for kind in ("state", "upstream", "edge_grad")}
        for stage, values in enumerate(saved):
            for value in values:
                if value.op not in GIVEN:
                    self[value] = self._append(("saved", stage, value.rows), value.size)

    def area_of(self, kind: str, source: Source) -> tuple[Any, ...]:
        """That of a source's tensor (``"source"``) or of its gradient (``"grad"``)."""
        return kind, self.program.sources.index(source)

    def constant(self, entry: float | int) -> Home:
        self.constants.append(entry)
        return Home(("constants",), len(self.constants) - 1)

    def settle(self, passes: Sequence[Pass], read_last: Sequence[list[Ref]] = ()) -> None:
        """Give a home to every value of these passes.

        In the backward pass, ``read_last`` has what each stage's last sums read. A value is
        *lasting* if they read it, or another pass than the one that makes it.
        """
        made = {value: work for work in passes for value in work.values}
        lasting = {ref.value for refs in read_last for ref in refs}
        for work in passes:
            read = [ref.value for ref in work.refs]
            lasting |= {value for value in read if made.get(value) is not work}
            self._find_given(work.stage, (*work.values, *read))
        for stage, refs in enumerate(read_last):
            self._find_given(stage, (ref.value for ref in refs))

        for work in passes:
            for home, rows, ref in work.outputs:
                value = ref.value
                fits = ref.is_whole and value.rows == rows and value.op != "seed"
                outlives = value in lasting and home.area[0] == "edge_grad"
                if value not in self and fits and not outlives:
                    self[value] = home
        for i, work in enumerate(passes):
            later = [ref for other in passes[i + 1 :] for ref in other.refs]
            later += [ref for refs in read_last for ref in refs]
            free = self._free(work.stage, later) if read_last else {}
            self._settle_pass(work, lasting, free)

    def _free(self, stage: int, later: list[Ref]) -> dict[Rows, Any]:
        """For each column of a stage's saved areas, whether none of these reads it."""
        free = {rows: np.ones(self.pitches.get(("saved", stage, rows), 0), bool) for rows in Rows}
        for ref in later:
            home = self.moves[ref.value][0] if ref.value in self.moves else self.get(ref.value)
            if home is not None and home.area[:2] == ("saved", stage):
                free[ref.value.rows][home.column + columns_of(ref) - ref.value.first] = False
        return free

    def _find_given(self, stage: int, values: Iterable[Value]) -> None:
        """Note the homes of those among these values that no instruction computes."""
        for value in values:
            source = value.detail
            if value in self:
                continue
            if value.op == "state":
                self[value] = state_home(value)
            elif value.op in ("constant", "number"):
                self[value] = self.constant(value.detail)
            elif value.op == "source" and source.access == "mask":
                self[value] = Home(("mask", stage, value.rows, source.slot))
                self.pitches[self[value].area] = value.size
            elif value.op == "source":
                self[value] = source_home(self.area_of("source", source), source)

    def _settle_pass(self, work: Pass, lasting: set[Value], free: dict[Rows, Any]) -> None:
        inside, moved = self._settle_lasting(work, lasting, free)
        self.moves |= {value: (home, value in inside) for value, home in moved.items()}
        self._settle_scratch(work, inside, [*moved, *(out.ref.value for out in work.outputs)])

    def _settle_lasting(
        self, work: Pass, lasting: set[Value], free: dict[Rows, Any]
    ) -> tuple[dict[Value, tuple[Value, int]], dict[Value, Home]]:
        """Place the lasting values, and the parts of joins.

        Return the join and the column for each value that is made within a join in scratch, and
        the saved columns to which each lasting value moves.
        """
        inside: dict[Value, tuple[Value, int]] = {}
        made = set(work.values)
        moved: dict[Value, Home] = {}
        for value in reversed(work.values):
            whole, column = inside.get(value, (value, 0))
            if whole in moved:
                moved[value] = moved[whole].shifted(column)
            elif value in lasting and value not in self:
                start = _claim(free[value.rows], value.size) if free else None
                if start is None:
                    self[value] = self._append(("kept", work.stage, value.rows), value.size)
                else:
                    moved[value] = Home(("saved", work.stage, value.rows), start)
            for ref in value.args if value.op == "join" else ():
                part = ref.value
                is_free = part in made and part not in self and part not in inside
                if is_free and ref.is_whole and part.rows == value.rows and part.op != "seed":
                    if value in self:
                        self[part] = self[value].shifted(column)
                    elif part not in lasting or whole in moved:
                        inside[part] = whole, column
                column += ref.size
        return inside, moved

    def _settle_scratch(
        self, work: Pass, inside: dict[Value, tuple[Value, int]], read_at_end: list[Value]
    ) -> None:
        """Give each other value the first columns that nothing alive has."""
        outermost = {value: whole for value, (whole, _) in inside.items()}
        last_use: dict[Value, int] = {}
        for time, value in enumerate(work.values):
            last_use |= {outermost.get(v, v): time for v in (value, *(r.value for r in value.args))}
        last_use |= {outermost.get(value, value): len(work.values) for value in read_at_end}
        alive: dict[Value, tuple[int, int]] = {}
        for time, value in enumerate(work.values):
            whole, column = inside.get(value, (value, 0))
            if whole not in self:
                alive = {other: span for other, span in alive.items() if last_use[other] >= time}
                taken = sorted(span for other, span in alive.items() if other.rows == whole.rows)
                start = _first_gap(taken, whole.size)
                alive[whole] = start, start + _padded(whole.size)
                self[whole] = Home(area := ("scratch", whole.rows), start)
                self.pitches[area] = max(self.pitches.get(area, 0), _odd(alive[whole][1]))
            if value not in self:
                self[value] = self[whole].shifted(column)

    def _append(self, area: tuple[Any, ...], size: int) -> Home:
        start = self.pitches.get(area, 0)
        self.pitches[area] = start + _padded(size)
        return Home(area, start)


def _padded(size: int) -> int:
    return -(-size // LINE) * LINE


def _odd(size: int) -> int:
    """Rows that lie a power of two apart would share a few sets of the cache."""
    return size | LINE


def _claim(free: Any, size: int) -> int | None:
    """Take the first free columns that suffice."""
    for start in range(0, len(free) - size + 1, LINE):
        if free[start : start + size].all():
            free[start : start + size] = False
            return start
    return None


def _first_gap(taken: Iterable[tuple[int, int]], size: int) -> int:
    start = 0
    for begin, end in taken:
        if begin - start >= size:
            break
        start = end
    return start
