"""Each kind of cell that the manual calls fused is, and equals its definition."""

import copy
from importlib import import_module

import pytest
import torch

from gtree import Schedule, nn
from tests.graphs import bare, full_binary
from tests.nn.cases import gradients

KINDS = [
    *((name, {}) for name in ("ChildSum", "PreparedChildSum", "LSTMCell", "NormalisedMLP")),
    *((name, {}) for name in ("WeightedEdges", "Tables", "Ordered")),
    *(("GRUCell", {"aggr": aggr}) for aggr in ("sum", "mean", "max")),
    *(("Attention", {"heads": heads}) for heads in (1, 3)),
]
DAG = bare([(0, 2, 0), (1, 2, 1), (0, 3, 1), (2, 3, 0), (2, 4, 1), (3, 4, 0)], 6)


@pytest.fixture
def cells(repository, monkeypatch):
    monkeypatch.syspath_prepend(repository / "benchmarks")
    return import_module("cells")


@pytest.mark.parametrize(("name", "options"), KINDS, ids=str)
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_kind_is_fused_and_equals_propagate(cells, name, options, flow, dtype):
    layer = getattr(cells, name)(5, 6, flow=flow, **options).to(dtype)
    twin = copy.deepcopy(layer)
    twin.backend = "propagate"
    for data in (full_binary(3), DAG):
        x = torch.randn(data.num_nodes, 5, dtype=dtype, requires_grad=True)
        given = {"edge_type": torch.randint(9, (data.num_edges,))}
        given["edge_weight"] = torch.rand(data.num_edges, dtype=dtype)
        given = {key: value for key, value in given.items() if key in layer._user_args}
        assert layer.which_path(x, data.edge_index, data.edge_rank, **given).backend == "numba"
        found = []
        for own in (layer, twin):
            torch.manual_seed(0)
            h = own(x, data.edge_index, data.edge_rank, **given)
            found.append([h, *gradients([h], [x, *own.parameters()])])
        torch.testing.assert_close(
            *found, **{"atol": 2e-5, "rtol": 1e-4} if x.itemsize == 4 else {}
        )


@pytest.mark.parametrize("name", ["Tables", "Ordered"])
def test_tables_and_slots_work_off_the_cpu(cells, name):
    layer, data = getattr(cells, name)(5, 6).to("meta"), DAG.clone().to("meta")
    x = torch.empty(6, 5, device="meta", requires_grad=True)
    given = {"schedule": Schedule(DAG.edge_index, 6, DAG.edge_rank)}
    given |= {"edge_type": data.edge_rank} if layer.takes("edge_type") else {}
    assert layer.which_path(x, data.edge_index, data.edge_rank, **given).fused
    layer(x, data.edge_index, data.edge_rank, **given).sum().backward()
    assert all(weight.grad.is_meta for weight in layer.parameters())


def test_slots_follow_the_rank_and_are_zero_without_a_child():
    class Digits(nn.TreeConv):
        def update(self, inputs, x):
            return x + 10 * inputs[:, 0] + 100 * inputs[:, 1] + 1000 * inputs[:, 2]

    data, x = bare([(0, 2, 2), (1, 2, 0)], 3), torch.tensor([[1.0], [2.0], [3.0]])
    for backend in Digits.backends:
        h = Digits(1, 1, arity=3, backend=backend)(x, data.edge_index, data.edge_rank)
        assert h.flatten().tolist() == [1, 2, 1023]
    with pytest.raises(ValueError, match="rank"):
        Digits(1, 1, arity=2)(x, data.edge_index, data.edge_rank)
    with pytest.raises(ValueError, match="replaces aggr"):
        Digits(1, 1, arity=3, aggr="max")


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (nn.TreeGRU, {"aggr": "min"}, "aggr must be"),
        (nn.AttentiveTreeLSTM, {"heads": 3}, "heads must divide"),
        (nn.GatedRecursiveNet, {"dropout": 1}, "dropout must be"),
    ],
)
def test_bad_options_are_refused(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(4, 4, **options)


def test_bidirectional_passes_the_backend_on():
    assert nn.Bidirectional(nn.TreeGRU(4, 4, backend="propagate")).down.backend == "propagate"
