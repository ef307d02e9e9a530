"""The layers that the contract suite runs over."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pytest
import torch

from gtree.nn import BagOfVectors, ChildSumTreeLSTM, NaryTreeLSTM
from tests.nn import reference

IN, OUT = 3, 4


@dataclass
class Case:
    kind: type
    cell: Callable
    options: dict = field(default_factory=dict)
    arity: int = 4

    def build(self, in_channels=IN, **options):
        torch.manual_seed(0)
        return self.kind(in_channels, OUT, **self.options, **options).double()

    def call(self, layer, x, data, **options):
        return layer(x, data.edge_index, data.edge_rank, **options)


CASES = {
    "child-sum": Case(ChildSumTreeLSTM, reference.child_sum),
    "child-sum-leaves": Case(ChildSumTreeLSTM, reference.child_sum, {"leaves_only": True}),
    "1-ary": Case(NaryTreeLSTM, reference.nary, {"arity": 1}, arity=1),
    "2-ary-leaves": Case(NaryTreeLSTM, reference.nary, {"leaves_only": True}, arity=2),
    "3-ary": Case(NaryTreeLSTM, reference.nary, {"arity": 3}, arity=3),
    "bag": Case(BagOfVectors, reference.bag),
}

every_layer = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
every_layer_and_backend = pytest.mark.parametrize(
    ("case", "backend"),
    [
        pytest.param(case, backend, id=f"{name}-{backend}")
        for name, case in CASES.items()
        for backend in case.kind.backends
    ],
)


def inputs(data, seed=1):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(data.num_nodes, IN, dtype=torch.double, generator=generator)


def gradients(states, sources, **options):
    """The gradient of each source, under a random upstream gradient for every state."""
    generator = torch.Generator().manual_seed(2)
    total = sum((s * torch.randn(s.shape, generator=generator).to(s)).sum() for s in states)
    return torch.autograd.grad(total, sources, materialize_grads=True, **options)
