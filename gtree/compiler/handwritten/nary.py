"""The level loops of the N-ary Tree-LSTM, in torch operations."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gtree.compiler.executors.sweep import Replay, sweep
from gtree.compiler.handwritten.torch_lstm import (
    Gates,
    Slopes,
    TorchLSTM,
    backprop_cell,
    sigmoid_slope,
    split,
    write_cell,
)
from gtree.compiler.handwritten.weights import LSTMWeights
from gtree.graph import Schedule


def nary_sweep(
    schedule: Schedule,
    slots: Tensor,
    x: Tensor,
    weights: LSTMWeights,
    *,
    keep: Tensor | None = None,
    replay: Replay | None = None,
) -> tuple[Tensor, ...]:
    """Run :class:`gtree.nn.NaryTreeLSTM` in torch operations. Returns h and c, each ``[N, d]``.

    Args:
        schedule: The graph's schedule.
        slots: The children of each inner node, from :meth:`gtree.Schedule.slots`.
        x: ``[N, in]``, the input of each node.
        weights: The layer's parameters.
        keep: ``[N, d]``, the dropout mask of the candidate u.
        replay: Computes the same states from ``(x, weights)`` under ordinary autograd. Only second
            derivatives need it.
    """
    return sweep(TorchLSTM(_Nary(schedule, slots), keep), x, weights, replay)


@dataclass
class _Nary:
    schedule: Schedule
    slots: Tensor

    def forward(
        self, w: LSTMWeights, gates: Gates, x_f: Tensor, h: Tensor, c: Tensor
    ) -> tuple[Tensor, ...]:
        s, d = self.schedule, h.size(1)
        f_all = x_f.repeat(1, self.slots.size(1))
        h_k_all, c_k_all = torch.empty_like(f_all), torch.empty_like(f_all)
        U_iou, U_f = w.U_iou.t(), w.U_f.t()

        levels = zip(
            *(split(t, s.level_nodes)[1:] for t in (*gates, h, c)),
            *(split(t, s.level_nodes[1:]) for t in (self.slots, f_all, h_k_all, c_k_all)),
            strict=True,
        )
        for iou, tanh_c, keep, h_j, c_j, slots, f, h_k, c_k in levels:
            child = slots.view(-1)
            torch.index_select(h, 0, child, out=h_k.view(-1, d))
            torch.index_select(c, 0, child, out=c_k.view(-1, d))
            f.addmm_(h_k, U_f).sigmoid_()
            torch.sum((f * c_k).view(*slots.shape, d), dim=1, out=c_j)
            o = write_cell(iou.addmm_(h_k, U_iou), keep, c_j)
            torch.mul(o, torch.tanh(c_j, out=tanh_c), out=h_j)
        return f_all, h_k_all, c_k_all

    def backward(
        self, w: LSTMWeights, saved: tuple[Tensor, ...], slopes: Slopes, dh: Tensor, dc: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        s, d, arity = self.schedule, dh.size(1), self.slots.size(1)
        f_all, h_k_all, c_k_all = saved
        df_all = sigmoid_slope(c_k_all, f_all)

        levels = zip(
            *(split(t, s.level_nodes)[1:] for t in (*slopes, dh, dc)),
            *(split(t, s.level_nodes[1:]) for t in (self.slots, f_all, df_all)),
            strict=True,
        )
        for d_iou, slope_c, dh_j, dc_j, slots, f, df in reversed(list(levels)):
            backprop_cell(d_iou, slope_c, dh_j, dc_j)
            child, dc_k = slots.view(-1), dc_j.repeat(1, arity)
            dh_k = (d_iou @ w.U_iou).addmm_(df.mul_(dc_k), w.U_f)
            dh.index_add_(0, child, dh_k.view(-1, d))
            dc.index_add_(0, child, dc_k.mul_(f).view(-1, d))

        dx_f = df_all.view(-1, arity, d).sum(1)
        return dx_f, slopes.iou[s.num_leaves :].t() @ h_k_all, df_all.t() @ h_k_all
