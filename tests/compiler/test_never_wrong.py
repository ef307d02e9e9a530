"""A cell that cannot be fused says why, and nothing that changes between calls is missed."""

import copy
import inspect
import itertools
import os
import random
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric import nn as pyg

from gtree.compiler.trace.observer import unobserved
from gtree.compiler.trace.tracer import Trace
from gtree.nn import ChildSumTreeLSTM, TreeConv, TreeGRU, tracing
from tests.graphs import full_binary

TREE, D = full_binary(3), 4
GAIN = 1.0


class Cell(TreeConv):
    def __init__(self, step=lambda self, h, level: h, **options):
        super().__init__(D, D, **options)
        self.step, self.W, self.gain = step, nn.Linear(D, D), 1.0
        self.norm, self.log = nn.BatchNorm1d(D, momentum=0.5).eval(), []

    def update(self, inputs, x, level):
        return self.step(self, self.W(inputs) + x, level).tanh()


def run(layer):
    torch.manual_seed(1), random.seed(1)
    x = torch.randn(TREE.num_nodes, D, requires_grad=True)
    h = layer(x, TREE.edge_index)
    return h, torch.autograd.grad(h.sin().sum(), [x, *layer.parameters()], materialize_grads=True)


def path(layer):
    return layer.which_path(torch.randn(TREE.num_nodes, D), TREE.edge_index)


def assert_as_by_propagate(layer):
    twin = copy.deepcopy(layer)
    twin.backend = "propagate"
    torch.testing.assert_close(run(layer), run(twin))
    return twin


REFUSED = {
    "branch": lambda _, h, level: h if h.sum() > 0 else -h,
    "item": lambda _, h, level: h * h.max().item(),
    "level as a number": lambda _, h, level: h / (1 + level),
    "a later level": lambda _, h, level: h if level < 2 else -h,
    "rows as a number": lambda _, h, level: h / len(h),
    "a branch on the rows": lambda _, h, level: h if h.size(0) > 2 else -h,
    "mean of a level": lambda _, h, level: h - h.mean(0),
    "softmax over a level": lambda _, h, level: h.softmax(0),
    "rows against rows": lambda _, h, level: h @ h.T @ h,
    "another row": lambda _, h, level: h + h[0],
    "rows in another order": lambda _, h, level: h.flip(0),
    "the first rows": lambda _, h, level: torch.cat([h[:7], -h[7:]]),
    "an unknown operation": lambda _, h, level: h.sort(1).values,
    "noise": lambda _, h, level: h + torch.randn(D),
    "needing a gradient": lambda _, h, level: h if h.requires_grad else -h,
    "numpy": lambda _, h, level: h + torch.from_numpy(h.detach().numpy()),
}


