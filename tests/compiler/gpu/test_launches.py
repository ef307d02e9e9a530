"""Counts launches, and compiles kernels for GPUs that are not there. No kernel runs."""

import warnings
from functools import partial
from importlib import import_module

import pytest
import torch
from torch_geometric.data import Batch

import gtree
from gtree import Schedule, nn
from gtree.compiler.executors.triton import engine
from gtree.training.trainer import Trainer
from tests.compiler.random_cells import TYPES, RandomCell
from tests.graphs import chain, full_binary
from tests.nn.cases import CELLS, labelled

without_a_card = pytest.mark.skipif(torch.cuda.is_available(), reason="needs the interpreter")


@pytest.fixture
def tools(repository, monkeypatch):
    monkeypatch.syspath_prepend(repository / "benchmarks")
    return import_module("gpu_kernels")


def call(layer, data, **given):
    x = torch.randn(data.num_nodes, layer.in_channels, device=data.edge_index.device)
    h = layer(x.requires_grad_(), data.edge_index, data.edge_rank, **given)
    torch.autograd.grad(h, [x, *layer.parameters()], h, allow_unused=True)


def trees(depth):
    return labelled(Batch.from_data_list([chain(depth)] * 25))


@without_a_card
@pytest.mark.parametrize("name", [n for n, case in CELLS.items() if "triton" in case.kind.backends])
def test_a_built_in_cell_takes_few_at_any_depth(tools, name):
    case = CELLS[name]
    layer = case.build(backend="triton").float()
    for data, is_autocast in ((trees(2), False), (trees(200), False), (trees(200), True)):
        with torch.autocast("cpu", enabled=is_autocast):
            step = partial(call, layer, data, **{key: data[key] for key in case.needs})
            counts = tools.launches_of(step).counts
        assert counts["generated kernel"] == 5
        assert counts.total() <= (40 if case.kind is nn.SURNN else 30)


@without_a_card
@pytest.mark.parametrize("seed", range(24))
def test_a_random_cell_takes_at_most_60(tools, seed):
    layer, data = RandomCell(seed), trees(30)
    given = {"extra": torch.ones(data.num_nodes, 2), "edge_weight": torch.ones(data.num_edges)}
    layer.backend = "triton"
    with torch.autocast("cpu", enabled=bool(seed % 2)):
        found = tools.launches_of(
            partial(call, layer, data, edge_type=data.edge_type % TYPES, **given)
        )
    assert found.counts["generated kernel"] <= 5
    assert found.counts.total() <= 60


def test_a_step_of_classify_takes_at_most_140_and_never_waits(tools, pretend, monkeypatch):
    graphs = list(gtree.datasets.load_reviews()["train"][:25])
    settings = {"hidden": 8, "word_size": 8, "epochs": 1, "progress": False}
    made, start = [], Trainer.__init__
    monkeypatch.setattr(Trainer, "__init__", lambda *args: made.append(args[0]) or start(*args))
    model = gtree.train("classify", graphs, dev=graphs[:1], **settings)
    monkeypatch.setattr(engine, "obstacle", lambda _: None)
    for layer in model.train().modules():
        if isinstance(layer, nn.TreeConv):
            layer.backend = "triton"
    pretend.waits.clear()
    found = tools.launches_of(lambda: made[0]._step(next(iter(made[0].batches))))
    assert found.counts["generated kernel"] == 5
    assert found.counts.total() <= 140
    assert not +pretend.waits


class Varied(nn.TreeConv):
    """It has each kind of operation that the renderer treats in its own way."""

    def __init__(self):
        super().__init__(2, 2, aggr="max", backend="triton")
        self.W, self.gain = torch.nn.Linear(4, 2), torch.nn.Parameter(torch.ones(3, 2))
        self.chosen = torch.nn.Parameter(torch.ones(3, 2, 2))

    def message(self, h_j, edge_type):
        return (self.chosen[edge_type] @ h_j.unsqueeze(2)).squeeze(2) * self.gain[edge_type]

    def update(self, inputs, x, level):
        if not level:
            return x.clamp(max=torch.inf) * 0.5
        both = torch.cat([x, inputs], dim=1)
        return torch.nn.functional.gelu(self.W(both.softmax(1))).sigmoid()


@without_a_card
def test_kernels_compile_for_sm_80_and_sm_90(tools, record_property):
    data = trees(2)
    varied = tools.launches_of(partial(call, Varied(), data, edge_type=data.edge_type)).kernels
    with torch.autocast("cpu"):
        slots = tools.launches_of(partial(call, nn.TRNN(150, 150, backend="triton"), data)).kernels
    jobs = [(kernel, 90) for kernel in varied] + [(kernel, 80) for kernel in slots]
    found = tools.compile_all(jobs)
    record_property("kernels", found)
    assert [one["architecture"] for one in found] == [90, 90, 80, 80]
    assert all(one["registers"] > 0 and one["barriers"] > 0 for one in found), found
    assert not any(one["spilled"] or one["unordered"] for one in found), found


@without_a_card
def test_the_benchmark_prints_its_rows(tools, monkeypatch, capsys):
    monkeypatch.setattr(
        "corpora.load", lambda _: ("Samples", [gtree.graph.from_heads([1, -1], "ab")])
    )
    monkeypatch.setattr("sys.argv", ["", "--only", "TreeGRU", "--architectures"])
    tools.main()
    assert "\n| `TreeGRU` | " in capsys.readouterr().out


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["triton", "torch"])
@pytest.mark.parametrize("name", ["child-sum", "2-ary-leaves", "trnn"])
def test_one_wait_for_a_batch_and_none_with_a_schedule_from_the_host(name, backend):
    layer, data = CELLS[name].build(backend=backend).float().cuda(), full_binary(4)
    schedule = Schedule(data.edge_index, data.num_nodes, data.edge_rank)
    call(layer, data.cuda())
    torch.cuda.set_sync_debug_mode("warn")
    try:
        for given, expected in (({}, 1), ({"schedule": schedule}, 0)):
            with warnings.catch_warnings(record=True, action="always") as waits:
                call(layer, data, **given)
            assert len(waits) == expected
    finally:
        torch.cuda.set_sync_debug_mode("default")
