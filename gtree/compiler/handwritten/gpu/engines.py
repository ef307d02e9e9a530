"""Allocates what the Triton kernel reads and writes, and launches it.

The products with x and the weight gradients need no levels, and go to torch. States and their
gradients travel between levels in float32, whatever the type of x; only h is rounded to that.
"""

import subprocess
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
import triton
from torch import Tensor

from gtree.compiler.executors.sweep import Tensors
from gtree.compiler.handwritten.gpu import cells
from gtree.compiler.handwritten.gpu.levels import walk
from gtree.compiler.handwritten.weights import LSTMWeights, TRNNWeights
from gtree.graph.links import Links
from gtree.graph.transfer import to_device

_INTERPRETED = not isinstance(walk, triton.JITFunction)


def obstacle(device: torch.device) -> str | None:
    if device.type != "cuda":
        return None if _INTERPRETED and device.type == "cpu" else f"a tensor on {device}"
    if torch.version.hip or torch.cuda.get_device_capability(device) < (8, 0):
        return "a GPU other than NVIDIA's from Ampere on"
    try:
        triton.runtime.driver.active.get_current_target()
    except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
        return f"a machine where Triton does not start ({error})"
    return None


@cache
def _programs(device: torch.device) -> int:
    on_gpu = device.type == "cuda"
    return 2 * torch.cuda.get_device_properties(device).multi_processor_count if on_gpu else 2


def _precision(dtype: torch.dtype) -> str:
    """Three passes of the tensor cores are as exact as float32, and faster than the plain ones."""
    if _INTERPRETED:
        return "ieee"
    exact = dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision != "tf32"
    return "tf32x3" if exact else "tf32"


@dataclass
class _Walker:
    links: Links

    def start(self, x: Tensor, d: int) -> None:
        self.d, self.table = d, to_device(self.links[:5], x.device)

    def for_links(self, like: Tensor, dtype: torch.dtype) -> Tensor:
        make = like.new_zeros if self.links.has_gaps else like.new_empty
        rows = self.links.num_links // self.links.arity
        return make(rows, self.links.arity * self.d, dtype=dtype)

    def launch(
        self, step: Any, factors: Tensors, arrays: Tensors, *, backward: bool, mean: bool = False
    ) -> None:
        links, device = self.links, self.table.device
        board = self.table.new_zeros(64, dtype=torch.int32)
        sizes = len(links.order), len(links.out_link), len(links.level_start) - 1
        options = step, backward, self.d, links.arity, len(factors[1]), mean
        with torch.cuda.device(device.index if device.type == "cuda" else -1):
            walk[(_programs(device),)](
                board, self.table, *sizes, factors, arrays, *options, _precision(factors[1].dtype)
            )


@dataclass
class LSTM(_Walker):
    mean: bool
    keep: Tensor | None

    def forward(self, x: Tensor, w: LSTMWeights, training: bool) -> tuple[Tensors, Tensors]:
        links, size, d = self.links, len(x), len(w.b_f)
        self.start(x, d)
        U = torch.cat([w.U_iou, w.U_f])
        if w.W_f is None:
            W, inputs = w.W_iou, x.index_select(0, self.table[: links.num_leaves])
            projected: Tensors = None, inputs @ W.t()
        else:
            W, inputs = torch.cat([w.W_iou, w.W_f]), x
            projected = inputs @ W.t(), None
        h, c = x.new_empty(size, d), x.new_empty(size, d)
        h_k, c_k = self.for_links(x, x.dtype), self.for_links(x, torch.float32)
        y = c_k.new_empty(links.widest // links.arity, len(U))
        gates, f = (c_k.new_empty(size, 4 * d), torch.empty_like(c_k)) if training else (None, None)
        given = *projected, w.b_iou.contiguous(), w.b_f.contiguous(), self.keep
        arrays = *given, y, h, c, h_k, c_k, gates, f
        self.launch(cells.lstm_forward, (h_k, U, y), arrays, backward=False, mean=self.mean)
        return (h, c), (W, U, inputs, h_k, gates, f, c_k)

    def backward(
        self, x: Tensor, w: LSTMWeights, saved: Tensors, upstream: Tensors, needed: tuple[bool, ...]
    ) -> Tensors:
        (W, U, inputs, h_k, gates, f, c_k), d = saved, self.d
        d_gates, dy = x.new_empty(len(x), 4 * d), x.new_empty(len(h_k), len(U))
        dh_k = torch.empty_like(c_k)
        given = *(g if g is None else g.contiguous() for g in upstream), self.keep, gates, f, c_k
        out = (None, d_gates) if w.W_f is None else (d_gates, None)
        arrays = *given, dh_k, torch.empty_like(c_k), dy, *out
        self.launch(cells.lstm_backward, (dy, U, dh_k), arrays, backward=True, mean=self.mean)
        del arrays, dh_k

        d_projected = d_gates[: len(inputs), : 3 * d] if w.W_f is None else d_gates
        dx = d_projected @ W if needed[0] else None
        if dx is not None and w.W_f is None:
            dx = torch.zeros_like(x).index_copy_(0, self.table[: len(inputs)], dx)
        dW: Tensors = None, None
        if any(needed[1:3]):
            both = d_projected.t() @ inputs
            dW = (both, None) if w.W_f is None else both.tensor_split([3 * d])
        dU = (dy.t() @ h_k).tensor_split([3 * d]) if any(needed[3:5]) else (None, None)
        return dx, *dW, *dU, *d_gates.sum(0).tensor_split([3 * d])


@dataclass
class TRNN(_Walker):
    def forward(self, x: Tensor, w: TRNNWeights, training: bool) -> tuple[Tensors, Tensors]:
        links, d = self.links, len(w.b)
        self.start(x, d)
        h, h_k = x.new_empty(len(links.order), d), self.for_links(x, x.dtype)
        y = x.new_empty(links.widest // links.arity, d, dtype=torch.float32)
        inner = y.new_empty(len(h_k), d) if training else None
        arrays = x.contiguous(), w.b.contiguous(), y, h, h_k, inner
        self.launch(cells.trnn_forward, (h_k, w.W.contiguous(), y), arrays, backward=False)
        return (h,), (h_k, inner)

    def backward(
        self, x: Tensor, w: TRNNWeights, saved: Tensors, upstream: Tensors, needed: tuple[bool, ...]
    ) -> Tensors:
        h_k, inner = saved
        dx, dy, dh_k = x.new_empty(x.shape), x.new_empty(inner.shape), inner.new_empty(h_k.shape)
        arrays = (
            upstream[0] if upstream[0] is None else upstream[0].contiguous(),
            inner,
            dh_k,
            dx,
            dy,
        )
        self.launch(cells.trnn_backward, (dy, w.W.contiguous(), dh_k), arrays, backward=True)
        return dx, dy.t() @ h_k, dy.sum(0)