@pytest.mark.parametrize("step", REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_fused_runs_by_propagate_and_names_its_line(step):
    layer = Cell(step)
    found = path(layer)
    assert (found.backend, found.file) == ("propagate", __file__)
    assert found.line == step.__code__.co_firstlineno
    assert_as_by_propagate(layer)


def test_the_path_names_the_operation_and_a_named_backend_refuses():
    step = REFUSED["an unknown operation"]
    place = f"in 'sort' at {__file__}:{step.__code__.co_firstlineno}"
    assert place in str(path(Cell(step)))
    with pytest.raises(ValueError, match=r"'torch' backend cannot run .* in 'sort'|in 'sort'"):
        run(Cell(step, backend="torch"))


def count_calls(self, h, level):
    self.gain += 0.1
    return h * self.gain


def keep_rows(self, h, level):
    self.log.append(h.detach())
    return h


@pytest.mark.parametrize("step", [count_calls, keep_rows, lambda _, h, level: h * random.random()])
def test_a_cell_with_an_effect_has_it_once_for_each_level(step):
    layer = Cell(step)
    twin = assert_as_by_propagate(layer)
    assert layer.gain == twin.gain
    torch.testing.assert_close(layer.log, twin.log)
    assert not path(layer).fused


def test_batch_norm_sees_whole_levels_while_it_trains():
    layer = Cell(lambda self, h, level: h if level else self.norm(h))
    layer.norm.train()
    twin = assert_as_by_propagate(layer)
    torch.testing.assert_close(layer.state_dict(), twin.state_dict())


@pytest.mark.parametrize(
    ("norm", "message"),
    [
        (pyg.LayerNorm(D), "PyG's LayerNorm"),
        (pyg.GraphNorm(D), "PyG's GraphNorm"),
        (pyg.BatchNorm(D), "BatchNorm1d on a level of one node"),
        (nn.BatchNorm1d(D, track_running_stats=False).eval(), "without running statistics"),
    ],
)
def test_a_norm_over_a_level_is_refused_by_name(norm, message):
    layer = Cell(lambda self, h, level: self.norm(h))
    layer.norm = norm
    with pytest.raises(ValueError, match=message):
        run(layer)
    layer.norm = pyg.LayerNorm(D, mode="node")
    assert path(layer).fused


def hooked_weight(self, h, level):
    weight = self.W.weight * 2
    weight.register_hook(lambda grad: grad.clamp(-0.01, 0.01))
    return h @ weight


class Clipped(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x * 1)
    backward = staticmethod(lambda _, grad: grad.clamp(-0.01, 0.01))


@pytest.mark.parametrize(
    "step",
    [
        hooked_weight,
        lambda self, h, level: h @ Clipped.apply(self.W.weight).T,
        lambda _, h, level: h if isinstance(level, int) and level else -h,
        lambda _, h, level: h if type(level) is int else -h,
        lambda _, h, level: h if type(level) is int and level == 0 else -h,
        lambda _, h, level: h if isinstance(h.size(0), int) else -h,
    ],
)
def test_what_a_stand_in_could_hide_is_as_by_propagate(step):
    assert_as_by_propagate(Cell(step))


BIG = torch.tensor([2**24 + 1])
MIXED = {
    "float64": (1.7e9 + torch.arange(15.0).double(), lambda a, b: a < b),
    "float64 to bool": (torch.full((15,), 1e-60, dtype=torch.double), lambda a, b: a.bool()),
    "int64": (2**40 + torch.arange(15), lambda a, b: a < b),
    "int64 and a tensor": (2**24 + torch.arange(15) % 2, lambda a, b: a < BIG),
    "int64 and a filling": (torch.full((15,), 2**24), lambda a, b: a < b.new_full((), 2**24 + 1)),
    "float16": (torch.full((15,), 0.1).half(), lambda a, b: a == 0.1),
}


@pytest.mark.parametrize("name", MIXED)
def test_other_types_are_compared_as_in_torch(name):
    class Timed(Cell):
        def message(self, h_j, t_j, t_i):
            return h_j * compare(t_j, t_i)[:, None] + h_j * compare(t_i, t_j)[:, None] * 2

    (t, compare), x, layer = MIXED[name], torch.randn(15, D), Timed()
    found = [layer(x, TREE.edge_index, t=t) for layer.backend in ("auto", "propagate")]
    torch.testing.assert_close(*found)


@pytest.fixture
def traces(monkeypatch):
    """A list that grows with each trace."""
    seen, capture = [], tracing.capture
    monkeypatch.setattr(tracing, "capture", lambda *args: seen.append(1) or capture(*args))
    return seen


def test_a_trace_leaves_alone_what_another_thread_does():
    layer, draws = TreeGRU(D, D), []

    def meanwhile():
        draws.append(random.random())
        layer.progress = len(draws)

    def during_the_trace(*args, lower=Trace._lower):
        pool.submit(meanwhile).result()
        return lower(*args)

    with ThreadPoolExecutor(1) as pool, pytest.MonkeyPatch.context() as patch:
        pool.submit(meanwhile).result()
        patch.setattr(Trace, "_lower", unobserved(during_the_trace))
        Trace.forget()
        assert path(layer).fused
        assert layer.progress == len(draws) > 1
        assert random.random() not in draws


def test_a_cell_that_draws_is_stopped_beforehand_where_other_threads_run():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(threading.active_count).result() > 1
        assert_as_by_propagate(Cell(lambda _, h, level: h if random.random() < 0.5 else -h))


@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_several_threads_may_call_one_layer(backend):
    layer = Cell(lambda self, h, level: h @ self.W.weight.tanh(), backend=backend)
    x, interval = torch.randn(TREE.num_nodes, D), sys.getswitchinterval()

    def step(_):
        return torch.autograd.grad(layer(x, TREE.edge_index).sum(), layer.W.weight)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(step, range(60)))
    finally:
        sys.setswitchinterval(interval)
    torch.testing.assert_close(found, [step(0)] * 60)


