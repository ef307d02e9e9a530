"""Matrix products for the compiled sweeps.

A sweep makes many small products from inside its own threads, with the same few weights. A BLAS
would repack the weights for each, bring threads of its own, and on some processors run at half
their speed. Here a weight is cut once into *panels*, each one vector wide, and a tile of six rows
by one vector stays in registers.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtree.kernels.cpu.team import join, next_task, on_team, task
from gtree.kernels.cpu.vector import BYTES, element, helper, lanes, load, store, transpose_8, zeros

ALL_ROWS = np.zeros(0, np.int64)

TILE = 6
BLOCK = 8 * TILE
"""The most nodes in a task."""

# A task of a weight gradient: its rows, its panels, and the nodes that it sums at a time.
_ROWS, _PANELS, _DEPTH = 26 * TILE, 5, 128

_TYPES = {4: torch.float32, 8: torch.float64}
_SMALL = 16_384
"""For fewer elements, a call of torch's allocator costs more than filling them."""


def view(tensor: Tensor) -> Any:
    return tensor.contiguous().numpy()


def blank(like: Any, *shape: int) -> Any:
    """An array. A large one comes from torch's allocator, which aligns it and counts it."""
    if math.prod(shape) < _SMALL:
        return np.empty(shape, like.dtype)
    return torch.empty(shape, dtype=_TYPES[like.itemsize], device="cpu").numpy()


def panels(threads: int, weights: Sequence[Any], *, transposed: bool) -> tuple[Any, ...]:
    """Lay out each weight, or its transpose, as the right side of :func:`multiply`."""
    size = BYTES // weights[0].itemsize
    shapes = (weight.shape[::-1] if transposed else weight.shape for weight in weights)
    packed = tuple(blank(weights[0], -(-width // size), depth, size) for depth, width in shapes)
    _pack(threads, packed, tuple(weights), transposed)
    return packed


def outer_sums(threads: int, factors: Sequence[Any], needed: Sequence[bool]) -> list[Tensor | None]:
    """``left.T @ right[rows]`` for each ``(left, right, rows)`` that is needed, else ``None``.

    That is the gradient of a weight, from those of its outputs. Empty ``rows`` stand for all.
    """
    like = factors[0][0]
    sums = tuple(
        blank(like, left.shape[1] * need, right.shape[1])
        for (left, right, _), need in zip(factors, needed, strict=True)
    )
    scratch = blank(like, threads, _PANELS, _DEPTH, BYTES // like.itemsize)
    _outer_sums(threads, sums, tuple(factors), scratch)
    return [torch.from_numpy(out) if need else None for out, need in zip(sums, needed, strict=True)]


@helper
def blocks(nodes: int, board: Any) -> tuple[int, int]:
    """Cut a level into tasks: their number and size. Each thread gets a few, of whole tiles."""
    size = TILE * min(BLOCK // TILE, max(1, -(-nodes // (2 * TILE * (len(board) - 3)))))
    return -(-nodes // size), size


@helper
def multiply(out: Any, left: Any, right: Any, add: bool) -> None:
    """Store ``left @ right`` in ``out``, or add it. ``right`` holds panels."""
    last, depth, width = len(left) - 1, left.shape[1], lanes(out)
    for column in range(0, out.shape[1], width):
        panel = right[column // width][:, :width]
        tiled = (len(left) + 1) // TILE * TILE
        for r0 in range(tiled, len(left), 2):  # A tile that lacks a row repeats its last.
            r1 = min(r0 + 1, last)
            s0 = s1 = zeros(out)
            for k in range(depth):
                b = load(panel, k, 0)
                s0 += element(left, r0, k) * b
                s1 += element(left, r1, k) * b
            if add:
                s0 += load(out, r0, column)
                s1 += load(out, r1, column)
            store(out, r0, column, s0)
            store(out, r1, column, s1)
        for r0 in range(0, tiled, TILE):
            r1, r2, r3, r4, r5 = r0 + 1, r0 + 2, r0 + 3, r0 + 4, min(r0 + 5, last)
            s0 = s1 = s2 = s3 = s4 = s5 = zeros(out)
            for k in range(depth):
                b = load(panel, k, 0)
                s0 += element(left, r0, k) * b
                s1 += element(left, r1, k) * b
                s2 += element(left, r2, k) * b
                s3 += element(left, r3, k) * b
                s4 += element(left, r4, k) * b
                s5 += element(left, r5, k) * b
            if add:
                s0 += load(out, r0, column)
                s1 += load(out, r1, column)
                s2 += load(out, r2, column)
                s3 += load(out, r3, column)
                s4 += load(out, r4, column)
                s5 += load(out, r5, column)
            store(out, r0, column, s0)
            store(out, r1, column, s1)
            store(out, r2, column, s2)
            store(out, r3, column, s3)
            store(out, r4, column, s4)
            store(out, r5, column, s5)


@helper
def copy_row(out: Any, target: int, source: Any, row: int) -> None:
    for j in range(0, out.shape[1], lanes(out)):
        store(out, target, j, load(source, row, j))


@on_team
def _pack(board: Any, packs: Any, weights: Any, transposed: bool) -> None:
    me = join(board)
    for which in range(len(packs)):
        while next_task(board, me, len(packs[which])):
            panel = packs[which][task(board, me)]
            _pack_panel(panel, weights[which], task(board, me) * lanes(panel), transposed)


@helper
def _pack_panel(panel: Any, weight: Any, first: int, transposed: bool) -> None:
    if not transposed:
        for k in range(len(panel)):
            store(panel, k, 0, load(weight, k, first))
        return
    for lane in range(0, lanes(panel), 8):
        done = len(panel) // 8 * 8 if first + lane + 8 <= len(weight) else 0
        for k in range(0, done, 8):
            transpose_8(panel, k, lane, weight, first + lane, k)
        for k in range(done, len(panel)):
            for j in range(lane, lane + 8):  # Spare lanes repeat the last row, to no effect.
                panel[k, j] = element(weight, min(first + j, len(weight) - 1), k)


@on_team
def _outer_sums(board: Any, sums: Any, factors: Any, scratch: Any) -> None:
    """The parts of all sums are one phase, so that no thread waits between them."""
    me, span, parts = join(board), _PANELS * lanes(scratch), 0
    for out in sums:
        parts += -(-len(out) // _ROWS) * -(-out.shape[1] // span)
    while next_task(board, me, parts):
        number = task(board, me)
        for which in range(len(sums)):
            out, (left, right, rows) = sums[which], factors[which]
            down, across = -(-len(out) // _ROWS), -(-out.shape[1] // span)
            if 0 <= number < down * across:
                top, first = number // across * _ROWS, number % across * span
                part = out[top : top + _ROWS, first : first + span]
                _outer_sum(part, left[:, top : top + _ROWS], right[:, first:], rows, scratch[me])
            number -= down * across


@helper
def _outer_sum(part: Any, left: Any, right: Any, rows: Any, packed: Any) -> None:
    width = lanes(part)
    for start in range(0, max(len(left), 1), _DEPTH):
        chunk = left[start : start + _DEPTH]
        for k in range(len(chunk)):
            row = rows[start + k] if len(rows) else start + k
            for j in range(0, part.shape[1], width):
                store(packed[j // width], k, 0, load(right, row, j))
        multiply(part, chunk.T, packed, start > 0)
