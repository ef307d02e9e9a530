"""Allocates what the numba kernels read and write, and calls them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtree.graph.links import Links
from gtree.kernels.cpu import lstm, surnn, trnn
from gtree.kernels.cpu.products import ALL_ROWS, BLOCK, blank, outer_sums, panels, view
from gtree.kernels.cpu.team import team_size
from gtree.kernels.sweep import Tensors
from gtree.kernels.weights import LSTMWeights, SURNNWeights, TRNNWeights


@dataclass
class LSTM:
    links: Links
    mean: bool
    keep: Tensor | None

    def forward(self, x: Tensor, w: LSTMWeights, training: bool) -> tuple[Tensors, Tensors]:
        links, inputs, (size, channels), d = self.links, view(x), x.shape, w.b_f.numel()
        threads, wide = team_size(size * 4 * d * (channels + d)), links.arity * d
        h, c = x.new_empty(size, d), x.new_empty(size, d)
        rows, inner = (size, size - links.num_leaves) if training else (threads * BLOCK,) * 2
        saved = gates, tanh_c, below, h_k, c_k, f = (
            blank(inputs, rows, 3 * d),
            blank(inputs, size * training, d),
            blank(inputs, inner if links.arity == 1 else 0, d),
            _for_links(links, inputs, d),
            _for_links(links, inputs, d),
            blank(inputs, links.num_links if training else links.widest, d),
        )
        biases = view(w.b_iou).reshape(3, d), view(w.b_f).reshape(1, d)
        lstm.forward(
            threads,
            tuple(links),
            self.mean,
            panels(threads, [_optional(weight, f) for weight in w[:4]], transposed=True),
            (inputs, _optional(self.keep, f), *biases, h.numpy(), c.numpy()),
            (gates, tanh_c, below, h_k, h_k.reshape(-1, wide), c_k, f, f.reshape(-1, wide)),
            (blank(f, threads, BLOCK, channels), blank(f, threads, BLOCK, d)),
        )
        return (h, c), tuple(map(torch.from_numpy, saved))

    def backward(
        self, x: Tensor, w: LSTMWeights, saved: Tensors, upstream: Tensors, needed: tuple[bool, ...]
    ) -> Tensors:
        links, (size, channels), d = self.links, x.shape, w.b_f.numel()
        threads, wide = team_size(size * 4 * d * (channels + d)), links.arity * d
        gates, tanh_c, below, h_k, c_k, f = map(view, saved)
        inputs, leaves = view(x), links.num_leaves
        dx = (x.new_zeros if w.W_f is None else x.new_empty)(size * needed[0], channels)
        d_iou, dx_f = blank(f, size, 3 * d), blank(f, size - leaves, d)
        df, (dh_k, dc_k) = blank(f, links.num_links, d), blank(f, 2, links.num_links, d)
        df_rows, h_rows = df.reshape(-1, wide), h_k.reshape(-1, wide)
        weights = w[:4] if needed[0] else (None, None, *w[2:4])
        lstm.backward(
            threads,
            tuple(links),
            self.mean,
            panels(threads, [_optional(weight, f) for weight in weights], transposed=False),
            (*(_optional(t, f) for t in (*upstream, self.keep)), gates, tanh_c, c_k, f),
            (dx.numpy(), d_iou, dx_f, df, df_rows, dh_k, dh_k.reshape(-1, wide), dc_k),
            (blank(f, threads, BLOCK, channels), blank(f, threads, BLOCK, d)),
        )
        del dh_k, dc_k

        products = (
            (d_iou[:leaves] if w.W_f is None else d_iou, inputs, links.order),
            (dx_f, inputs, links.order[leaves:]),
            (d_iou[leaves:], below if links.arity == 1 else h_rows, ALL_ROWS),
            (df_rows, h_rows, ALL_ROWS),
        )
        return (
            dx if needed[0] else None,
            *outer_sums(threads, products, needed[1:5]),
            *(torch.from_numpy(grads).sum(0) for grads in (d_iou, dx_f)),
        )


@dataclass
class TRNN:
    links: Links

    def forward(self, x: Tensor, w: TRNNWeights, training: bool) -> tuple[Tensors, Tensors]:
        size, (d, wide) = len(self.links.order), w.W.shape
        h, leaves = x.new_empty(size, d), view(x)
        inner, h_k = blank(leaves, size - len(x), d), _for_links(self.links, leaves, d)
        arrays = leaves, view(w.b).reshape(1, d), h.numpy(), inner, h_k, h_k.reshape(-1, wide)
        threads = team_size(len(inner) * d * wide)
        (W,) = panels(threads, [view(w.W)], transposed=True)
        trnn.forward(threads, tuple(self.links), W, arrays)
        return (h,), (torch.from_numpy(inner), torch.from_numpy(h_k))

    def backward(
        self, x: Tensor, w: TRNNWeights, saved: Tensors, upstream: Tensors, needed: tuple[bool, ...]
    ) -> Tensors:
        (d, wide), (inner, h_k) = w.W.shape, map(view, saved)
        grads, dh_k = x.new_empty(len(self.links.order), d), blank(h_k, len(h_k), d)
        arrays = _optional(upstream[0], inner), inner, grads.numpy(), dh_k, dh_k.reshape(-1, wide)
        threads = team_size(len(inner) * d * wide)
        (W,) = panels(threads, [view(w.W)], transposed=False)
        trnn.backward(threads, tuple(self.links), W, arrays)
        d_inner = grads[len(x) :]
        (dW,) = outer_sums(threads, [(d_inner.numpy(), h_k.reshape(-1, wide), ALL_ROWS)], [True])
        return grads[: len(x)], dW, d_inner.sum(0)


@dataclass
class SURNN:
    slots: Tensor
    rows: Tensor

    def forward(self, x: Tensor, w: SURNNWeights, training: bool) -> tuple[Tensors, Tensors]:
        is_used = torch.bincount(self.rows, minlength=len(w.D)) > 0
        used, pair = is_used.nonzero().flatten(), is_used.cumsum(0)[self.rows] - 1
        M = w.D.index_select(0, used).add_(torch.cat([w.W, w.b.unsqueeze(1)], 1))
        M, h = M.mT.contiguous(), x.new_empty(len(x) + len(pair) + 1, x.size(1))
        h[: len(x)], h[-1] = x, 0
        surnn.forward(view(self.slots), view(pair), view(M.flatten(0, 1)), view(h))
        return (h[:-1],), (used, pair, M, h)

    def backward(
        self,
        x: Tensor,
        w: SURNNWeights,
        saved: Tensors,
        upstream: Tensors,
        needed: tuple[bool, ...],
    ) -> Tensors:
        used, pair, M, h = saved
        dh, dM = torch.zeros_like(h), torch.zeros_like(M)
        if upstream[0] is not None:
            dh[:-1] = upstream[0]
        arrays = self.slots, pair, M.flatten(0, 1), h, dh, dM.flatten(0, 1)
        surnn.backward(*map(view, arrays))
        dD, shared = torch.zeros_like(w.D).index_copy_(0, used, dM.mT), dM.sum(0).T
        dD[0] = 0
        return dh[: len(x)], shared[:, :-1], shared[:, -1], dD


def _for_links(links: Links, like: Any, d: int) -> Any:
    rows = blank(like, links.num_links, d)
    if links.has_gaps:
        rows.fill(0)
    return rows


def _optional(tensor: Tensor | None, like: Any) -> Any:
    """An empty array stands for ``None``, so that one compiled kernel serves both."""
    return np.empty((0, 0), like.dtype) if tensor is None else view(tensor)
