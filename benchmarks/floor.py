"""The time that a sweep's matrix arithmetic would take at the machine's best rate."""

import time
from functools import partial

import numpy as np
import torch
from peers import Layer
from timing import milliseconds
from torch_geometric.data import Batch


def best_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Operations a second in a large product: by torch or, if that is faster, by NumPy's BLAS."""
    size = 1536 if device.type == "cpu" else 8192
    a, b = torch.randn(2, size, size, device=device, dtype=dtype)
    products = [partial(torch.mm, a, b)]
    if device.type == "cpu":
        products.append(partial(np.matmul, a.numpy(), b.numpy()))
    best = min(milliseconds({"": [product]}, 1)[""] for product in products for _ in range(8))
    time.sleep(0.3)  # Until NumPy's threads have stopped spinning.
    return 2 * size**3 / (best / 1000)


def operations(layer: Layer, batch: Batch, *, training: bool) -> int:
    """A backward pass has two products for each of the forward pass."""
    inner = len(batch.edge_index[1].unique())
    if layer.W_f is None:
        inputs = (batch.num_nodes - inner) * layer.W_iou.numel()
    else:
        inputs = batch.num_nodes * layer.W_iou.numel() + inner * layer.W_f.numel()
    forgets = inner if hasattr(layer, "arity") else batch.num_edges
    forward = 2 * (inputs + inner * layer.U_iou.numel() + forgets * layer.U_f.numel())
    return 3 * forward if training else forward
