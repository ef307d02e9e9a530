"""Fused cells against their definition, 300 -> 150, forward and backward on batches of 25.

python benchmarks/own_cells.py
"""

import argparse
import copy
import time
from collections.abc import Callable, Sequence
from functools import partial

import cells
import corpora
import torch
from timing import hardware, milliseconds, peak_megabytes
from torch import Tensor
from torch_geometric.data import Batch, Data
from tree_lstm import IN, OUT, sample

from gtree import nn
from gtree.transforms import Binarize

CELLS: dict[str, Callable[[int, int], nn.TreeConv]] = {
    "`ChildSumTreeLSTM`": nn.ChildSumTreeLSTM,
    "Your Child-Sum": cells.ChildSum,
    "Your Child-Sum, with `prepare`": cells.PreparedChildSum,
    "`nn.LSTMCell`, sum": cells.LSTMCell,
    "`nn.GRUCell`, mean": partial(cells.GRUCell, aggr="mean"),
    "`nn.GRUCell`, max": partial(cells.GRUCell, aggr="max"),
    "Attention, one head": cells.Attention,
    "Attention, six heads": partial(cells.Attention, heads=6),
    "MLP, dropout and LayerNorm": cells.NormalisedMLP,
    "Edge weights": cells.WeightedEdges,
    "Tables by type and rank": cells.Tables,
    "Ordered children": cells.Ordered,
    "`ChildSumTreeLSTM`, typed": partial(nn.ChildSumTreeLSTM, num_relations=cells.RELATIONS),
    "`DAGConv`": nn.DAGConv,
    "`TreeGRU`": nn.TreeGRU,
    "`GatedSum`": nn.GatedSum,
    "`AttentiveTreeLSTM`": nn.AttentiveTreeLSTM,
    "`GatedRecursiveNet`": nn.GatedRecursiveNet,
    "`RNTN`, 300 -> 25": lambda inputs, _: nn.RNTN(inputs, 25, scale=2 / 25),
}


def batches(trees: Sequence[Data], size: int, count: int) -> tuple[list[Batch], list[Batch]]:
    """Batches of the trees as they are, and of the binarised trees."""
    trees = [trees[i] for i in range(0, len(trees), 5)]  # Enough to draw from.
    plain, binary = (
        sample(own, size, count, torch.ones(0)) for own in (trees, list(map(Binarize(), trees)))
    )
    for batch in plain:
        batch.edge_type = torch.randint(cells.RELATIONS, (batch.num_edges,))
        batch.edge_weight = torch.rand(batch.num_edges)
    return plain, binary


def step(layer: nn.TreeConv, batch: Batch) -> list[Tensor]:
    x = batch.x.detach().requires_grad_()
    given = {name: batch[name] for name in ("edge_type", "edge_weight") if name in layer._user_args}
    if getattr(layer, "num_relations", None):
        given["edge_type"] = batch.edge_type
    h = layer(x, batch.edge_index, batch.edge_rank, **given)
    return [h, *torch.autograd.grad(h, [x, *layer.parameters()], batch.dh[:, : h.size(1)])]


def check_agreement(
    name: str, fused: Callable[[], list[Tensor]], plain: Callable[[], list[Tensor]]
) -> None:
    found = []
    for run in (fused, plain):
        torch.manual_seed(0)
        found.append(torch.cat([tensor.flatten() for tensor in run()]))
    if not (found[0] - found[1]).norm() <= 1e-4 * found[1].norm():
        raise SystemExit(f"{name}: the fused sweep does not compute what propagate computes.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="A part of the names of the cells to run.")
    parser.add_argument("--batch", type=int, default=25)
    options = parser.parse_args()
    torch.manual_seed(0)
    corpus, trees = corpora.load("EWT")
    plain, binary = batches(trees, options.batch, min(50, 1 + 250 // options.batch))
    step(nn.TRNN(IN, OUT), binary[0])  # Loads the kernel.

    steps: dict[str, list[Callable[[], list[Tensor]]]] = {}
    first = {}
    for name in (name for name in CELLS if options.only in name):
        layer = CELLS[name](IN, OUT)
        own_batches, twin = binary if hasattr(layer, "arity") else plain, copy.deepcopy(layer)
        twin.backend = "propagate"
        for key, own in ((name, layer), (f"{name}, plain", twin)):
            steps[key] = [partial(step, own, batch) for batch in own_batches]
        started = time.perf_counter()
        steps[name][0]()
        first[name] = time.perf_counter() - started
        check_agreement(name, steps[name][0], steps[f"{name}, plain"][0])

    times = milliseconds(steps, options.rounds)
    print(f"torch {torch.__version__}, {hardware('cpu')}, {corpus}\n")
    print("| Cell | Fused, ms | `propagate`, ms | Peak memory over `propagate`'s | First call, s |")
    print("|---" * 5 + "|")
    for name in first:
        fused, slow = times[name], times[f"{name}, plain"]
        ours, theirs = (peak_megabytes(steps[key][0]) for key in (name, f"{name}, plain"))
        print(
            f"| {name} | {fused:.2f} | {slow:.1f} ({slow / fused:.1f}x) | {ours / theirs:.2f} "
            f"| {first[name]:.2f} |"
        )


if __name__ == "__main__":
    main()
