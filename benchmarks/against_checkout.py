"""Child-Sum, 300 -> 150, forward and backward: this checkout beside another one of gtree.

    git worktree add ../before COMMIT
    python benchmarks/against_checkout.py ../before

Both run in this process on the same trees and weights, must agree, and take turns.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import corpora
import torch
from timing import hardware, milliseconds
from torch_geometric.data import Batch
from tree_lstm import BATCHES, IN, OUT, sample

from gtree.nn import ChildSumTreeLSTM


@contextmanager
def imported_from(folder: Path, modules: dict[str, Any]) -> Iterator[None]:
    """Meanwhile ``gtree`` is the one in this folder. ``modules`` keeps it from turn to turn."""

    def take_out() -> dict[str, Any]:
        return {n: sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] == "gtree"}

    ours = take_out()
    sys.modules.update(modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        modules.update(take_out())
        sys.modules.update(ours)


def step(layer: torch.nn.Module, batch: Batch) -> list[torch.Tensor]:
    x = batch.x.detach().requires_grad_()
    h = layer(x, batch.edge_index)
    return [h, *torch.autograd.grad(h, [x, *layer.parameters()], batch.dh)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    torch.manual_seed(0)
    (corpus, trees), layer = corpora.load("EWT"), ChildSumTreeLSTM(IN, OUT)
    trees = [trees[i] for i in range(0, len(trees), 5)]  # Enough to draw from.
    other = partial(imported_from, options.checkout.resolve(), {})
    with other():
        twin = import_module("gtree.nn").ChildSumTreeLSTM(IN, OUT)
        if not Path(str(sys.modules["gtree"].__file__)).is_relative_to(options.checkout.resolve()):
            raise SystemExit(f"{options.checkout} holds no gtree.")
    twin.load_state_dict(layer.state_dict())

    print(f"torch {torch.__version__}, {hardware('cpu')}, {corpus}\n")
    print("| Batch | This checkout, ms | The other, ms | Times as fast |\n|---|---|---|---|")
    for size, count in BATCHES.items():
        batches = sample(trees, size, count, torch.ones(0))
        ours, theirs = list[float](), list[float]()
        with other():
            expected = step(twin, batches[0])
        torch.testing.assert_close(step(layer, batches[0]), expected, rtol=1e-3, atol=1e-3)
        for _ in range(options.rounds):
            ours += milliseconds({"": [partial(step, layer, b) for b in batches]}, 1).values()
            with other():
                theirs += milliseconds({"": [partial(step, twin, b) for b in batches]}, 1).values()
        new, old = (sorted(times)[len(times) // 2] for times in (ours, theirs))
        print(f"| {size} | {new:.2f} | {old:.2f} | {old / new:.2f} |")


if __name__ == "__main__":
    main()
