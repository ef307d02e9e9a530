"""Matrix products for the compiled sweeps.

A sweep makes many small products from inside its own threads, with the same few weights. A BLAS
would repack the weights for each, bring threads of its own, and on some processors run at half
their speed. Here a weight is cut once into *panels*, each one vector wide, and a tile of six rows
by one vector stays in registers.
"""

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


def view(tensor: Tensor) -> Any:
    return tensor.contiguous().numpy()


def blank(like: Tensor, *shape: int) -> Any:
    """An array from torch's allocator, which aligns it and counts it."""
    return torch.empty(shape, dtype=like.dtype, device="cpu").numpy()


def panels(threads: int, weight: Tensor, *, transposed: bool) -> Any:
    """Lay out a weight, or its transpose, as the right side of :func:`multiply`."""
    array = view(weight)
    depth, width = array.shape[::-1] if transposed else array.shape
    size = BYTES // array.itemsize
    packed = blank(weight, -(-width // size), depth, size)
    _pack(threads, packed, array, transposed)
    return packed


def outer_sums(threads: int, like: Tensor, factors: Sequence[Any]) -> list[Tensor | None]:
    """``left.T @ right[rows]`` for each ``(left, right, rows)``, or ``None`` for ``None``.

    That is the gradient of a weight, from those of its outputs. Empty ``rows`` stand for all.
    """
    scratch = blank(like, threads, _PANELS, _DEPTH, BYTES // like.element_size())
    sums = [f and like.new_empty(f[0].shape[1], f[1].shape[1]) for f in factors]
    for out, own in zip(sums, factors, strict=True):
        if own:
            _outer_sum(threads, out.numpy(), *own, scratch)
    return sums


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
def _pack(board: Any, packed: Any, weight: Any, transposed: bool) -> None:
    me, width = join(board), lanes(packed)
    while next_task(board, me, len(packed)):
        panel, first = packed[task(board, me)], task(board, me) * width
        if not transposed:
            for k in range(len(panel)):
                store(panel, k, 0, load(weight, k, first))
            continue
        for lane in range(0, width, 8):
            done = len(panel) // 8 * 8 if first + lane + 8 <= len(weight) else 0
            for k in range(0, done, 8):
                transpose_8(panel, k, lane, weight, first + lane, k)
            for k in range(done, len(panel)):
                for j in range(lane, lane + 8):  # Spare lanes repeat the last row, to no effect.
                    panel[k, j] = element(weight, min(first + j, len(weight) - 1), k)


@on_team
def _outer_sum(board: Any, out: Any, left: Any, right: Any, rows: Any, scratch: Any) -> None:
    me, width = join(board), lanes(out)
    packed, span = scratch[me], _PANELS * width
    across = -(-out.shape[1] // span)
    while next_task(board, me, across * -(-len(out) // _ROWS)):
        top, first = task(board, me) // across * _ROWS, task(board, me) % across * span
        part = out[top : top + _ROWS, first : first + span]
        for start in range(0, max(len(left), 1), _DEPTH):
            chunk = left[start : start + _DEPTH, top : top + _ROWS]
            for k in range(len(chunk)):
                row = rows[start + k] if len(rows) else start + k
                for j in range(0, part.shape[1], width):
                    store(packed[j // width], k, 0, load(right, row, first + j))
            multiply(part, chunk.T, packed, start > 0)
