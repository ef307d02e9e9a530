"""The default layer for formulas and programs beside Child-Sum, on Python's syntax trees.

python benchmarks/default_layer.py
"""

import inspect
import statistics
from functools import partial

import torch
from timing import hardware, milliseconds
from torch_geometric.data import Batch

import gtree


def step(layer: gtree.nn.TreeConv, x: torch.Tensor, trees: Batch) -> None:
    h = layer(x, trees.edge_index, trees.edge_rank)
    torch.autograd.grad(h.sum(), [x, *layer.parameters()])


def report(trees: Batch, sizes: tuple[int, int], rounds: int) -> None:
    x = torch.randn(trees.num_nodes, sizes[0], requires_grad=True)
    layers = {
        "child-sum": gtree.nn.ChildSumTreeLSTM(*sizes),
        "gated-sum": gtree.nn.GatedSum(*sizes),
    }
    steps = {name: [partial(step, layer, x, trees)] for name, layer in layers.items()}
    child_sum, gated_sum = milliseconds(steps, rounds).values()
    print(
        f"{sizes[0]} -> {sizes[1]}: Child-Sum {child_sum:.1f} ms, GatedSum {gated_sum:.1f} ms "
        f"({gated_sum / child_sum:.2f}x)"
    )


if __name__ == "__main__":
    functions = [f for _, f in inspect.getmembers(statistics, inspect.isfunction)]
    sources = [inspect.getsource(f) for f in functions if f.__module__ == "statistics"][:25]
    batch = Batch.from_data_list([gtree.from_ast(source) for source in sources])
    print(f"On {hardware('cpu')}: {batch.num_graphs} functions, {batch.num_nodes:,} nodes")
    for channels in (100, 100), (300, 150):
        report(batch, channels, rounds=31)
