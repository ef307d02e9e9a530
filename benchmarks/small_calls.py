"""What a call costs outside its kernel: size 4 on five nodes, forward and backward.

python benchmarks/small_calls.py
"""

import argparse
from collections.abc import Callable
from functools import partial

import cells
import torch
from timing import hardware, milliseconds

from gtree import nn

SIZE = 4
EDGES = torch.tensor([[0, 1, 2, 3], [2, 2, 4, 4]])


class Unprovable(cells.GRUCell):
    """gtree cannot prove what ``getattr`` reads, so it traces this cell at every call."""

    def message(self, h_j: torch.Tensor) -> torch.Tensor:
        return -h_j if getattr(self, "is_negated", False) else h_j


def step(module: torch.nn.Module, second: torch.Tensor) -> Callable[[], None]:
    x = torch.randn(5, SIZE, requires_grad=True)
    return lambda: module(x, second).sum().backward()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=31)
    layers: dict[str, Callable[[int, int], nn.TreeConv]] = {
        "`ChildSumTreeLSTM`": nn.ChildSumTreeLSTM,
        "`TreeGRU`": nn.TreeGRU,
        "Your Child-Sum": cells.ChildSum,
        "Your `nn.GRUCell`, mean": partial(cells.GRUCell, aggr="mean"),
        "The same, traced at every call": partial(Unprovable, aggr="mean"),
    }
    steps = {"`GRUCell` on five rows": step(torch.nn.GRUCell(SIZE, SIZE), torch.randn(5, SIZE))}
    steps |= {name: step(kind(SIZE, SIZE), EDGES) for name, kind in layers.items()}
    repeated = {name: [one] * 30 for name, one in steps.items()}
    milliseconds(repeated, 1)
    times = milliseconds(repeated, parser.parse_args().rounds)
    print(f"torch {torch.__version__}, {hardware('cpu')}\n\n| | ms | `GRUCell`s |\n|---|---|---|")
    for name, time in times.items():
        print(f"| {name} | {time:.3f} | {time / next(iter(times.values())):.1f} |")


if __name__ == "__main__":
    main()
