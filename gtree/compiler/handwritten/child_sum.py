"""The level loops of the Child-Sum Tree-LSTM, in torch operations."""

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


def child_sum_sweep(
    schedule: Schedule,
    x: Tensor,
    weights: LSTMWeights,
    *,
    share: Tensor | None = None,
    keep: Tensor | None = None,
    replay: Replay | None = None,
) -> tuple[Tensor, ...]:
    """Run :class:`gtree.nn.ChildSumTreeLSTM` in torch operations. Returns h and c, each ``[N, d]``.

    Args:
        schedule: The graph's schedule.
        x: ``[N, in]``, the input of each node.
        weights: The layer's parameters.
        share: ``[N, 1]``, in the schedule's order: a factor on each node's sum of its children's h.
        keep: ``[N, d]``, the dropout mask of the candidate u.
        replay: Computes the same states from ``(x, weights)`` under ordinary autograd. Only second
            derivatives need it.
    """
    return sweep(TorchLSTM(_ChildSum(schedule, share), keep), x, weights, replay)


@dataclass
class _ChildSum:
    schedule: Schedule
    share: Tensor | None

    def forward(
        self, w: LSTMWeights, gates: Gates, x_f: Tensor, h: Tensor, c: Tensor
    ) -> tuple[Tensor, ...]:
        s = self.schedule
        f_all = x_f.index_select(0, s.parent - s.num_leaves)
        h_k_all, c_k_all = torch.empty_like(f_all), torch.empty_like(f_all)
        h_sum_all = h.new_zeros(x_f.shape)
        U_iou, U_f = w.U_iou.t(), w.U_f.t()

        levels = zip(
            *(split(t, s.level_nodes)[1:] for t in (*gates, self.share, h, c)),
            split(h_sum_all, s.level_nodes[1:]),
            *(split(t, s.level_edges[1:]) for t in (s.child, s.parent_row)),
            *(split(t, s.level_edges[1:]) for t in (f_all, h_k_all, c_k_all)),
            strict=True,
        )
        for iou, tanh_c, keep, share, h_j, c_j, h_sum, child, parent, f, h_k, c_k in levels:
            torch.index_select(h, 0, child, out=h_k)
            torch.index_select(c, 0, child, out=c_k)
            f.addmm_(h_k, U_f).sigmoid_()
            c_j.index_add_(0, parent, f * c_k)
            h_sum.index_add_(0, parent, h_k)
            iou.addmm_(h_sum if share is None else h_sum.mul_(share), U_iou)
            o = write_cell(iou, keep, c_j)
            torch.mul(o, torch.tanh(c_j, out=tanh_c), out=h_j)
        return f_all, h_k_all, c_k_all, h_sum_all

    def backward(
        self, w: LSTMWeights, saved: tuple[Tensor, ...], slopes: Slopes, dh: Tensor, dc: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        s = self.schedule
        f_all, h_k_all, c_k_all, h_sum_all = saved
        df_all = sigmoid_slope(c_k_all, f_all)

        levels = zip(
            *(split(t, s.level_nodes)[1:] for t in (*slopes, self.share, dh, dc)),
            *(split(t, s.level_edges[1:]) for t in (s.child, s.parent_row, f_all, df_all)),
            strict=True,
        )
        for d_iou, slope_c, share, dh_j, dc_j, child, parent, f, df in reversed(list(levels)):
            backprop_cell(d_iou, slope_c, dh_j, dc_j)
            dc_k = dc_j.index_select(0, parent)
            dh_sum = d_iou @ w.U_iou if share is None else (d_iou @ w.U_iou).mul_(share)
            dh_k = dh_sum.index_select(0, parent).addmm_(df.mul_(dc_k), w.U_f)
            dh.index_add_(0, child, dh_k)
            dc.index_add_(0, child, dc_k.mul_(f))

        dx_f = torch.zeros_like(h_sum_all).index_add_(0, s.parent - s.num_leaves, df_all)
        return dx_f, slopes.iou[s.num_leaves :].t() @ h_sum_all, df_all.t() @ h_k_all
