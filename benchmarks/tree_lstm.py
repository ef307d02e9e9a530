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
from pathlib import Path

import chart
import corpora
import floor
import peers
import torch
from peers import Contender, Layer
from timing import hardware, milliseconds, peak_megabytes
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.nn import ChildSumTreeLSTM, NaryTreeLSTM

IN, OUT = 300, 150
BATCHES = {1: 100, 25: 20, 256: 3}
"""For each batch size, the batches in a round."""

Step = Callable[[], list[Tensor]]


def contenders(layer: Layer) -> dict[str, Contender]:
    on_cpu = layer.U_f.is_cpu
    builders: dict[str, Callable[..., Contender]] = {
        "gtree": partial(peers.with_gtree, backend="auto")
    }
    if not on_cpu:
        builders["gtree, scheduled by the loader"] = partial(builders["gtree"], scheduled=True)
    for backend in ("torch", "propagate") if on_cpu else ("triton", "torch", "propagate"):
        builders[f"gtree, `{backend}`"] = partial(peers.with_gtree, backend=backend)
    builders["level loop"] = peers.with_level_loop
    if isinstance(layer, ChildSumTreeLSTM) and layer.U_f.dtype == torch.float32:
        builders["pytorch-tree-lstm"] = peers.with_pytorch_tree_lstm
    if on_cpu:
        builders["DGL"] = peers.with_dgl
    found = {}
    for name, build in (builders | {"`torch.nn.LSTM`": peers.with_lstm}).items():
        try:
            found[name] = build(layer)
        except ModuleNotFoundError:
            print(f"{name} is not installed, so it is left out.", file=sys.stderr)
    return found


def make_step(contender: Contender, batch: Batch, *, training: bool) -> Step:
    run, x = contender.prepare(batch), batch.x.detach().requires_grad_(training)
    sources, dh = [x, *contender.weights], batch.dh

    def step() -> list[Tensor]:
        with torch.set_grad_enabled(training):
            h = run(x)
        upstream = dh if contender.same_model else dh[: len(h)]
        return [h, *torch.autograd.grad(h, sources, upstream)] if training else [h]

    return step


def check_agreement(steps: dict[str, list[Step]]) -> None:
    for name, own in steps.items():
        for step, reference in zip(own, steps["gtree"], strict=True):
            for got, expected in zip(step(), reference(), strict=True):
                tolerance = 1e-4 if got.dtype == torch.float32 else 5e-2
                if not (got - expected).abs().max() <= tolerance * expected.abs().max():
                    raise SystemExit(f"{name} does not compute what gtree computes.")


def sample(trees: Sequence[Data], size: int, count: int, like: Tensor) -> list[Batch]:
    """One-word sentences are left out, as pytorch-tree-lstm cannot schedule one alone."""
    usable, draw = [tree for tree in trees if tree.num_edges], random.Random(0)
    batches = [Batch.from_data_list(draw.choices(usable, k=size)) for _ in range(count)]
    for batch in batches:
        batch.x, batch.dh = (torch.randn(batch.num_nodes, n).to(like) for n in (IN, OUT))
    return [batch.to(like.device) for batch in batches]


def print_table(title: str, columns: dict[str, dict[str, float]]) -> None:
    print(f"\n| {title} |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for name in next(iter(columns.values())):
        cells = []
        for values in columns.values():
            value, ratio = values.get(name), values.get(name, 0) / values["gtree"]
            suffix = "" if name == "gtree" else f" ({ratio:.{2 if ratio < 1 else 1}f}x)"
            cells.append("" if value is None else f"{float(f'{value:.3g}'):g}{suffix}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def report(
    layer: Layer, trees: Sequence[Data], sizes: dict[int, int], rounds: int, rate: float
) -> dict[int, dict[str, float]]:
    """Print the tables, and return the times of forward and backward."""
    field, found = contenders(layer), {}
    for training, title in ((True, "Forward and backward"), (False, "Inference")):
        times = {}
        for size, count in sizes.items():
            batches = sample(trees, size, count, layer.U_f.data)
            steps = {
                name: list(map(partial(make_step, contender, training=training), batches))
                for name, contender in field.items()
            }
            check_agreement({name: own for name, own in steps.items() if field[name].same_model})
            work = sum(floor.operations(layer, batch, training=training) for batch in batches)
            times[size] = milliseconds(steps, rounds) | {"floor": 1000 * work / count / rate}
        columns = {f"Batch {size}, ms": own for size, own in times.items()}
        columns[f"Batch {size}, peak MB"] = {k: peak_megabytes(own[0]) for k, own in steps.items()}
        print_table(title, columns)
        found[training] = times
    return found[True]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--chart", type=Path, help="Draw the first table into this SVG file.")
    options = parser.parse_args()
    torch.manual_seed(0)
    dtype, machine = getattr(torch, options.dtype), hardware(options.device)
    rate = floor.best_rate(torch.device(options.device), dtype)
    print(f"torch {torch.__version__}, {options.dtype}, {machine}, {rate / 1e9:,.0f} GFLOP/s")
    for cell, layer, corpus in (
        ("Child-Sum", ChildSumTreeLSTM(IN, OUT), "EWT"),
        ("N-ary", NaryTreeLSTM(IN, OUT, leaves_only=True), "SST"),
    ):
        name, trees = corpora.load(corpus)
        print(f"\n{cell} on {name}")
        times = report(layer.to(options.device, dtype), trees, BATCHES, options.rounds, rate)
        if options.chart and cell == "Child-Sum":
            title = f"{cell} Tree-LSTM on {name}, forward and backward, {machine}"
            chart.draw(times, title, options.chart)


if __name__ == "__main__":
    main()
