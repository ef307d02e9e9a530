"""Matrix products for the interpreter.

A sweep makes many small products from inside its own threads, with the same few weights. A BLAS
would repack the weights for each, bring threads of its own, and on some processors run at half
their speed. Here a weight is cut once a call into *panels*, each one vector wide, and a tile of
a few rows by one vector stays in registers. That copy is called *packing*. For a graph of few
nodes it would cost more than the products, which then read the weight where it is.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from gtree.compiler.executors.cpu.kernel.functions import Lanes
from gtree.compiler.executors.cpu.kernel.memory import INT, Memory, emitted, prefetch
from gtree.compiler.executors.cpu.kernel.tape import CHUNK
from gtree.compiler.executors.cpu.kernel.vector import BYTES, helper, lanes

TILE = 6
"""The most rows in a tile."""
_DOT_ROWS, _DOT_COLUMNS = 3, 4


def _up_to(memory: Memory, size: int, count: Any) -> list[Any]:
    """The numbers below ``size``, of which those from ``count`` on repeat the one before it."""
    builder, last = memory.builder, memory.builder.sub(count, INT(1))
    numbers = [INT(number) for number in range(size)]
    return [builder.select(builder.icmp_signed("<", n, last), n, last) for n in numbers]


def _starts(memory: Memory, places: Any, operand: int, rows: list[Any], offset: Any) -> list[Any]:
    table = memory.at(places, operand, 8 * CHUNK)
    return [memory.builder.add(memory.integer(table, row), offset) for row in rows]


def _add(total: Any, term: Lanes) -> None:
    term.builder.store((Lanes(term.builder, term.builder.load(total)) + term).value, total)


def _store(memory: Memory, totals: list[Any], places: Any, rows: list[Any], *tile: Any) -> None:
    """Write a vector to each row of the result, plus that of the addend if there is one."""
    builder, (adds, offset, count) = memory.builder, tile
    with builder.if_then(builder.icmp_signed("!=", adds, INT(0))):
        for total, addend in zip(totals, _starts(memory, places, 2, rows, offset), strict=True):
            _add(total, memory.load(addend, count))
    for total, out in zip(totals, _starts(memory, places, 0, rows, offset), strict=True):
        memory.store(out, Lanes(builder, builder.load(total)), count)


def _tile(size: int, edge: str, memory: Memory, places: Any, count: Any, *tile: Any) -> None:
    """``size`` rows by one vector. At a matrix's ``edge``, that is ``"half"`` or ``"masked"``."""
    builder, (adds, offset, columns, depth, left_step, panel, pitch) = memory.builder, tile
    memory = memory.narrowed(memory.lanes // 2) if edge == "half" else memory
    rows = _up_to(memory, size, count)
    totals = [cgutils.alloca_once_value(builder, memory.kind(None)) for _ in rows]
    lefts = _starts(memory, places, 1, rows, INT(0))
    for out in _starts(memory, places, 0, rows, offset):  # Stores would miss one after another.
        memory.prefetch(memory.at(out, 1, BYTES - 1))
        memory.prefetch(memory.at(out, 3, BYTES))
    with cgutils.for_range(builder, depth) as loop:
        at = memory.at(panel, loop.index, pitch)
        right = memory.load(at, columns if edge == "masked" else None)
        for total, left in zip(totals, lefts, strict=True):
            _add(total, memory.number(memory.at(left, loop.index, left_step)) * right)
    _store(memory, totals, places, rows, adds, offset, columns)


_six_rows, _four_rows, _two_rows = (emitted(partial(_tile, size, "")) for size in (TILE, 4, 2))
_half_tile, _masked_tile = (
    emitted(partial(_tile, TILE, "half")),
    emitted(partial(_tile, 2, "masked")),
)


@helper
def multiply(like: Any, places: int, rows: int, adds: int, shape: Any) -> None:
    """``left @ right``, perhaps plus an addend.

    ``places`` has the rows of the result, of the left side and of the addend. The right side's
    rows lie ``pitch`` apart, and its panels ``stride``. If that is one vector, it is not packed,
    and nothing past its last column may be read.
    """
    depth, width, left_step, right, pitch, stride = shape
    for column in range(0, width, lanes(like)):
        panel, columns, row = right + column // lanes(like) * stride, width - column, 0
        tile = adds, column * like.itemsize, columns, depth, left_step, panel, pitch
        while row < rows:
            count, first = rows - row, places + 8 * row
            if columns < lanes(like) and stride == BYTES:
                _masked_tile(like, (first, count, *tile))
                row += 2
            elif columns <= lanes(like) // 2:
                _half_tile(like, (first, count, *tile))
                row += TILE
            elif count <= 2:
                _two_rows(like, (first, count, *tile))
                row += 2
            elif count <= 4 or TILE < count <= 8:
                _four_rows(like, (first, count, *tile))
                row += 4
            else:
                _six_rows(like, (first, count, *tile))
                row += TILE


@emitted
def _dot_tile(memory: Memory, places: Any, count: Any, *tile: Any) -> None:
    """A few rows by a few columns, each a dot product with a row of the stored weight."""
    builder, (adds, offset, columns, depth, weight, pitch) = memory.builder, tile
    half, rows = memory.narrowed(memory.lanes // 2), _up_to(memory, _DOT_ROWS, count)
    lefts = _starts(memory, places, 1, rows, INT(0))
    rights = [memory.at(weight, row, pitch) for row in _up_to(memory, _DOT_COLUMNS, columns)]
    totals = [[cgutils.alloca_once_value(builder, half.kind(None)) for _ in rights] for _ in lefts]

    def add_terms(number: Any, elements: Any) -> None:
        step = number, BYTES // 2
        vectors = [half.load(memory.at(left, *step), elements) for left in lefts]
        for column, right in enumerate(rights):
            factor = half.load(memory.at(right, *step), elements)
            for row, vector in zip(totals, vectors, strict=True):
                _add(row[column], vector * factor)

    def add_neighbours(a: Lanes, b: Lanes, length: int) -> Lanes:
        masks = (ir.VectorType(ir.IntType(32), length)([*range(k, 2 * length, 2)]) for k in (0, 1))
        even, odd = (Lanes(builder, builder.shuffle_vector(a.value, b.value, m)) for m in masks)
        return even + odd

    whole, rest = builder.udiv(depth, INT(half.lanes)), builder.urem(depth, INT(half.lanes))
    with cgutils.for_range(builder, whole) as loop:
        add_terms(loop.index, None)
    with builder.if_then(builder.icmp_signed(">", rest, INT(0))):
        add_terms(whole, rest)
    sums, length = [], half.lanes
    for row in totals:
        a, b, c, d = (Lanes(builder, builder.load(total)) for total in row)
        found = add_neighbours(add_neighbours(a, b, length), add_neighbours(c, d, length), length)
        while found.value.type.count > _DOT_COLUMNS:
            found = add_neighbours(found, found, found.value.type.count // 2)
        sums.append(cgutils.alloca_once_value(builder, found.value))
    _store(memory.narrowed(_DOT_COLUMNS), sums, places, rows, adds, offset, columns)


@helper
def dots(like: Any, places: int, rows: int, adds: int, shape: Any) -> None:
    """As ``multiply``, by a weight that is stored as ``[width, depth]`` and is not packed."""
    depth, width, weight, pitch = shape
    for column in range(0, width, _DOT_COLUMNS):
        tile = adds, column * like.itemsize, width - column, depth, weight + column * pitch, pitch
        for row in range(0, rows, _DOT_ROWS):
            _dot_tile(like, (places + 8 * row, rows - row, *tile))


@emitted
def spread_row(memory: Memory, out: Any, stride: Any, row: Any, width: Any) -> None:
    """Copy a row to vectors that lie ``stride`` apart, and fill the last one up with zeros."""
    builder = memory.builder
    with cgutils.for_range_slice(builder, INT(0), width, INT(memory.lanes)) as (column, number):
        vector = memory.load(memory.at(row, column, memory.size), builder.sub(width, column))
        memory.store(memory.at(out, number, stride), vector)
        memory.prefetch(memory.at(out, number, stride, 3, BYTES))


@emitted
def _transpose(memory: Memory, out: Any, row: Any, pitch: Any, rows: Any, count: Any) -> None:
    """A square, half a vector wide, with ``count`` real columns. Missing rows repeat the last."""
    builder, side, small = memory.builder, memory.lanes // 2, ir.IntType(32)
    half, picked = memory.narrowed(side), _up_to(memory, side, rows)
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
            prefetch(like, (matrix + (k + 2) * pitch, width * like.itemsize))
            spread_row(like, (out + k * BYTES, stride, matrix + k * pitch, width))
        return
    side = lanes(like) // 2
    for half in range(-(-width // lanes(like)) * 2):
        row = min(half * side, width - 1)
        for k in range(0, depth, side):
            target = out + half // 2 * stride + half % 2 * (BYTES // 2) + k * BYTES
            source = matrix + row * pitch + k * like.itemsize
            prefetch(like, (target + 2 * side * BYTES, side * BYTES))
            prefetch(
                like, (matrix + (row + side) * pitch + k * side * like.itemsize, side * BYTES // 2)
            )
            _transpose(like, (target, source, pitch, width - row, depth - k))
