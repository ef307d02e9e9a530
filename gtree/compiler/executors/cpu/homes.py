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
    area: tuple[Any, ...]
    """A kind, such as ``"saved"``, and what tells it from others of its kind."""
    column: int = 0
    rows_at: tuple[Any, ...] | None = None
    """The area that has the row for each position or sorted edge, unless that is the row."""
    at_child: bool = False

    def shifted(self, columns: int) -> "Home":
        return self._replace(column=self.column + columns)


class Output(NamedTuple):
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
    if source.access == "table":
        return Home(area, 0, ("ids", source.ids))
    names = {"node": "order", "child": "order", "edge": "edge_order"}
    index = ("plan", names[source.access]) if source.access in names else None
    return Home(area, 0, index, source.access == "child")


def state_home(value: Value) -> Home:
    return Home(("state", value.detail), 0, ("plan", "order"), True)


class Homes(dict[Value, Home]):
    """Attributes:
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

    def constant(self, entry: float | int) -> Home:
        self.constants.append(entry)
        return Home(("constants",), len(self.constants) - 1)

    def settle(self, passes: Sequence[Pass], read_last: Sequence[list[Ref]] = ()) -> None:
        """In the backward pass, ``read_last`` has what each stage's last sums read."""
        made = {value: own for own in passes for value in own.values}
        lasting = {ref.value for refs in read_last for ref in refs}
        for own in passes:
            read = [ref.value for ref in own.refs]
            lasting |= {value for value in read if made.get(value) is not own}
            self._find_given(own.stage, (*own.values, *read))
        for stage, refs in enumerate(read_last):
            self._find_given(stage, (ref.value for ref in refs))

        for own in passes:
            for home, rows, ref in own.outputs:
                value = ref.value
                fits = ref.is_whole and value.rows == rows and value.op != "seed"
                outlives = value in lasting and home.area[0] == "edge_grad"
                if value not in self and fits and not outlives:
                    self[value] = home
        for i, own in enumerate(passes):
            later = [ref for other in passes[i + 1 :] for ref in other.refs]
            later += [ref for refs in read_last for ref in refs]
            free = self._free(own.stage, later) if read_last else {}
            self._settle_pass(own, lasting, free)

    def _free(self, stage: int, later: list[Ref]) -> dict[Rows, Any]:
        """For each column of a stage's saved areas, whether none of these reads it."""
        free = {rows: np.ones(self.pitches.get(("saved", stage, rows), 0), bool) for rows in Rows}
        for ref in later:
            home = self.moves[ref.value][0] if ref.value in self.moves else self.get(ref.value)
            if home is not None and home.area[:2] == ("saved", stage):
                free[ref.value.rows][home.column + columns_of(ref) - ref.value.first] = False
        return free

    def _find_given(self, stage: int, values: Iterable[Value]) -> None:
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
                self[value] = source_home(("source", self.program.sources.index(source)), source)

    def _settle_pass(self, own: Pass, lasting: set[Value], free: dict[Rows, Any]) -> None:
        inside: dict[Value, tuple[Value, int]] = {}
        """For a value that is made within a join in scratch: that join, and where."""
        made = set(own.values)
        moved: dict[Value, Home] = {}
        for value in reversed(own.values):
            whole, column = inside.get(value, (value, 0))
            if whole in moved:
                moved[value] = moved[whole].shifted(column)
            elif value in lasting and value not in self:
                start = _claim(free[value.rows], value.size) if free else None
                if start is None:
                    self[value] = self._append(("kept", own.stage, value.rows), value.size)
                else:
                    moved[value] = Home(("saved", own.stage, value.rows), start)
            for ref in value.args if value.op == "join" else ():
                part = ref.value
                is_free = part in made and part not in self and part not in inside
                if is_free and ref.is_whole and part.rows == value.rows and part.op != "seed":
                    if value in self:
                        self[part] = self[value].shifted(column)
                    elif part not in lasting or whole in moved:
                        inside[part] = whole, column
                column += ref.size

        last: dict[Value, int] = {}
        for time, value in enumerate(own.values):
            last |= {inside.get(v, (v,))[0]: time for v in (value, *(r.value for r in value.args))}
        for value in (*moved, *(output.ref.value for output in own.outputs)):
            last[inside.get(value, (value,))[0]] = len(own.values)
        self.moves |= {value: (home, value in inside) for value, home in moved.items()}
        taken: list[tuple[int, int, Value]] = []
        for time, value in enumerate(own.values):
            whole, column = inside.get(value, (value, 0))
            if whole not in self:
                taken = sorted((t for t in taken if last[t[2]] >= time), key=lambda t: t[0])
                start = _first_gap((t[:2] for t in taken if t[2].rows == whole.rows), whole.size)
                taken.append((start, start + _padded(whole.size), whole))
                self[whole] = Home(area := ("scratch", whole.rows), start)
                self.pitches[area] = max(self.pitches.get(area, 0), _odd(taken[-1][1]))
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
