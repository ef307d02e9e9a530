"""The generated kernels against propagate. On a CPU, each test also runs under ``watched``."""

import math

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch

from gtree import Schedule, nn
from gtree.compiler.executors.job import Job
from gtree.compiler.executors.triton import engine, tiles
from tests.compiler.random_cells import TYPES, RandomCell, random_graph
from tests.compiler.targets import assert_near, build, definition, random_dag, results
from tests.graphs import bare, chain, full_binary, star
from tests.nn.cases import CELLS, gradients, labelled

FUSED = list({c.kind: name for name, c in CELLS.items() if "triton" in c.kind.backends}.values())
"""The last case of each class."""


def against_propagate(layer, data, device, tolerance=1e-5, **given):
    x = torch.randn(data.num_nodes, layer.in_channels)
    expected = results(definition(layer), x.double(), data, **given)
    given = {name: value.to(device) for name, value in given.items()}
    assert_near(results(layer.to(device), x.to(device), data, **given), expected, tolerance)


@pytest.mark.parametrize("name", FUSED)
def test_a_built_in_cell(name, device):
    case, flow = CELLS[name], ["source_to_target", "target_to_source"][FUSED.index(name) % 2]
    data, layer = labelled(random_dag(case, 10)), build(case, "triton", 5, 6, flow=flow)
    for weight in layer.parameters():
        torch.nn.init.uniform_(weight, -0.7, 0.7)
    against_propagate(layer, data, device, **{key: data[key] for key in case.needs})


@pytest.mark.parametrize("seed", range(24))
def test_a_random_cell(seed, device):
    layer, data = RandomCell(seed).to(device), random_graph(seed, 12).to(device)
    shapes = (data.num_nodes, layer.in_channels), (data.num_nodes, 2), (data.num_edges,)
    x, extra, weight = (torch.randn(shape, device=device) for shape in shapes)
    given = {"extra": extra, "edge_weight": weight, "return_state": True}
    given["edge_type"] = torch.randint(TYPES, (data.num_edges,), device=device)
    sources = [t.requires_grad_(seed % 3 > 0) for t in (x, extra, weight) if t is not x or seed % 2]
    sources, found = [t for t in (*sources, *layer.parameters()) if t.requires_grad], []
    layer.train(device == "cpu")  # Only there are the masks those that propagate draws.
    for layer.backend in ("propagate", "triton"):
        torch.manual_seed(0)
        states = layer(x, data.edge_index, data.edge_rank, **given)
        used = [state for state in states[: 1 + seed % 2] if state.requires_grad]
        found.append(
            [*states, *(gradients(used, sources) if used else map(torch.zeros_like, sources))]
        )
    assert_close(*found, rtol=2e-3, atol=2e-4)


class Elementwise(nn.TreeConv):
    def __init__(self, function):
        super().__init__(2, 1, backend="triton")
        self.function = function

    def update(self, inputs, x):
        return self.function(x[:, :1], x[:, 1:])


class Reductions(nn.TreeConv):
    def message(self, x_j):
        return x_j

    def update(self, inputs, x):
        within = x.amax(1, keepdim=True), x.logsumexp(1, keepdim=True), x.log_softmax(1)
        return torch.cat([inputs, *within], dim=1)


FUNCTIONS = [
    *(torch.add, torch.mul, torch.div, torch.pow, torch.maximum, torch.minimum),
    lambda a, b: torch.where(a <= b, a, (a == b) + b * (a < b)),
    lambda a, b: a.clamp(min=-math.inf, max=1e-42),
    *(lambda a, _, f=f: f(a) for f in (torch.sigmoid, torch.tanh, torch.relu, torch.erf)),
    *(lambda a, _, f=f: f(a) for f in (torch.exp, torch.expm1, torch.log, torch.log1p)),
    *(lambda a, _, f=f: f(a) for f in (torch.sqrt, torch.sin, torch.cos, torch.nn.functional.gelu)),
]
_INFO = torch.finfo(torch.float32)
EXTREMES = [math.nan, math.inf, -math.inf, _INFO.max, _INFO.min, 1e-42, 0, 1, -1, 0.5, -90]


def like_the_torch_executor(layer, x, data):
    got = results(layer, x, data)
    layer.backend = "torch"
    assert_close(got, results(layer, x, data), equal_nan=True, rtol=1e-5, atol=1e-37)


