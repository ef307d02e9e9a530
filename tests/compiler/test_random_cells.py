"""The compiler against propagate, on random cells and graphs."""

import math

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.compiler.random_cells import TYPES, RandomCell, random_graph
from tests.nn.cases import gradients


def compare(cell, graph, backends, *, most=25, device="cpu", order=1):
    layer, data = RandomCell(cell).to(device, torch.double), random_graph(graph, most).to(device)
    torch.manual_seed(graph)
    shapes = (data.num_nodes, layer.in_channels), (data.num_nodes, 2), (data.num_edges,)
    x, extra, weight = (torch.randn(shape, dtype=torch.double, device=device) for shape in shapes)
    given = {"extra": extra, "edge_weight": weight, "return_state": True}
    given["edge_type"] = torch.randint(TYPES, (data.num_edges,), device=device)
    everything = [x, extra, weight, *layer.parameters()]
    for tensor in everything:
        tensor.requires_grad_(bool(torch.rand(()) < 0.8))
    sources, found = [tensor for tensor in everything if tensor.requires_grad], []
    layer.train(device == "cpu")  # Only there are the masks those that propagate draws.
    for layer.backend in ("propagate", *backends):
        torch.manual_seed(0)
        states = layer(x, data.edge_index, data.edge_rank, **given)
        results = last = list(states[: 1 + graph % 2])
        for turn in range(order):
            if not any(tensor.requires_grad for tensor in last):
                results = [*results, *map(torch.zeros_like, sources)]
                continue
            try:
                last = gradients(last, sources, create_graph=turn + 1 < order)
            except RuntimeError:  # torch lacks a few second derivatives, such as hardsigmoid's.
                assume(not (turn and layer.backend == "propagate"))
                raise
            results = [*results, *last]
        with torch.no_grad():
            torch.manual_seed(0)
            found.append([*results, *layer(x, data.edge_index, data.edge_rank, **given)])
    for results in found[1:]:
        torch.testing.assert_close(results, found[0], rtol=1e-7, atol=1e-8)


SEEDS = st.integers(0, 2**30)


@settings(max_examples=60)
@given(SEEDS, SEEDS)
def test_outputs_and_gradients_equal_those_of_propagate(cell, graph):
    compare(cell, graph, ["numba", "torch"])


@settings(max_examples=10)
@given(SEEDS, SEEDS)
def test_second_derivatives_equal_those_of_propagate(cell, graph):
    compare(cell, graph, ["numba"], order=2)


HARD = torch.tensor(
    [0, 0, 1, -1, 46, -46, 1e-310, math.inf, -math.inf, math.nan], dtype=torch.double
)


@pytest.mark.parametrize("seed", range(25))
def test_hard_numbers_and_mixed_types(seed):
    layer, data = RandomCell(seed).double(), random_graph(seed)
    shapes = (data.num_nodes, layer.in_channels), (data.num_nodes, 2), (data.num_edges,)
    x, extra, weight = (torch.randn(shape, dtype=torch.double) for shape in shapes)
    for tensor in (x, extra, weight):
        is_hard = torch.rand(tensor.shape) < 1.5 / max(1, len(tensor))
        tensor[is_hard] = HARD[torch.randint(len(HARD), (int(is_hard.sum()),))]
    other = [torch.float64, torch.float32, torch.bfloat16, torch.int16, torch.bool][seed % 5]
    given = {"extra": extra, "edge_weight": weight.to(other), "return_state": True}
    given["edge_type"] = torch.randint(TYPES, (data.num_edges,))
    sources, found = [x.requires_grad_(), *layer.parameters()], []
    for layer.backend in ("propagate", "numba", "torch"):
        torch.manual_seed(0)
        states = layer(x, data.edge_index, data.edge_rank, **given)
        found.append((states, gradients(states, sources)))
    for states, grads in found[1:]:
        torch.testing.assert_close(states, found[0][0], equal_nan=True)
        # torch multiplies a zero gradient by what nothing reads. A program never computes that.
        for grad, expected in zip(grads, found[0][1], strict=True):
            torch.testing.assert_close(grad[~expected.isnan()], expected[~expected.isnan()])


@pytest.mark.parametrize("seed", range(4))
def test_levels_of_many_blocks(seed):
    compare(seed, seed, ["numba"], most=9000)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(40))
def test_on_a_card(seed):
    compare(seed, seed, ["torch"], device="cuda")
