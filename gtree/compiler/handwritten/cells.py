"""The cells behind ``lstm_sweep`` and ``trnn_sweep`` on a CPU, for the compiler to fuse."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from gtree.compiler.executors.job import Job
from gtree.compiler.executors.run import run
from gtree.compiler.handwritten.weights import LSTMWeights, TRNNWeights
from gtree.compiler.trace.calls import Given
from gtree.compiler.trace.capture import capture
from gtree.compiler.trace.tracer import Refusal, Trace
from gtree.graph import Schedule
from gtree.graph.links import Links


def lstm(
    links: Links, x: Tensor, w: LSTMWeights, mean: bool, keep: Tensor | None
) -> tuple[Tensor, ...]:
    d, share = len(w.b_f), x.new_ones(len(x), 1)
    if mean:
        share[links.order, 0] /= torch.from_numpy(np.diff(links.in_start).clip(1))

    def cell(trace: Trace, add_up: Any, states: Any, x: Tensor, share: Tensor, keep: Tensor) -> Any:
        (h_k, c_k), iou = states, w.b_iou
        if w.W_f is not None or not trace.level:
            iou = linear(x, w.W_iou, iou)
        x_f = w.b_f.expand(trace.nodes, d) if w.W_f is None else linear(x, w.W_f, w.b_f)
        if links.arity == 1:
            f = torch.sigmoid(x_f[add_up.index] + linear(h_k, w.U_f))
            below, kept = add_up(h_k), add_up(f * c_k)
        else:
            below = add_up(h_k)
            f = torch.sigmoid(x_f.repeat(1, links.arity) + linear(below, w.U_f))
            kept = (f * add_up(c_k)).unflatten(1, (links.arity, d)).sum(1)
        i, o, u = (iou + linear(below * share, w.U_iou)).chunk(3, 1)
        c = i.sigmoid() * u.tanh() * keep + kept
        return o.sigmoid() * c.tanh(), c

    return _run(cell, links, [d, d], x, share, torch.ones_like(share) if keep is None else keep)


def trnn(links: Links, leaves: Tensor, w: TRNNWeights) -> tuple[Tensor, ...]:
    def cell(trace: Trace, add_up: Any, states: Any, x: Tensor) -> Any:
        return (linear(add_up(states[0]), w.W, w.b).tanh() if trace.level else x,)

    rows = torch.from_numpy(links.order[: links.num_leaves])
    x = leaves.new_zeros(len(links.order), len(w.b)).index_copy(0, rows, leaves)
    return _run(cell, links, [len(w.b)], x)


class _AddUp:
    """Sums rows of edges by parent. Ordered children come side by side."""

    def __init__(self, nodes: Any, arity: int, index: Tensor, rank: Tensor) -> None:
        self.nodes, self.arity, self.index, self.rank = nodes, arity, index, rank

    def __call__(self, rows: Tensor) -> Tensor:
        place = self.index if self.arity == 1 else self.index * self.arity + self.rank
        total = rows.new_zeros(self.nodes * self.arity, rows.size(1)).index_add(0, place, rows)
        return total.view(self.nodes, self.arity * rows.size(1))


def _run(
    cell: Callable[..., Sequence[Tensor]], links: Links, sizes: list[int], *inputs: Tensor
) -> tuple[Tensor, ...]:
    child = links.order.repeat(np.diff(links.out_start))
    parent = np.searchsorted(links.in_start, links.out_link, side="right") - 1
    rank = torch.from_numpy(links.out_link - links.in_start[parent])
    schedule = Schedule(torch.from_numpy(np.stack([child, links.order[parent]])), len(links.order))
    given = Given(inputs[0].dtype, inputs[0].device)
    described: list[Any] = [("edge_index", 1, (2,), torch.long)]
    described += [("edge", given.slot(rank), (), torch.long)]
    described += [("state", k, (size,), given.dtype) for k, size in enumerate(sizes)]
    described += [("node", given.slot(own), (own.size(1),), own.dtype) for own in inputs]

    def traced(trace: Trace) -> Sequence[Tensor]:
        edges, ranks, *rows = trace.inputs(described)
        add_up = _AddUp(trace.nodes, links.arity, edges[1], ranks)
        return cell(trace, add_up, rows[: len(sizes)], *rows[len(sizes) :])

    program = capture(traced, given)
    if isinstance(program, Refusal):
        raise ValueError(f"This sweep {program.reason}.")
    return run(Job(program, schedule, given), "numba")
