"""Renders the gradients of the tensors that all rows share: weights, biases and gains.

Each is a sum over nodes or edges. A program computes one block of one gradient, over one *part*
of the rows, and adds in a fixed order.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from gtree.compiler.executors.triton.memory import span_of
from gtree.compiler.executors.triton.operands import At, Operands, full, power_of_two
from gtree.compiler.executors.triton.operations import DEPTH, dot, stored_shape
from gtree.compiler.program.language import Outer, Rows, Source, Store
from gtree.compiler.program.program import Backward


class Sums:
    """The gradients lie end to end, in a row of the argument ``sums`` for each part.

    Attributes:
        sizes: The number of elements of each source's gradient.
        blocks: The number of programs for each part.
    """

    def __init__(self, passes: list[Backward]) -> None:
        self._outers: dict[Source, list[tuple[int, Outer]]] = {}
        self._stores: dict[Source, list[tuple[int, Store]]] = {}
        self.sizes: dict[Source, int] = {}
        self.blocks = 0
        for stage, backward in enumerate(passes):
            for outer in backward.weights:
                source = outer.block.source
                self._outers.setdefault(source, []).append((stage, outer))
                self.sizes[source] = math.prod(source.view[:2])  # type: ignore[index]
            for store in backward.sources:
                if isinstance(store.target, Source) and store.target.rows == Rows.SHARED:
                    self._stores.setdefault(store.target, []).append((stage, store))
                    end = store.start + store.ref.size
                    self.sizes[store.target] = max(self.sizes.get(store.target, 0), end)

    def render(self, operands: Operands, precision: str) -> None:
        self._operands, self._text, self._precision = operands, operands.text, precision
        offset, total = 0, sum(self.sizes.values())
        for source, size in self.sizes.items():
            row = f"{self._text.argument('sums')} + tl.program_id(1).to(tl.int64) * {total}"
            if source in self._outers:
                self._matrix(source, f"{row} + {offset}")
            else:
                self._vector(source, f"{row} + {offset}")
            offset += size

    @contextmanager
    def _programs(self, count: int) -> Iterator[str]:
        """A branch for the next so many programs. Yields a program's number among them."""
        first, self.blocks = self.blocks, self.blocks + count
        with self._text.block(f"if (program >= {first}) & (program < {self.blocks})"):
            yield self._text.let(f"program - {first}", "block")

    @contextmanager
    def _each_row(self, stage: int, rows: Rows) -> Iterator[At]:
        let, (first, end) = self._text.let, span_of(stage, rows)
        length = let(f"({end} - {first} + tl.num_programs(1) - 1) // tl.num_programs(1)")
        start = let(f"{first} + tl.program_id(1) * {length}")
        stop = let(f"tl.minimum({start} + {length}, {end})")
        with self._text.loop(start, stop, DEPTH) as row:
            index = let(f"tl.arange(0, {DEPTH})[:, None].to(tl.int64) + {row}", "index")
            yield At(stage, rows, index, let(f"{index} < {stop}", "exists"))

    def _vector(self, source: Source, out: str) -> None:
        text, operands, size = self._text, self._operands, self.sizes[source]
        width = power_of_two(size)
        with self._programs(math.ceil(size / width)) as block:
            c = text.let(f"{block} * {width} + tl.arange(0, {width})[None, :]", "c")
            total = text.variable(full("0.0", DEPTH, width), "total")
            for stage, (_, start, ref) in self._stores[source]:
                if ref.value.op != "constant" or ref.value.detail:
                    columns = operands.columns(c, ref.size, start)
                    with self._each_row(stage, Rows.NODE) as at:
                        text.line(f"{total} += {operands.read(ref, at, columns)}")
            text.line(f"tl.store({out} + {c}, tl.sum({total}, 0)[None, :], {c} < {size})")

    def _matrix(self, source: Source, out: str) -> None:
        """The source is one matrix, or a table of matrices of which each row has chosen one."""
        let, outers = self._text.let, self._outers[source]
        shape = rows, columns = stored_shape(outers[0][1].block)
        height, width = (power_of_two(side, 16) for side in shape)
        down, across = math.ceil(rows / height), math.ceil(columns / width)
        with self._programs(self.sizes[source] // (rows * columns) * down * across) as block:
            matrix = let(f"({block} // {down * across}).to(tl.int64)", "matrix")
            i = let(f"{block} // {across} % {down} * {height} + tl.arange(0, {height})[None, :]")
            j = let(f"{block} % {across} * {width} + tl.arange(0, {width})[None, :]")
            total = self._text.variable(full("0.0", height, width), "total")
            for stage, outer in outers:
                term = self._text.variable(full("0.0", height, width), "total")
                inside = self._add_outer(term, stage, outer, matrix, i, j)
                # Outside the outer's block, the zeros that pad one factor may have met an infinity.
                self._text.line(f"{total} += tl.where({inside}, {term}, 0.0)")
            place = f"{matrix} * {rows * columns} + tl.trans({i}) * {columns} + {j}"
            mask = f"(tl.trans({i}) < {rows}) & ({j} < {columns})"
            self._text.line(f"tl.store({out} + {place}, {total}, {mask})")

    def _add_outer(self, total: str, stage: int, outer: Outer, matrix: str, i: str, j: str) -> str:
        """Add to rows i and columns j of a matrix. Return which of those the outer covers."""
        text, operands, block = self._text, self._operands, outer.block
        factors = [(outer.left, block.top), (outer.right, block.left)]
        (left, top), (right, first) = factors[::-1] if block.transposed else factors
        down, across = operands.columns(i, left.size, top), operands.columns(j, right.size, first)
        with self._each_row(stage, outer.rows) as at:
            branch: Any = nullcontext()
            if block.source.ids is not None:
                chosen, at = operands.chosen(block.source, at)
                at = at._replace(exists=text.let(f"{at.exists} & ({chosen} == {matrix})"))
                branch = text.block(f"if tl.max({at.exists}.to(tl.int32)) > 0")
            with branch:
                a, b = operands.read(left, at, down), operands.read(right, at, across)
                text.line(f"{total} = {dot(f'tl.trans({a})', b, total, self._precision)}")
        return f"tl.trans({down.exists}) & {across.exists}"
