"""A TreeGRU of size 64 on real circuits, forward and backward, beside ``propagate`` and DGL.

    python benchmarks/circuits.py

The circuits are the and-inverter graphs of the EPFL Combinational Benchmark Suite (Amarú,
Gaillardon and De Micheli 2015; MIT licence). Put its ``.aig`` files in ``$GTREE_DATA/epfl``.
"""

import argparse
import copy
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import peers
import torch
from timing import hardware, milliseconds
from torch import Tensor
from torch_geometric.data import Data
from tree_lstm import check_agreement

from gtree import Schedule
from gtree.nn import TreeGRU

SIZE = 64
CIRCUITS = "mem_ctrl", "div", "hyp"
DEEPEST = {"`propagate`": 5000, "DGL": 300}
"""The most levels on which each is run. DGL copies all states at each level."""


def read_aiger(path: Path) -> Data:
    """A circuit without latches, in AIGER's binary format. Edges lead from inputs to gates."""
    with path.open("rb") as file:
        kind, *counts = file.readline().split()
        largest, inputs, latches, outputs, _ = map(int, counts)
        if kind != b"aig" or latches:
            raise SystemExit(f"{path} is no binary AIGER file without latches.")
        for _ in range(outputs):
            file.readline()
        differences, edges = _numbers(file.read()), []
    for gate in range(inputs + 1, largest + 1):
        literal = 2 * gate  # Twice a node's number, plus one if it is inverted.
        for rank in range(2):
            literal -= next(differences)
            edges.append((literal // 2, gate, rank))
    columns = torch.tensor(edges).t().contiguous()
    return Data(edge_index=columns[:2], edge_rank=columns[2], num_nodes=largest + 1)


def _numbers(data: bytes) -> Iterator[int]:
    """Seven bits a byte, the lowest first. A byte's top bit says that another follows."""
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield number
            number = shift = 0


def in_dgl(layer: Any, data: Data) -> Callable[[Tensor], Tensor]:
    whole = peers.dgl_graph(data)
    import dgl

    warnings.filterwarnings("ignore", ".*does not contain valid edges")  # Said of the leaves.

    def reduce(nodes: Any) -> dict[str, Tensor]:
        h = nodes.mailbox["h"]
        reset = torch.sigmoid(nodes.data["x_r"].unsqueeze(1) + layer.U_r(h)) * h
        return {"below": torch.cat([h, reset], dim=2).mean(1)}

    def update(nodes: Any) -> dict[str, Tensor]:
        return {"h": layer.update(nodes.data["below"], nodes.data["x_zn"])}

    def run(x: Tensor) -> Tensor:
        graph = whole.local_var()
        graph.ndata.update({"x_r": layer.W_r(x), "x_zn": layer.W_zn(x)})
        graph.ndata.update({"h": torch.zeros_like(x), "below": x.new_zeros(len(x), 2 * SIZE)})
        dgl.prop_nodes_topo(graph, lambda e: {"h": e.src["h"]}, reduce, apply_node_func=update)
        return graph.ndata["h"]

    return run


def step(layer: TreeGRU, run: Callable[[Tensor], Tensor], x: Tensor, dh: Tensor) -> list[Tensor]:
    h = run(x)
    return [h, *torch.autograd.grad(h, [x, *layer.parameters()], dh)]


def report(name: str, data: Data, device: str, rounds: int) -> None:
    layer, edges = TreeGRU(SIZE, SIZE).to(device), data.edge_index.to(device)
    plain, levels = copy.deepcopy(layer), Schedule(data.edge_index, data.num_nodes).num_levels
    plain.backend = "propagate"
    runs: dict[str, Any] = {"gtree": (layer, partial(layer, edge_index=edges))}
    if levels <= DEEPEST["`propagate`"]:
        runs["`propagate`"] = plain, partial(plain, edge_index=edges)
    if levels <= DEEPEST["DGL"] and device == "cpu" and find_spec("dgl"):
        runs["DGL"] = layer, in_dgl(layer, data)
    x, dh = (torch.randn(data.num_nodes, SIZE, device=device) for _ in range(2))
    x.requires_grad_()
    steps: dict[str, list[Any]] = {
        key: [partial(step, own, run, x, dh)] for key, (own, run) in runs.items()
    }
    check_agreement(steps)
    times = milliseconds(steps, rounds)
    cells = [f"`{name}`", f"{data.num_nodes:,}", f"{levels:,}", f"{times['gtree'] / 1000:.2f}"]
    for key in DEEPEST:
        ratio = times.get(key, 0) / times["gtree"]
        cells.append(f"{times[key] / 1000:.2f} ({ratio:.1f}x)" if key in times else "")
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("circuits", nargs="*", default=CIRCUITS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    torch.manual_seed(0)
    print(f"torch {torch.__version__}, {hardware(options.device)}\n")
    print("| Circuit | Nodes | Levels | gtree, s | `propagate`, s | DGL, s |\n" + "|---" * 6 + "|")
    for name in options.circuits:
        path = Path(os.environ.get("GTREE_DATA", "."), "epfl", f"{name}.aig")
        if path.is_file():
            report(name, read_aiger(path), options.device, options.rounds)
        else:
            print(f"There is no {path}, so that circuit is left out.", file=sys.stderr)


if __name__ == "__main__":
    main()
