"""Matrix products for the interpreter.

A sweep makes many small products from inside its own threads, with the same few weights. A BLAS
would repack the weights for each, bring threads of its own, and on some processors run at half
their speed. Here a weight is cut once a call into *panels*, each one vector wide, and a tile of
a few rows by one vector stays in registers.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from gtree.compiler.executors.cpu.functions import Lanes
from gtree.compiler.executors.cpu.memory import INT, Memory, address_of, emitted
from gtree.compiler.executors.cpu.tape import CHUNK
from gtree.compiler.executors.cpu.vector import BYTES, helper, lanes

TILE, _SMALL_TILE = 6, 4
OUTER_ROWS, OUTER_PANELS = CHUNK // TILE * TILE, 5
"""The largest part of a weight's gradient that one instruction sums."""


def outer_scratch(size: int) -> int:
    """The bytes that a thread needs for ``outer_sum``, with elements of this size."""
    return CHUNK * (OUTER_PANELS * BYTES + size * CHUNK + 64)


def _tile(size: int, memory: Memory, places: Any, rows: Any, adds: Any, *shape: Any) -> None:
    """A tile that lacks rows repeats its last."""
    builder, (column, rest, depth, left_step, panel, pitch) = memory.builder, shape
    last = builder.sub(rows, INT(1))
    picked = [
        builder.select(builder.icmp_signed("<", INT(r), last), INT(r), last) for r in range(size)
    ]

    def starts(operand: int, offset: Any) -> list[Any]:
        table = memory.at(places, operand, 8 * CHUNK)
        return [builder.add(memory.integer(table, row), offset) for row in picked]

    def add(total: Any, term: Lanes) -> None:
        builder.store((Lanes(builder, builder.load(total)) + term).value, total)

    totals = [cgutils.alloca_once_value(builder, memory.zeros.value) for _ in picked]
    lefts = starts(1, INT(0))
    with cgutils.for_range(builder, depth) as loop:
        right = memory.load(memory.at(panel, loop.index, pitch))
        for total, left in zip(totals, lefts, strict=True):
            add(total, memory.number(memory.at(left, loop.index, left_step)) * right)
    with builder.if_then(builder.icmp_signed("!=", adds, INT(0))):
        for total, addend in zip(totals, starts(2, column), strict=True):
            add(total, memory.load(addend, rest))
    for total, out in zip(totals, starts(0, column), strict=True):
        memory.store(out, Lanes(builder, builder.load(total)), rest)


_large_tile, _small_tile = (emitted(partial(_tile, size)) for size in (TILE, _SMALL_TILE))


@helper
def multiply(like: Any, places: int, rows: int, adds: int, shape: Any) -> None:
    """``left @ right``, perhaps plus an addend. ``places`` has the rows of the result, of the left
    side and of the addend. The right side's vectors lie ``pitch`` apart, and its panels ``stride``.
    """
    depth, width, left_step, right, pitch, stride = shape
    for column in range(0, width, lanes(like)):
        panel = right + column // lanes(like) * stride
        own, row = (column * like.itemsize, width - column, depth, left_step, panel, pitch), 0
        while row < rows:
            rest = rows - row
            if rest <= _SMALL_TILE or TILE < rest <= 2 * _SMALL_TILE:
                _small_tile(like, (places + 8 * row, rest, adds, *own))
                row += _SMALL_TILE
            else:
                _large_tile(like, (places + 8 * row, rest, adds, *own))
                row += TILE


@emitted
def _spread_row(memory: Memory, out: Any, stride: Any, row: Any, width: Any) -> None:
    """Copy a row to vectors that lie ``stride`` apart, and fill the last one up with zeros."""
    builder = memory.builder
    with cgutils.for_range_slice(builder, INT(0), width, INT(memory.lanes)) as (column, number):
        vector = memory.load(memory.at(row, column, memory.size), builder.sub(width, column))
        memory.store(memory.at(out, number, stride), vector)


@helper
def outer_sum(like: Any, places: Any, rows: int, adds: int, shape: Any) -> None:
    """``left.T @ right`` over the rows that ``places[1]`` and ``places[2]`` have."""
    height, width, out, pitch, panels = shape
    left = panels + OUTER_PANELS * CHUNK * BYTES
    left_pitch = like.itemsize * CHUNK + 64
    for row in range(rows):
        _spread_row(like, (left + row * left_pitch, BYTES, places[1, row], height))
        _spread_row(like, (panels + row * BYTES, CHUNK * BYTES, places[2, row], width))
    for row in range(height):
        places[0, row] = places[2, row] = out + row * pitch
        places[1, row] = left + row * like.itemsize
    right = rows, width, left_pitch, panels, BYTES, CHUNK * BYTES
    multiply(like, address_of(places), height, adds, right)


@emitted
def _transpose(memory: Memory, out: Any, row: Any, pitch: Any, rows: Any, count: Any) -> None:
    """A square, half a vector wide, with ``count`` real columns. Missing rows repeat the last."""
    builder, side, small = memory.builder, memory.lanes // 2, ir.IntType(32)
    half, last = memory.narrowed(side), builder.sub(rows, INT(1))
    picked = (
        builder.select(builder.icmp_signed("<", INT(r), last), INT(r), last) for r in range(side)
    )
    block = [half.load(memory.at(row, r, pitch), count).value for r in picked]
    masks = [
        ir.VectorType(small, side)([k + j // 2 + j % 2 * side for j in range(side)])
        for k in (0, side // 2)
    ]
    for _ in range(side.bit_length() - 1):  # Perfect shuffles.
        pairs = (block[k :: side // 2] for k in range(side // 2))
        block = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
    for k, vector in enumerate(block):
        half.store(memory.at(out, k, BYTES), Lanes(builder, vector))


def panel_bytes(depth: int) -> int:
    """With room for the whole of the last square that is transposed."""
    return -(-depth // 16) * 16 * BYTES


@helper
def pack(like: Any, transposed: int, shape: Any) -> None:
    """Lay out a ``[depth, width]`` matrix in panels. What spare lanes get has no effect."""
    depth, width, out, stride, matrix, pitch = shape
    if not transposed:
        for k in range(depth):
            _spread_row(like, (out + k * BYTES, stride, matrix + k * pitch, width))
        return
    side = lanes(like) // 2
    for half in range(-(-width // lanes(like)) * 2):
        row = min(half * side, width - 1)
        for k in range(0, depth, side):
            target = out + half // 2 * stride + half % 2 * (BYTES // 2) + k * BYTES
            source = matrix + row * pitch + k * like.itemsize
            _transpose(like, (target, source, pitch, width - row, depth - k))
