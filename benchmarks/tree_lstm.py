"""Time and memory of one Tree-LSTM layer, 300 -> 150, beside DGL and pytorch-tree-lstm.

    make benchmark

All run in this process, on the same trees and weights, and must first agree in outputs and
gradients. They take turns, and each time is the median over the rounds. Run nothing else meanwhile.
"""

import argparse
import random
import sys
from collections.abc import Callable, Sequence
from functools import partial

import torch
from peers import Contender, Layer, with_dgl, with_gtree, with_pytorch_tree_lstm
from timing import milliseconds, peak_megabytes
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.datasets import SST, UD
from gtree.nn import ChildSumTreeLSTM, NaryTreeLSTM

IN, OUT = 300, 150
BATCHES = {1: 100, 25: 20, 256: 3}
"""For each batch size, the batches in a round."""

Step = Callable[[], list[Tensor]]


def contenders(layer: Layer) -> dict[str, Contender]:
    found = {"gtree": with_gtree(layer, "auto"), "propagate": with_gtree(layer, "propagate")}
    peers = {"DGL": with_dgl}
    if isinstance(layer, ChildSumTreeLSTM):
        peers["pytorch-tree-lstm"] = with_pytorch_tree_lstm
    for name, build in peers.items():
        try:
            found[name] = build(layer)
        except ModuleNotFoundError:
            print(f"{name} is not installed, so it is left out.", file=sys.stderr)
    return found


def make_step(contender: Contender, batch: Batch, *, training: bool) -> Step:
    run, x = contender.prepare(batch), batch.x.detach().requires_grad_(training)

    def step() -> list[Tensor]:
        with torch.set_grad_enabled(training):
            h = run(x)
        return [h, *torch.autograd.grad(h, [x, *contender.weights], batch.dh)] if training else [h]

    return step


def check_agreement(steps: dict[str, list[Step]]) -> None:
    for name, own in steps.items():
        for step, reference in zip(own, steps["gtree"], strict=True):
            for got, expected in zip(step(), reference(), strict=True):
                if not (got - expected).abs().max() <= 1e-4 * expected.abs().max():
                    raise SystemExit(f"{name} does not compute what gtree computes.")


def sample(trees: Sequence[Data], size: int, count: int, device: str) -> list[Batch]:
    """One-word sentences are left out, as pytorch-tree-lstm cannot schedule one alone."""
    usable, draw = [tree for tree in trees if tree.num_edges], random.Random(0)
    batches = [Batch.from_data_list(draw.choices(usable, k=size)) for _ in range(count)]
    for batch in batches:
        batch.x, batch.dh = torch.randn(batch.num_nodes, IN), torch.randn(batch.num_nodes, OUT)
    return [batch.to(device) for batch in batches]


def print_row(label: str, values: dict[str, float]) -> None:
    ours = values["gtree"]
    others = [f"{v:.1f} ({v / ours:.1f}x)" for name, v in values.items() if name != "gtree"]
    print("|", " | ".join([label, f"{ours:.1f}", *others]), "|", flush=True)


def report(layer: Layer, trees: Sequence[Data], sizes: dict[int, int], rounds: int) -> None:
    field = contenders(layer)
    print("| |", " | ".join(field), "|\n" + "|---" * (len(field) + 1) + "|")
    for training, title in ((True, "Forward and backward"), (False, "Inference")):
        for size, count in sizes.items():
            batches = sample(trees, size, count, str(layer.U_f.device))
            steps = {
                name: list(map(partial(make_step, contender, training=training), batches))
                for name, contender in field.items()
            }
            check_agreement(steps)
            print_row(f"{title}, batch {size}, ms", milliseconds(steps, rounds))
        peaks = {name: peak_megabytes(own[0]) for name, own in steps.items()}
        print_row(f"{title}, batch {size}, peak MB", peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    torch.manual_seed(0)
    print(f"torch {torch.__version__}, {options.device}, {torch.get_num_threads()} threads")
    for title, layer, trees in (
        ("Child-Sum on English EWT", ChildSumTreeLSTM(IN, OUT), UD("train")),
        ("N-ary on SST", NaryTreeLSTM(IN, OUT, leaves_only=True), SST("train")),
    ):
        print(f"\n{title}\n")
        report(layer.to(options.device), trees, BATCHES, options.rounds)


if __name__ == "__main__":
    main()
