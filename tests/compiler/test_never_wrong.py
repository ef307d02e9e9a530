"""A cell that cannot be fused says why, and nothing that changes between calls is missed."""

import copy
import inspect
import random

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from gtree.nn import ChildSumTreeLSTM, TreeConv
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
