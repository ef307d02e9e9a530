"""The gradient of a weight: ``left.T @ right``, summed over all nodes or edges.

A task sums one rectangle of it. It collects rows of both sides in its thread's scratch, in the
layout that ``multiply`` reads best, and multiplies whenever ``CHUNK`` of them have come together.
"""

from typing import Any

from numba.core import cgutils

from gtree.compiler.executors.cpu.kernel.memory import INT, Memory, address_of, emitted, prefetch
from gtree.compiler.executors.cpu.kernel.products import TILE, multiply, spread_row
from gtree.compiler.executors.cpu.kernel.tape import CHUNK
from gtree.compiler.executors.cpu.kernel.vector import BYTES, helper

MOST_ROWS, MOST_PANELS = CHUNK // TILE * TILE, 10
"""The largest rectangle. Larger ones copy fewer rows, but leave threads without a task."""

_SLOT = 8
"""The elements that hold ``TILE`` columns of one row of the left side."""
_PANEL = CHUNK * BYTES + 64
_AHEAD = 12
"""Rows lie far apart, so the processor is told of each so many rows before it is read."""
_FEW_ROWS = 24
"""With no more rows, the time goes into writing the result, which is then done row by row."""


def scratch_bytes(size: int) -> int:
    """What a thread needs for ``add_rows``, with elements of this size."""
    return MOST_PANELS * _PANEL + MOST_ROWS // TILE * (CHUNK * _SLOT * size + 64)


@emitted
def _spread_left(memory: Memory, out: Any, stride: Any, row: Any, width: Any) -> None:
    builder, slot = memory.builder, memory.narrowed(_SLOT)
    with cgutils.for_range_slice(builder, INT(0), width, INT(TILE)) as (column, number):
        vector = slot.load(memory.at(row, column, memory.size), builder.sub(width, column))
        slot.store(memory.at(out, number, stride), vector)


@helper
def add_rows(like: Any, places: Any, rows: int, is_last: bool, shape: Any) -> None:
    """Take in the rows that ``places[1]`` and ``places[2]`` have.

    ``places[4:7]`` serves the products. Between calls, ``places[7]`` has the number of rows that
    wait in the scratch, and whether the result holds a part of the sum already.
    """
    height, width, out, pitch, right = shape
    left, left_step = right + MOST_PANELS * _PANEL, _SLOT * like.itemsize
    left_stride, waiting, adds = CHUNK * left_step + 64, places[7, 0], places[7, 1]
    for row in range(rows + is_last):
        if waiting == CHUNK or row == rows:
            for i in range(height):
                places[4, i] = places[6, i] = out + i * pitch
                places[5, i] = left + i // TILE * left_stride + i % TILE * like.itemsize
            step = TILE if waiting <= _FEW_ROWS else height
            for top in range(0, height, step):
                table = address_of(places) + 8 * (4 * CHUNK + top)
                panels = waiting, width, left_step, right, BYTES, _PANEL
                multiply(like, table, min(step, height - top), adds, panels)
            waiting, adds = 0, int(row < rows)
        if row + _AHEAD < rows:
            prefetch(like, (places[1, row + _AHEAD], height * like.itemsize))
            prefetch(like, (places[2, row + _AHEAD], width * like.itemsize))
        if row < rows:
            _spread_left(like, (left + waiting * left_step, left_stride, places[1, row], height))
            spread_row(like, (right + waiting * BYTES, _PANEL, places[2, row], width))
            waiting += 1
    places[7, 0], places[7, 1] = waiting, adds


@emitted
def add_to_matrix(memory: Memory, out: Any, pitch: Any, left: Any, right: Any, *shape: Any) -> None:
    """Add the term of one row to the gradient of the matrix that its id chose."""
    builder, (height, width) = memory.builder, shape
    with cgutils.for_range(builder, height) as row:
        factor = memory.number(memory.at(left, row.index, memory.size))
        with cgutils.for_range_slice(builder, INT(0), width, INT(memory.lanes)) as (column, _):
            at, count = (
                memory.at(out, row.index, pitch, column, memory.size),
                builder.sub(width, column),
            )
            term = factor * memory.load(memory.at(right, column, memory.size), count)
            memory.store(at, memory.load(at, count) + term, count)
