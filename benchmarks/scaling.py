"""How the time and memory of a user's own cell grow with a chain or a star.

python benchmarks/scaling.py
"""

from functools import partial

import torch
from cells import GRUCell
from timing import milliseconds, peak_megabytes
from torch import Tensor


def step(layer: GRUCell, x: Tensor, edge_index: Tensor) -> None:
    torch.autograd.grad(layer(x, edge_index).sum(), [x, *layer.parameters()])


def report(shape: str, size: int, rounds: int) -> None:
    layer, steps = GRUCell(64, 64), {}
    for name, nodes in (("small", size), ("large", 10 * size)):
        child = torch.arange(nodes - 1)
        parent = child + 1 if shape == "chain" else torch.full_like(child, nodes - 1)
        x = torch.randn(nodes, 64, requires_grad=True)
        steps[name] = [partial(step, layer, x, torch.stack([child, parent]))]
    times = milliseconds(steps, rounds)  # Before the profiler can disturb it.
    peaks = {name: peak_megabytes(own[0]) for name, own in steps.items()}
    cells = [
        f"{values['small']:.1f} -> {values['large']:.1f} ({values['large'] / values['small']:.1f}x)"
        for values in (times, peaks)
    ]
    print(f"| A {shape} of {size:,} -> {10 * size:,} nodes |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    print("| Forward and backward | ms | Peak MB |\n|---|---|---|")
    for shape, size in (("chain", 500), ("star", 1000), ("star", 10_000)):
        report(shape, size, rounds=7)
