"""The one kernel that walks the levels, in either direction, for any cell.

A level has two phases: a product of its links with the recurrent weights, and the cell's step at
its nodes. A phase is cut into tiles. Programs draw tickets for the tiles in order, and start one
when all tiles of earlier phases are done. A program waits only for programs that are already
running, so no launch can deadlock. Nothing is summed by atomics, so results repeat to the bit.
"""

import triton
import triton.language as tl

# The tile of a cell's step, and that of a product.
_NODES, _UNITS = tl.constexpr(8), tl.constexpr(64)
_ROWS, _COLUMNS, _DEPTH = tl.constexpr(16), tl.constexpr(32), tl.constexpr(64)

_DONE = tl.constexpr(32)
"""Where the board counts finished tiles: a cache line away from the tickets."""


@triton.jit(do_not_specialize=["size", "edges", "levels"])
def walk(
    board: tl.tensor,
    table: tl.tensor,
    size: tl.tensor,
    edges: tl.tensor,
    levels: tl.tensor,
    factors: tl.tuple,
    arrays: tl.tuple,
    STEP: tl.constexpr,
    BACKWARD: tl.constexpr,
    D: tl.constexpr,
    ARITY: tl.constexpr,
    WIDTH: tl.constexpr,
    MEAN: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """``table`` is the arrays of a ``Links``, joined. The recurrent weights are
    ``[WIDTH, ARITY * D]``.
    """
    in_start = table + size
    out_start = in_start + size + 1
    out_link = out_start + size + 1
    level_start = out_link + edges
    ticket = tl.atomic_add(board, 1, sem="relaxed")
    begin = 0

    for turn in range(levels):
        level = levels - 1 - turn if BACKWARD else turn
        first, last = tl.load(level_start + level), tl.load(level_start + level + 1)
        low, high = tl.load(in_start + first) // ARITY, tl.load(in_start + last) // ARITY
        if not BACKWARD:
            ticket, begin = _product(
                board, ticket, begin, factors, low, high, ARITY * D, WIDTH, False, PRECISION
            )

        across: tl.constexpr = (D + _UNITS - 1) // _UNITS
        end = begin + tl.cdiv(last - first, _NODES).to(tl.int32) * across
        while ticket < end:
            place = first + (ticket - begin) // across * _NODES + tl.arange(0, _NODES)
            unit = (ticket - begin) % across * _UNITS + tl.arange(0, _UNITS)
            live = place < last
            node = tl.load(table + place, live, other=0)
            incoming, outgoing = _range(in_start, place, live), _range(out_start, place, live)
            mask = live[:, None] & (unit < D)[None, :]
            nodes = place[:, None], node[:, None], unit[None, :], mask
            _wait(board, begin)
            STEP(arrays, nodes, incoming, (out_link, outgoing), level, low, D, ARITY, MEAN)
            ticket = _finish(board)
        begin = end

        if BACKWARD:
            ticket, begin = _product(
                board, ticket, begin, factors, low, high, WIDTH, ARITY * D, True, PRECISION
            )


@triton.jit
def _range(starts: tl.tensor, place: tl.tensor, live: tl.tensor) -> tl.tuple:
    start = tl.load(starts + place, live, other=0)
    count = (tl.load(starts + place + 1, live, other=0) - start).to(tl.int32)
    return start[:, None], count[:, None], tl.max(count)


@triton.jit
def _wait(board: tl.tensor, tiles: tl.tensor) -> None:
    done = tl.atomic_add(board + _DONE, 0, sem="acquire")
    while done < tiles:
        done = tl.atomic_add(board + _DONE, 0, sem="acquire")
    tl.debug_barrier()


@triton.jit
def _finish(board: tl.tensor) -> tl.tensor:
    tl.debug_barrier()
    tl.atomic_add(board + _DONE, 1, sem="release")
    return tl.atomic_add(board, 1, sem="relaxed")


@triton.jit
def _product(
    board: tl.tensor,
    ticket: tl.tensor,
    begin: tl.tensor,
    factors: tl.tuple,
    low: tl.tensor,
    high: tl.tensor,
    K: tl.constexpr,
    N: tl.constexpr,
    BACKWARD: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tuple:
    """Going up, ``out[: high - low] = left[low:high] @ weight.T``.

    Going down, ``out[low:high] = left[low:high] @ weight``.
    """
    left, weight, out = factors
    across: tl.constexpr = (N + _COLUMNS - 1) // _COLUMNS
    end = begin + tl.cdiv(high - low, _ROWS).to(tl.int32) * across
    while ticket < end:
        row = (low + (ticket - begin) // across * _ROWS + tl.arange(0, _ROWS))[:, None]
        column = ((ticket - begin) % across * _COLUMNS + tl.arange(0, _COLUMNS))[None, :]
        total = tl.zeros((_ROWS, _COLUMNS), tl.float32)
        _wait(board, begin)
        for start in range(0, K, _DEPTH):
            k = start + tl.arange(0, _DEPTH)
            a = tl.load(left + row * K + k[None, :], (row < high) & (k < K)[None, :], other=0)
            at = k[:, None] * N + column if BACKWARD else column * K + k[:, None]
            b = tl.load(weight + at, (k < K)[:, None] & (column < N), other=0)
            if PRECISION == "ieee":  # Only so can the interpreter multiply bfloat16.
                a, b = a.to(tl.float32), b.to(tl.float32)
            total = tl.dot(a, b, total, input_precision=PRECISION)
        target = row if BACKWARD else row - low
        tl.store(out + target * N + column, total, (row < high) & (column < N))
        ticket = _finish(board)
    return ticket, end
