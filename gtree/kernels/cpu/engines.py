"""Allocates what the numba kernels read and write, and calls them."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gtree.graph.links import Links
from gtree.kernels.cpu import lstm, trnn
from gtree.kernels.cpu.products import ALL_ROWS, BLOCK, blank, outer_sums, panels, view
from gtree.kernels.cpu.team import team_size
from gtree.kernels.sweep import Tensors
from gtree.kernels.weights import LSTMWeights, TRNNWeights


@dataclass
class LSTM:
    links: Links
    mean: bool
    keep: Tensor | None

    def forward(self, x: Tensor, w: LSTMWeights, training: bool) -> tuple[Tensors, Tensors]:
        links, (size, channels), d = self.links, x.shape, w.b_f.numel()
        threads, wide = team_size(size * 4 * d * (channels + d)), links.arity * d
        h, c = x.new_empty(size, d), x.new_empty(size, d)
        rows, inner = (size, size - links.num_leaves) if training else (threads * BLOCK,) * 2
        saved = gates, tanh_c, below, h_k, c_k, f = (
            blank(x, rows, 3 * d),
            blank(x, size * training, d),
            blank(x, inner if links.arity == 1 else 0, d),
            _for_links(links, x, d),
            _for_links(links, x, d),
            blank(x, links.num_links if training else links.widest, d),
        )
        biases = view(w.b_iou).reshape(3, d), view(w.b_f).reshape(1, d)
        lstm.forward(
            threads,
            tuple(links),
            self.mean,
            tuple(_panels(threads, weight, gates, True) for weight in w[:4]),
            (view(x), _optional(self.keep, gates), *biases, h.numpy(), c.numpy()),
            (gates, tanh_c, below, h_k, h_k.reshape(-1, wide), c_k, f, f.reshape(-1, wide)),
            (blank(x, threads, BLOCK, channels), blank(x, threads, BLOCK, d)),
        )
        return (h, c), tuple(map(torch.from_numpy, saved))

    def backward(
        self, x: Tensor, w: LSTMWeights, saved: Tensors, upstream: Tensors, needed: tuple[bool, ...]
    ) -> Tensors:
        links, (size, channels), d = self.links, x.shape, w.b_f.numel()
        threads, wide = team_size(size * 4 * d * (channels + d)), links.arity * d
        gates, tanh_c, below, h_k, c_k, f = map(view, saved)
        dx = (x.new_zeros if w.W_f is None else x.new_empty)(size * needed[0], channels)
        d_iou, dx_f = blank(x, size, 3 * d), blank(x, size - links.num_leaves, d)
        df, (dh_k, dc_k) = blank(x, links.num_links, d), blank(x, 2, links.num_links, d)
        df_rows, h_rows = df.reshape(-1, wide), h_k.reshape(-1, wide)
        weights = w[:4] if needed[0] else (None, None, *w[2:4])
        lstm.backward(
            threads,
            tuple(links),
            self.mean,
            tuple(_panels(threads, weight, gates, False) for weight in weights),
            (*(_optional(t, f) for t in (*upstream, self.keep)), gates, tanh_c, c_k, f),
            (dx.numpy(), d_iou, dx_f, df, df_rows, dh_k, dh_k.reshape(-1, wide), dc_k),
            (blank(x, threads, BLOCK, channels), blank(x, threads, BLOCK, d)),
        )
        del dh_k, dc_k

        inputs, leaves = view(x), links.num_leaves
        products = (
            (d_iou[:leaves] if w.W_f is None else d_iou, inputs, links.order),
            (dx_f, inputs, links.order[leaves:]),
            (d_iou[leaves:], below if links.arity == 1 else h_rows, ALL_ROWS),
            (df_rows, h_rows, ALL_ROWS),
        )
        wanted = [p if need else None for p, need in zip(products, needed[1:5], strict=True)]
        return (
            dx if needed[0] else None,
            *outer_sums(threads, x, wanted),
            *(torch.from_numpy(grads).sum(0) for grads in (d_iou, dx_f)),
        )


@dataclass
class TRNN:
    links: Links

    def forward(self, x: Tensor, w: TRNNWeights, training: bool) -> tuple[Tensors, Tensors]:
        size, (d, wide) = len(self.links.order), w.W.shape
        h, inner, h_k = (
            x.new_empty(size, d),
            blank(x, size - len(x), d),
            _for_links(self.links, x, d),
        )
        arrays = view(x), view(w.b).reshape(1, d), h.numpy(), inner, h_k, h_k.reshape(-1, wide)
        threads = team_size(len(inner) * d * wide)
        trnn.forward(threads, tuple(self.links), panels(threads, w.W, transposed=True), arrays)
        return (h,), (torch.from_numpy(inner), torch.from_numpy(h_k))

    def backward(
        self, x: Tensor, w: TRNNWeights, saved: Tensors, upstream: Tensors, needed: tuple[bool, ...]
    ) -> Tensors:
        (d, wide), (inner, h_k) = w.W.shape, map(view, saved)
        grads, dh_k = x.new_empty(len(self.links.order), d), blank(x, len(h_k), d)
        arrays = _optional(upstream[0], inner), inner, grads.numpy(), dh_k, dh_k.reshape(-1, wide)
        threads = team_size(len(inner) * d * wide)
        trnn.backward(threads, tuple(self.links), panels(threads, w.W, transposed=False), arrays)
        d_inner = grads[len(x) :]
        (dW,) = outer_sums(threads, x, [(d_inner.numpy(), h_k.reshape(-1, wide), ALL_ROWS)])
        return grads[: len(x)], dW, d_inner.sum(0)


def _for_links(links: Links, like: Tensor, d: int) -> Any:
    return (like.new_zeros if links.has_gaps else like.new_empty)(links.num_links, d).numpy()


def _optional(tensor: Tensor | None, like: Any) -> Any:
    """An empty array stands for ``None``, so that one compiled kernel serves both."""
    return like[:0] if tensor is None else view(tensor)


def _panels(threads: int, weight: Tensor | None, like: Any, transposed: bool) -> Any:
    return like[None][:0] if weight is None else panels(threads, weight, transposed=transposed)
