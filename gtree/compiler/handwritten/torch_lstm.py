"""What the two Tree-LSTM sweeps in torch operations share: all but the loop over inner levels."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from gtree.compiler.executors.sweep import Tensors
from gtree.compiler.handwritten.weights import LSTMWeights
from gtree.graph import Schedule


class Gates(NamedTuple):
    """What a sweep knows about each node, in the schedule's order."""

    iou: Tensor
    """``[N, 3d]``: the input's share of the gates at first, the gates themselves afterwards."""
    tanh_c: Tensor
    keep: Tensor | None
    """The dropout mask of the candidate u."""


class Cell(Protocol):
    """The level loops of one kind of Tree-LSTM: all that involves a node's children.

    Every tensor is in the schedule's order. States and their gradients have ``N + 1`` rows; the
    last stands for a missing child.
    """

    schedule: Schedule

    def forward(
        self, w: LSTMWeights, gates: Gates, x_f: Tensor, h: Tensor, c: Tensor
    ) -> tuple[Tensor, ...]:
        """Fill ``gates``, ``h`` and ``c`` above the leaves; return what ``backward`` needs."""

    def backward(
        self, w: LSTMWeights, saved: tuple[Tensor, ...], slopes: "Slopes", dh: Tensor, dc: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Carry ``dh`` and ``dc`` to the leaves; return the gradients of x_f, U_iou and U_f."""


class Slopes(NamedTuple):
    """Each node's local derivatives. They need no loop, so they are taken for all at once."""

    iou: Tensor
    """``[N, 3d]``: dc/di, dh/do and dc/du before squashing; a sweep makes gradients of them."""
    c: Tensor
    """``[N, d]``: dh/dc."""


sigmoid_slope = torch.ops.aten.sigmoid_backward
tanh_slope = torch.ops.aten.tanh_backward


def write_cell(iou: Tensor, keep: Tensor | None, c: Tensor) -> Tensor:
    """Squash one level's gates in place and add i * u to ``c``; return the output gate."""
    i, o, u = iou.tensor_split(3, dim=1)
    iou[:, : 2 * c.size(1)].sigmoid_()
    u.copy_(u.contiguous().tanh_())  # tanh is several times slower on strided rows.
    c.addcmul_(i, u if keep is None else u * keep)
    return o


def backprop_cell(slope_iou: Tensor, slope_c: Tensor, dh: Tensor, dc: Tensor) -> None:
    """Complete one level's ``dc``, and turn its slopes into the gradient of its gates."""
    dc.addcmul_(dh, slope_c)
    slope_iou.mul_(torch.cat([dc, dh, dc], dim=1))


def split(rows: Tensor | None, sizes: list[int]) -> tuple[Any, ...]:
    """One view for each level; nothing for each level if there are no rows."""
    return (None,) * len(sizes) if rows is None else rows[: sum(sizes)].split_with_sizes(sizes)


@dataclass
class TorchLSTM:
    """An engine for any device and floating-point type."""

    cell: Cell
    keep: Tensor | None

    def forward(self, x: Tensor, w: LSTMWeights, training: bool) -> tuple[Tensors, Tensors]:
        schedule = self.cell.schedule
        size, leaves, d = schedule.num_nodes, schedule.num_leaves, w.b_f.size(0)

        # All inputs are projected before the loop. Leaves need no forget gate.
        if w.W_f is None:
            inputs = x.index_select(0, schedule.order[:leaves])
            iou = w.b_iou.repeat(size, 1)
            iou[:leaves].addmm_(inputs, w.W_iou.t())
            x_f = w.b_f.expand(size - leaves, d)
        else:
            inputs = x.index_select(0, schedule.order)
            iou = torch.addmm(w.b_iou, inputs, w.W_iou.t())
            x_f = torch.addmm(w.b_f, inputs[leaves:], w.W_f.t())

        keep = None if self.keep is None else self.keep.index_select(0, schedule.order)
        gates = Gates(iou, x.new_empty(size, d), keep)
        h, c = x.new_empty(size + 1, d), x.new_zeros(size + 1, d)
        h[size].zero_()
        o = write_cell(iou[:leaves], None if keep is None else keep[:leaves], c[:leaves])
        torch.mul(o, torch.tanh(c[:leaves], out=gates.tanh_c[:leaves]), out=h[:leaves])
        saved = self.cell.forward(w, gates, x_f, h, c)
        states = h.index_select(0, schedule.position), c.index_select(0, schedule.position)
        return states, (inputs, *gates, *saved)

    def backward(
        self, x: Tensor, w: LSTMWeights, saved: Tensors, upstream: Tensors, needed: tuple[bool, ...]
    ) -> Tensors:
        schedule, inputs, gates = self.cell.schedule, saved[0], Gates(*saved[1:4])
        size, leaves, d = schedule.num_nodes, schedule.num_leaves, w.b_f.size(0)
        dh, dc = inputs.new_zeros(2, size + 1, d)
        for grad, given in zip((dh, dc), upstream, strict=True):
            if given is not None:
                torch.index_select(given, 0, schedule.order, out=grad[:size])

        slopes = _slopes(gates)
        dx_f, dU_iou, dU_f = self.cell.backward(w, saved[4:], slopes, dh, dc)
        backprop_cell(slopes.iou[:leaves], slopes.c[:leaves], dh[:leaves], dc[:leaves])

        # Each weight gradient is one product over all nodes.
        d_iou = slopes.iou[: len(inputs)]
        dW_iou = d_iou.t() @ inputs
        dW_f = None if w.W_f is None else dx_f.t() @ inputs[leaves:]
        dx = None
        if needed[0]:
            dx = inputs.new_zeros(size, inputs.size(1))
            torch.mm(d_iou, w.W_iou, out=dx[: len(inputs)])
            if w.W_f is not None:
                dx[leaves:].addmm_(dx_f, w.W_f)
            dx = dx.index_select(0, schedule.position)
        return dx, dW_iou, dW_f, dU_iou, dU_f, slopes.iou.sum(0), dx_f.sum(0)


def _slopes(gates: Gates) -> Slopes:
    i, o, u = gates.iou.tensor_split(3, dim=1)
    slope = torch.empty_like(gates.iou)
    slope_i, slope_o, slope_u = slope.tensor_split(3, dim=1)
    sigmoid_slope(u, i, grad_input=slope_i)
    sigmoid_slope(gates.tanh_c, o, grad_input=slope_o)
    tanh_slope(i, u, grad_input=slope_u)
    if gates.keep is not None:
        slope_i.mul_(gates.keep)
        slope_u.mul_(gates.keep)
    return Slopes(slope, tanh_slope(o, gates.tanh_c))
