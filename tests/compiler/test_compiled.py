"""What holds for the sweeps in numba and in Triton alike."""

import math

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch

from gtree.nn import RNTN, TRNN, ChildSumTreeLSTM
from tests.compiler.targets import (
    CARD,
    INTERPRETER,
    NUMBA,
    TORCH,
    assert_near,
    build,
    definition,
    every_compiled_cell,
    on,
    random_dag,
    results,
)
from tests.graphs import bare, chain, full_binary, star
from tests.nn.cases import CELLS, gradients
from tests.nn.reference import recurse

everywhere = on(NUMBA, INTERPRETER, CARD)
natively = on(NUMBA, CARD)
TOLERANCE = {torch.float32: 3e-6, torch.bfloat16: 2e-2, torch.float16: 3e-3}


@pytest.fixture(autouse=True)
def _poisoned_memory(monkeypatch):
    """In deterministic mode, torch fills new tensors with NaN, and refuses what would vary."""
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def against_the_recursion(case, backend, device, dtype, **options):
    data, layer = random_dag(case, 24), build(case, backend, **options).to(device, dtype)
    x = torch.randn(24, 5).to(dtype)
    exact, source = definition(layer), x.double().requires_grad_()
    states = recurse(case.cell, exact, source, data)
    expected = [*states, *gradients(states, [source, *exact.parameters()])]
    got = results(layer, x.to(device), data)
    assert {tensor.dtype for tensor in got} == {dtype}
    assert_near(got, expected, TOLERANCE[dtype])


@natively
@every_compiled_cell
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_float32_equals_the_recursion(case, backend, device, flow):
    against_the_recursion(case, backend, device, torch.float32, flow=flow)


@on(TORCH, INTERPRETER, CARD)
@pytest.mark.parametrize(("name", "dtype"), [("gru", torch.bfloat16), ("gated", torch.float16)])
def test_half_types_stay_near_the_recursion(name, backend, device, dtype):
    against_the_recursion(CELLS[name], backend, device, dtype)


@on(NUMBA, TORCH, INTERPRETER, CARD)
def test_autocast_keeps_the_fused_sweep_and_its_states_in_float32(backend, device):
    case, x = CELLS["child-sum"], torch.randn(24, 5).bfloat16()
    data, layer = random_dag(case, 24), build(case, backend).to(device)
    with torch.autocast(device, torch.bfloat16):
        got = results(layer, x.to(device), data)
        assert layer.which_path(x.to(device), data.edge_index.to(device)).backend == backend
    assert [got[i].dtype for i in (0, 2, -1)] == [torch.float32, torch.bfloat16, torch.float32]
    exact = results(definition(layer), x.double(), data)
    assert_near(got, exact, 2e-2)
    is_rounded = (got[0].cpu() - exact[0]).abs().max() > 1e-5
    assert is_rounded == (backend == "triton")


@natively
@every_compiled_cell
@pytest.mark.parametrize(("size", "inputs", "d"), [(1500, 300, 150), (300, 7, 33), (70, 64, 256)])
def test_sizes_across_many_tiles(case, backend, device, size, inputs, d):
    d = min(d, 33) if case.kind is RNTN else d  # Its tensor has 4 d^3 elements.
    data, x = random_dag(case, size), torch.randn(size, inputs)
    layer = build(case, backend, inputs, d).to(device)
    got = results(layer, x.to(device), data)
    assert_near(got, results(definition(layer), x.double(), data), 1e-5)
    for _ in range(5):
        assert all(map(torch.equal, got, results(layer, x.to(device), data)))


@pytest.mark.parametrize("d", [25, 70])
def test_the_untied_sweep_across_several_vectors(d):
    case, x, tag_id = CELLS["surnn"], torch.randn(200, 5), torch.randint(3, (200,))
    data, layer = random_dag(case, 200), build(case, "numba", 5, d)
    expected = results(definition(layer), x.double(), data, tag_id=tag_id)
    assert_near(results(layer, x, data, tag_id=tag_id), expected, 1e-5)