def sensitive(self, h, level):
    h = F.dropout(h * self.gain * GAIN, 0.5, self.training)
    return h.relu() if self.log else h


CHANGES = {
    "a number": lambda layer, _: setattr(layer, "gain", 3.0),
    "a number's type": lambda layer, _: setattr(layer, "gain", torch.arange(4.0)),
    "a list": lambda layer, _: layer.log.append(1),
    "a global": lambda _, patch: patch.setitem(globals(), "GAIN", 2),
    "a submodule": lambda layer, _: setattr(layer, "W", nn.Sequential(layer.W, nn.Softplus())),
    "a weight": lambda layer, _: layer.W.weight.data.mul_(2),
    "a parametrisation": lambda layer, _: nn.utils.parametrizations.orthogonal(layer.W),
    "a method": lambda layer, _: setattr(layer, "message", lambda h_j: 2 * h_j),
    "training": lambda layer, _: layer.eval(),
    "a hook": lambda layer, _: layer.W.register_forward_hook(lambda *call: 2 * call[2]),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_a_change_takes_effect_at_the_next_call(change, backend, monkeypatch):
    layer = Cell(sensitive, backend="auto" if change == "a hook" else backend)
    before = run(layer)[0]
    assert path(layer).fused
    CHANGES[change](layer, monkeypatch)
    assert not torch.allclose(run(layer)[0], before)
    assert path(layer).fused == (change != "a hook")
    assert_as_by_propagate(layer)


SETTINGS = types.ModuleType("settings")
OBJECT, TABLE = types.SimpleNamespace(), {"gains": [1.0]}


def by_default(h, gain=1.0):
    return h * gain


class Helper:
    gain = 1.0

    def scaled(self, h):
        return h * self.gain


HELPER, ARRAY = Helper(), np.ones(1)
SCALED = HELPER.scaled


def closed_over():
    gain = 1.0

    def change(layer, new):
        nonlocal gain
        gain = new

    return lambda _, h, level: h * gain, change, True


def put(owner, name="gain"):
    return lambda layer, gain: setattr(owner or layer, name, gain)


HIDING_PLACES = {  # A step, how to set its gain, and whether its trace can be skipped.
    "an attribute": (lambda self, h, _: h * self.gain, put(None), True),
    "a class": (lambda self, h, _: h * self.shared, put(Cell, "shared"), True),
    "a module": (lambda _, h, level: h * SETTINGS.gain, put(SETTINGS), True),
    "a list in a dict": (
        lambda _, h, level: h * TABLE["gains"][0],
        lambda _, gain: TABLE["gains"].__setitem__(0, gain),
        True,
    ),
    "a default": (
        lambda _, h, level: by_default(h),
        lambda _, gain: setattr(by_default, "__defaults__", (gain,)),
        True,
    ),
    "a closure": closed_over(),
    "a weight's function": (
        lambda self, h, _: h @ self.W.weight.T * torch.stack(self.W.bias.chunk(2)).sin().flatten(),
        lambda layer, gain: layer.W.bias.data.fill_(gain),
        True,
    ),
    "a shape that follows the values": (
        lambda self, h, _: h * len(self.W.bias[self.W.bias < 2]) + h,
        lambda layer, gain: layer.W.bias.data.fill_(gain),
        True,
    ),
    "an object": (lambda _, h, level: h * OBJECT.gain, put(OBJECT), True),
    "a bound method": (lambda _, h, level: SCALED(h), put(HELPER), True),
    "an array": (lambda _, h, level: h * float(ARRAY[0]), lambda _, gain: ARRAY.fill(gain), False),
    "getattr": (lambda self, h, _: h * getattr(self, "other", 0), put(None, "other"), False),
    "a tensor's value": (
        lambda self, h, _: h * float(self.W.bias[0].detach()),
        lambda layer, gain: layer.W.bias.data.fill_(gain),
        False,
    ),
    "the environment": (
        lambda _, h, level: h * float(os.getenv("CELL_GAIN")),
        lambda _, gain: os.environ.update(CELL_GAIN=str(gain)),
        False,
    ),
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_a_trace_is_skipped_only_where_no_change_can_hide(place, traces):
    step, set_gain, is_provable = HIDING_PLACES[place]
    set_gain(layer := Cell(step), 1.0)
    run(layer)
    traces.clear()
    before = run(layer)[0]
    assert (not traces) == is_provable
    set_gain(layer, 3.0)
    assert not torch.allclose(run(layer)[0], before)
    assert_as_by_propagate(layer)


def test_a_cell_that_counts_outside_the_layer_is_not_fused():
    counter = itertools.count()
    assert not path(Cell(lambda _, h, level: h * next(counter))).fused


@pytest.mark.parametrize("kind", [ChildSumTreeLSTM, TreeGRU])
def test_a_built_in_cell_is_not_traced_again(kind, traces):
    layer = kind(D, D)
    for layer.training in (True, False):
        run(layer)
    traces.clear()
    for layer.training in (True, False):
        run(layer)
    assert not traces


def test_a_hook_sees_real_rows_and_its_removal_brings_the_sweep_back():
    layer, seen = Cell(), []
    with layer.W.register_forward_hook(lambda *call: seen.append(len(call[2]))):
        run(layer)
    assert seen == [8, 4, 2, 1]
    assert path(layer).fused


def test_len_may_give_a_shape_and_is_pythons_own_afterwards():
    layer = Cell(lambda _, h, level: h.view(len(h), 2, 2).flip(1).flatten(1))
    assert path(layer).fused
    assert_as_by_propagate(layer)
    assert "len" not in globals()


def test_asking_for_the_path_draws_nothing():
    layer, x = Cell(sensitive), torch.randn(TREE.num_nodes, D)
    before = torch.get_rng_state()
    assert str(layer.which_path(x, TREE.edge_index)) == "Fused, by 'numba'."
    assert torch.equal(torch.get_rng_state(), before)


def test_a_mistake_in_the_cell_is_raised_as_by_propagate():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied") as caught:
        run(Cell(lambda _, h, level: h @ torch.ones(3, 3)))
    assert inspect.getinnerframes(caught.tb)[-1].filename == __file__


def test_a_retained_graph_gives_the_same_gradients_again():
    layer = Cell(lambda self, h, level: self.W(h.sigmoid()).sigmoid())
    total = layer(torch.randn(TREE.num_nodes, D), TREE.edge_index).sum()
    first = torch.autograd.grad(total, layer.W.weight, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(total, layer.W.weight), first, rtol=0, atol=0)


def test_the_input_may_be_changed_in_place_after_the_call():
    def gradient(layer):
        x = torch.ones(TREE.num_nodes, D)
        x += layer(x, TREE.edge_index)
        return torch.autograd.grad(x.sum(), layer.W.weight)

    class ReadsX(Cell):
        def update(self, inputs, x):
            return (self.W(x) + inputs).tanh()

    layer = ReadsX()
    fused, layer.backend = gradient(layer), "propagate"
    torch.testing.assert_close(fused, gradient(layer))


LSTM_CHANGES = {
    "a new weight": lambda layer: setattr(layer, "U_f", nn.Parameter(torch.randn(D, D))),
    "a transposed weight": lambda layer: setattr(layer, "U_f", nn.Parameter(layer.U_f.data.T)),
    "tied weights": lambda layer: setattr(layer, "U_f", layer.W_f),
    "no weight": lambda layer: setattr(layer, "W_f", None),
    "a parametrisation": lambda layer: nn.utils.parametrizations.orthogonal(layer, "U_f"),
    "the mean": lambda layer: setattr(layer, "mean", True),
    "dropout": lambda layer: setattr(layer, "dropout", 0.5),
    "the direction": lambda layer: setattr(layer, "flow", "target_to_source"),
}


@pytest.mark.parametrize("change", LSTM_CHANGES.values(), ids=LSTM_CHANGES)
def test_a_built_in_cell_that_skips_the_trace_notices_changes_too(change):
    layer = ChildSumTreeLSTM(D, D)
    before = run(layer)[0]
    torch.testing.assert_close(run(layer)[0], before)
    change(layer)
    assert not torch.allclose(run(layer)[0], before)
    assert_as_by_propagate(layer)
