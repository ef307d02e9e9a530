"""The layers that the contract suite runs over."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import pytest
import torch
from torch.nn.parameter import is_lazy

from gtree import nn
from tests.graphs import chain, full_binary
from tests.nn import reference

IN, OUT = 3, 4


@dataclass
class Case:
    kind: type
    cell: Callable
    options: dict = field(default_factory=dict)
    arity: int = 4
    needs: tuple = ()
    """The attributes of a graph that a call passes by name."""
    direction: str = "up"

    def build(self, in_channels=IN, backend="auto"):
        torch.manual_seed(0)
        flow = "target_to_source" if self.direction == "down" else "source_to_target"
        layer = self.kind(in_channels, OUT, **self.options, backend=backend, flow=flow)
        if self.direction == "both":
            layer = nn.Bidirectional(layer)
        for weight in layer.parameters():  # No weight stays at a start such as zero or I.
            if not is_lazy(weight):
                torch.nn.init.uniform_(weight, -0.7, 0.7)
        if self.kind is nn.SURNN:
            torch.nn.init.zeros_(getattr(layer, "up", layer).D[0])
        return layer.double()

    def call(self, layer, x, data, **options):
        needed = {key: data[key] for key in self.needs}
        return layer(x, data.edge_index, data.edge_rank, **needed, **options)

    def states(self, layer, x, data):
        if self.direction == "both":
            return (self.call(layer, x, data),)
        return self.call(layer, x, data, return_state=True)

    def tree(self, height=2):
        return labelled(full_binary(height) if self.arity > 1 else chain(height + 1))

    def backends(self):
        """Triton has no float64, so tests/compiler holds it against the recursion."""
        return tuple(name for name in self.kind.backends if name != "triton")


TYPED = {"options": {"num_relations": 3}, "needs": ("edge_type",)}
PAIRS = [(0, 0), (0, 1), (2, 1), (1, -1), (-1, 2)]
CELLS = {
    "child-sum": Case(nn.ChildSumTreeLSTM, reference.child_sum),
    "child-sum-leaves": Case(nn.ChildSumTreeLSTM, reference.child_sum, {"leaves_only": True}),
    "child-sum-mean": Case(nn.ChildSumTreeLSTM, reference.child_sum, {"aggr": "mean"}),
    "child-sum-typed": Case(nn.ChildSumTreeLSTM, reference.child_sum, **TYPED),
    "1-ary": Case(nn.NaryTreeLSTM, reference.nary, {"arity": 1}, 1),
    "2-ary-leaves": Case(nn.NaryTreeLSTM, reference.nary, {"leaves_only": True}, 2),
    "3-ary": Case(nn.NaryTreeLSTM, reference.nary, {"arity": 3}, 3),
    "trnn": Case(nn.TRNN, reference.trnn, {"arity": 3}, 3),
    "surnn": Case(nn.SURNN, reference.surnn, {"pairs": PAIRS}, 2, ("tag_id",)),
    "mvrnn": Case(nn.MVRNN, reference.mvrnn, {}, 2),
    "mvrnn-words": Case(nn.MVRNN, reference.mvrnn, {"num_words": 3, "rank": 2}, 2, ("word_id",)),
    "rntn": Case(nn.RNTN, reference.rntn, {"scale": 0.5}, 2),
    "dag": Case(nn.DAGConv, reference.dag),
    "dag-typed": Case(nn.DAGConv, reference.dag, **TYPED),
    "gru": Case(nn.TreeGRU, reference.gru),
    "attentive": Case(nn.AttentiveTreeLSTM, reference.attentive, {"heads": 2}),
    "gated": Case(nn.GatedRecursiveNet, reference.gated, {}, 2),
    "ordered": Case(nn.GatedSum, reference.gated_sum),
    "unordered-typed": Case(
        nn.GatedSum,
        reference.gated_sum,
        {"ordered": False, "num_relations": 3},
        needs=("edge_type",),
    ),
    "bag": Case(nn.BagOfVectors, reference.bag),
}
CASES = {
    f"{name}-{direction}": replace(case, direction=direction)
    for name, case in CELLS.items()
    for direction in ("up", "down", "both")
}

every_cell = pytest.mark.parametrize("case", CELLS.values(), ids=CELLS)
every_layer = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
every_layer_backend_and_device = pytest.mark.parametrize(
    ("case", "backend", "device"),
    [
        pytest.param(case, backend, device, id=f"{name}-{backend}-{device}", marks=marks)
        for name, case in CASES.items()
        for backend in case.backends()
        for device, marks in (("cpu", ()), ("cuda", pytest.mark.gpu))
        if (backend, device) != ("numba", "cuda")
    ],
)
every_layer_and_backend = pytest.mark.parametrize(
    ("case", "backend"),
    [
        pytest.param(case, backend, id=f"{name}-{backend}")
        for name, case in CASES.items()
        for backend in case.backends()
    ],
)


def labelled(data, seed=3):
    """Add the ids that some cells need."""
    generator = torch.Generator().manual_seed(seed)
    data.word_id, data.tag_id = torch.randint(3, (2, data.num_nodes), generator=generator)
    data.edge_type = torch.randint(3, (data.num_edges,), generator=generator)
    return data


def inputs(data, seed=1):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(data.num_nodes, IN, dtype=torch.double, generator=generator)


def gradients(states, sources, **options):
    """The gradient of each source, under a random upstream gradient for every state."""
    generator = torch.Generator().manual_seed(2)
    total = sum((s * torch.randn(s.shape, generator=generator).to(s)).sum() for s in states)
    return torch.autograd.grad(total, sources, materialize_grads=True, **options)