@pytest.mark.parametrize("function", FUNCTIONS, ids=range(len(FUNCTIONS)))
def test_a_function_on_extremes_and_ties(function, device):
    x = torch.cartesian_prod(*[torch.tensor(EXTREMES, device=device)] * 2)
    like_the_torch_executor(Elementwise(function), x, bare([], len(x)))


@pytest.mark.parametrize("aggr", ["sum", "max"])
def test_reductions_on_extremes_and_ties(aggr, device):
    data = Batch.from_data_list([star(3)] * 20)
    x = torch.tensor(EXTREMES)[torch.randint(len(EXTREMES), (data.num_nodes, 3))]
    like_the_torch_executor(Reductions(3, 8, aggr=aggr, backend="triton"), x.to(device), data)


def test_second_derivatives_and_a_second_backward_pass(device):
    data, layer, found = full_binary(1).to(device), build(CELLS["trnn"], "triton", 2, 3), []
    x = torch.randn(3, 2, device=device, requires_grad=True)
    sources = [x, *layer.to(device).parameters()]
    for layer.backend in ("triton", "propagate"):
        h = layer(x, data.edge_index, data.edge_rank)
        found.append([gradients([h], sources, retain_graph=True) for _ in range(2)])
        found[-1].append(gradients(gradients([h], sources, create_graph=True), sources))
    assert_close(*found)


def test_nan_stays_in_its_own_tree(device):
    data, x = Batch.from_data_list([full_binary(2), full_binary(1)]), torch.randn(10, 5)
    x[3, 1] = math.nan
    layer = build(CELLS["child-sum"], "triton", 5, 4).to(device)
    h, _, grad, *_ = results(layer, x.to(device), data)
    assert h[:7].isnan().any(1).sum() == 3
    assert torch.cat([h[7:], grad[7:]], dim=1).isfinite().all()


def test_several_blocks_of_columns_and_of_edges(device):
    against_propagate(nn.GatedRecursiveNet(35, 34, backend="triton"), full_binary(1), device)
    against_propagate(nn.DAGConv(2, 2, backend="triton"), star(18), device)


def test_a_matrix_chosen_by_an_id_over_several_blocks(device):
    data, layer = labelled(full_binary(2)), build(CELLS["surnn"], "triton", 2, 33)
    torch.nn.init.uniform_(layer.D.data[1:], -0.2, 0.2)
    against_propagate(layer, data, device, tag_id=data.tag_id)


def test_one_large_graph_is_launched_level_by_level(device, monkeypatch):
    monkeypatch.setattr(engine, "deal", lambda plan, _: tiles._by_level(plan))
    monkeypatch.setattr(tiles, "_WIDE", 1)
    monkeypatch.setattr(engine, "_ROWS_OF_A_PART", 40)
    monkeypatch.setattr(engine, "_programs", lambda _: 100)
    data = full_binary(6)
    assert len(tiles._by_level(Schedule(data.edge_index, data.num_nodes).plan).launches) == 2
    against_propagate(build(CELLS["trnn"], "triton", 3, 4), data, device)


@pytest.mark.usefixtures("interpreter")
@pytest.mark.parametrize("bad", [-1, 3, 1 << 40])
def test_an_id_out_of_range_is_masked_and_reported(monkeypatch, bad):
    monkeypatch.setattr(Job, "_check_ids", lambda _: None)  # As on a GPU.
    layer, data = build(CELLS["dag-typed"], "triton", 2, 2), chain(3)
    with pytest.raises(RuntimeError, match="an id outside its table"):
        layer(torch.ones(3, 2), data.edge_index, edge_type=torch.tensor([0, bad]))


@pytest.mark.usefixtures("interpreter")
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tl.debug_barrier()", "pass", "no barrier follows a store"),
        ("tl.load(order + ", "tl.load(order + 1000 + ", "out of bounds"),
        ("program.to(tl.int64) * 16", "program.to(tl.int64) * 15", "stored"),
    ],
)
def test_the_watch_notices_a_spoilt_kernel(spoil, old, new, message):
    spoil(old, new)
    with pytest.raises(Exception, match=message):
        against_propagate(build(CELLS["child-sum"], "triton", 2, 2), star(20), "cpu")