@natively
@pytest.mark.parametrize("data", [chain(5001), star(10_000)], ids=["chain", "star"])
def test_a_deep_chain_and_a_wide_star_among_small_trees(backend, device, data):
    data = Batch.from_data_list([full_binary(2), data, full_binary(1)])
    layer = build(CELLS["child-sum-mean"], backend).to(device)
    exact, x = definition(layer), torch.randn(data.num_nodes, 5)
    exact.backend = "torch"
    assert_near(results(layer, x.to(device), data), results(exact, x.double(), data), 1e-4)


@everywhere
@pytest.mark.parametrize("name", ["child-sum", "2-ary-leaves", "trnn"])
@pytest.mark.parametrize("size", [0, 1, 3])
def test_graphs_without_edges(name, backend, device, size):
    layer, x, data = build(CELLS[name], backend).to(device), torch.randn(size, 5), bare([], size)
    got = results(layer, x.to(device), data)
    layer.backend = "propagate"
    assert_close(got, results(layer, x.to(device), data))


@natively
@pytest.mark.parametrize("name", ["child-sum", "2-ary-leaves", "trnn"])
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 1e30, -200.0])
def test_extreme_inputs_spread_as_in_torch(name, backend, device, value):
    data = Batch.from_data_list([full_binary(2), full_binary(1)])
    layer, x = build(CELLS[name], backend).to(device), torch.randn(10, 5, device=device)
    x[[2, 3], 1] = value  # A leaf, and a phrase that is not above it.
    got = results(layer, x, data)
    layer.backend = "propagate"
    expected = results(layer, x, data)
    assert got[0][7:].isfinite().all()
    for ours, theirs in zip(got, expected, strict=True):
        assert torch.equal(ours.isnan(), theirs.isnan())
        assert_close(ours, theirs, equal_nan=True, rtol=1e-4, atol=1e-4)


@everywhere
@pytest.mark.parametrize("name", ["2-ary-leaves", "trnn"])
def test_inputs_at_phrase_nodes_are_never_read(name, backend, device):
    layer, x = build(CELLS[name], backend).to(device), torch.randn(7, 5, device=device)
    expected = results(layer, x, full_binary(2))
    x[:3] = math.nan
    assert_close(results(layer, x, full_binary(2)), expected)


@everywhere
def test_dropout_draws_the_mask_of_the_definition(backend, device):
    layer = build(CELLS["child-sum"], backend, dropout=0.5).to(device)
    x, found = torch.randn(15, 5, device=device), []
    for layer.backend in (backend, "propagate"):
        torch.manual_seed(1)
        found.append(results(layer, x, full_binary(3)))
    assert_near(*found, 1e-5)


@everywhere
@pytest.mark.parametrize("name", ["child-sum", "trnn"])
def test_inference_gives_what_training_gives(name, backend, device):
    case, size = CELLS[name], 30 if (backend, device) == ("triton", "cpu") else 700
    data, layer = random_dag(case, size).to(device), build(case, backend).to(device)
    x = torch.randn(size, 5, device=device)
    expected = layer(x, data.edge_index, data.edge_rank, return_state=True)
    with torch.inference_mode():
        assert_close(layer(x, data.edge_index, data.edge_rank, return_state=True), expected)


@everywhere
@pytest.mark.parametrize("kind", [ChildSumTreeLSTM, TRNN])
def test_strided_inputs_frozen_weights_and_outputs_changed_in_place(kind, backend, device):
    data, layer = full_binary(2).to(device), kind(19, 19).to(device)
    first, *others = layer.parameters()
    first.requires_grad_(False)
    x, found = torch.randn(19, 14, device=device).t()[::2], []
    for layer.backend in (backend, "propagate"):
        h = layer(x, data.edge_index, data.edge_rank).relu_()
        found.append(torch.autograd.grad(h.sum(), others))
    assert_near(*found, 1e-5)


@natively
def test_weights_that_do_not_fit_are_refused(backend, device):
    layer, data = ChildSumTreeLSTM(5, 19, backend=backend).to(device), chain(3).to(device)
    x = torch.randn(3, 5, device=device)
    layer.U_f = torch.nn.Parameter(torch.randn(19, 4, device=device))
    with pytest.raises(ValueError, match=r"U_f must be torch.float32 of shape \[19, 19\]"):
        layer(x, data.edge_index)
    with pytest.raises(ValueError, match=r"W_iou must be torch\.float32.*it is torch\.float64"):
        layer.double()(x, data.edge_index)
