"""Renders the loads of a kernel: any columns of any value, for some nodes or edges."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from gtree.compiler.executors.triton.memory import Buffer
from gtree.compiler.executors.triton.text import Text
from gtree.compiler.program.language import Ids, Ref, Rows, Source, Value
from gtree.compiler.program.program import Program


class At(NamedTuple):
    """Some rows of a stage, by the names of two variables of shape ``[rows, 1]``."""

    stage: int
    rows: Rows
    numbers: str
    """The position of each node, or the number of each sorted edge."""
    exists: str


class Columns(NamedTuple):
    """The names of two variables, of shape ``[1, columns]`` or ``[rows, columns]``."""

    numbers: str
    exists: str


class Operands:
    """An id that is out of range is masked. With ``reports``, it also clears a flag."""

    def __init__(self, program: Program, text: Text, buffers: list[Buffer], reports: bool) -> None:
        self.program, self.text, self.buffers, self.reports = program, text, buffers, reports

    def read(self, ref: Ref, at: At, columns: Columns) -> str:
        """``[rows, columns]`` of float32, which is zero where a row or a column does not exist."""
        let, value, c = self.text.let, ref.value, columns.numbers
        if value.op in ("constant", "number"):
            return let(f"tl.where({self.mask(at, columns)}, {self._number(value)}, 0.0)")
        row, at = self.row(value, at)
        if ref.groups > 1 and (ref.stride, ref.step) != (ref.width, 1):
            c = f"{c} // {ref.width} * {ref.stride} + {c} % {ref.width} * {ref.step}"
        elif not ref.step:
            c = f"{c} * 0"
        offset = let(f"{c} + {ref.start}", "c") if ref.start else f"({c})"
        widen = ".to(tl.float32)" if value.op == "source" else ""
        return let(f"tl.load({row} + {offset}, {self.mask(at, columns)}, 0){widen}")

    def mask(self, at: At, columns: Columns) -> str:
        return self.text.let(f"{at.exists} & {columns.exists}", "mask")

    def columns(self, index: str, size: int, first: int = 0) -> Columns:
        """Those of the columns ``index`` that lie from ``first`` on, counted from there."""
        c = self.text.let(f"{index} - {first}" if first else index, "c")
        exists = f"({c} >= 0) & ({c} < {size})" if first else f"{c} < {size}"
        return Columns(c, self.text.let(exists, "inside"))

    def row(self, value: Value, at: At) -> tuple[str, At]:
        """A pointer to each row of a value, and the rows that may be read."""
        if value.op == "state":
            return self.in_buffer(("state", value.detail), self.look_up("child", at)), at
        if value.op != "source":
            return self.in_buffer(value, self._index(value.rows, at)), at
        source: Source = value.detail
        if source.access == "ids":
            return self._ids_row(source.ids, at), at
        if source.access == "mask":
            index = self._index(value.rows, at)
            index = f"({index} - leaves)" if (at.stage, value.rows) == (1, Rows.NODE) else index
            tensor = self.text.argument("mask", at.stage, source.slot)
        elif source.access == "shared":
            return self.tensor(source), at
        elif source.access == "table":
            tensor, (index, at) = self.tensor(source), self.chosen(source, at)
        else:
            tensor, index = self.tensor(source), self.in_callers_order(source.access, at)
        return self.text.let(f"{tensor} + {index} * {value.size}", "row"), at

    def prefetch(self, ref: Ref, at: At) -> None:
        """Find an operand's rows now, so that a loop that follows need not."""
        if ref.value.op not in ("constant", "number"):
            self.row(ref.value, at)

    def tensor(self, source: Source) -> str:
        return self.text.argument("source", self.program.sources.index(source))

    def in_buffer(self, key: Hashable, index: str) -> str:
        """A pointer to these rows of the matrix that has this key."""
        buffer = next(buffer for buffer in self.buffers if key in buffer)
        start = self.text.let(f"{self.text.argument(buffer.name)} + ({buffer.origin(key)})", "base")
        return self.text.let(f"{start} + {index} * {buffer.matrices[key].columns}", "row")

    def in_callers_order(self, access: str, at: At) -> str:
        """The row of the caller's tensors for each ``"node"``, ``"edge"`` or ``"child"``."""
        if access == "edge":
            return self.look_up("edge_order", at)
        position = self.look_up("child", at) if access == "child" else self._index(Rows.NODE, at)
        return self.look_up("order", at._replace(numbers=position))

    def look_up(self, array: str, at: At) -> str:
        """The entries of one of the schedule's arrays."""
        return self.text.let(f"tl.load({array} + {at.numbers}, {at.exists}, 0)", "index")

    def chosen(self, source: Source, at: At) -> tuple[str, At]:
        """The row that each id chooses from a table, and the rows whose id is in range."""
        return self.checked(source.ids, source.view[0], at)  # type: ignore[index]

    def checked(self, ids: Ids | None, size: int, at: At) -> tuple[str, At]:
        """The id of each row, and the rows whose id is from 0 to ``size - 1``."""
        let = self.text.let
        found = let(f"tl.load({self._ids_row(ids, at)}, {at.exists}, 0).to(tl.int64)", "id")
        length = len(self.text.lines)
        fits = let(f"{at.exists} & ({found} >= 0) & ({found} < {size})", "fits")
        if self.reports and len(self.text.lines) > length:
            flag = self.text.argument("ids_fit")
            self.text.line(f"tl.store({flag} + {found} * 0, 0.0, {at.exists} & ~{fits})")
        return found, at._replace(exists=fits)

    def _ids_row(self, ids: Ids | None, at: At) -> str:
        assert ids is not None
        return self.text.let(f"{self.text.argument('ids', ids)} + {self._index(ids.rows, at)}")

    def _index(self, rows: Rows, at: At) -> str:
        """An edge sees its parent's row of a value of the nodes."""
        return at.numbers if rows == at.rows else self.look_up("parent", at)

    def _number(self, value: Value) -> str:
        if value.op == "number":
            return self.text.let(full(self.text.argument("number", value.detail)))
        with np.errstate(over="ignore"):
            number = np.float32(value.detail)
        if math.isfinite(number) and (number or not np.signbit(number)):
            return self.text.let(full(repr(float(number))))
        bits = number.view(np.int32)  # Triton has no way to spell the others.
        return self.text.let(f"tl.full((1, 1), {bits}, tl.int32).to(tl.float32, bitcast=True)")


def full(number: str, rows: int = 1, columns: int = 1) -> str:
    return f"tl.full(({rows}, {columns}), {number}, tl.float32)"


def power_of_two(size: int, least: int = 1, most: int = 64) -> int:
    """The side of a block for so many elements. With sides of 128, registers spill."""
    return min(max(1 << (size - 1).bit_length(), least), most)
