"""On a card, ``auto`` takes the kernel only after a trial. Here the card is the pretend one."""

import warnings
from itertools import cycle
from weakref import WeakKeyDictionary

import pytest
import torch
from torch.testing import assert_close

from gtree import nn
from gtree.compiler.executors import trial
from gtree.compiler.executors.triton import engine
from tests.compiler.targets import results
from tests.graphs import chain

SECONDS = trial._seconds


@pytest.fixture
def call(pretend, monkeypatch):
    """A layer and its arguments, of which no trial has been made. The kernel seems faster."""
    monkeypatch.setattr(engine, "obstacle", lambda _: None)
    monkeypatch.setattr(trial, "_verdicts", WeakKeyDictionary())
    clock(monkeypatch, kernel=0.001)
    data = chain(3).to("cuda")
    return nn.TRNN(2, 3).to("cuda"), torch.randn(3, 2, device="cuda").requires_grad_(), data


def clock(monkeypatch, kernel):
    times = cycle([kernel, 0.002])
    monkeypatch.setattr(trial, "_seconds", lambda *_: next(times))


def path(layer, x, data):
    return layer.which_path(x, data.edge_index, data.edge_rank)


def launches(monkeypatch, call):
    found, launch = [], engine.launch
    with monkeypatch.context() as patch:
        patch.setattr(engine, "launch", lambda *args: found.append(launch(*args)))
        results(*call)
    return len(found)


@pytest.mark.parametrize(
    ("seconds", "backend", "count"), [(0.001, "triton", 5), (0.003, "torch", 0)]
)
def test_the_faster_one_is_kept(call, monkeypatch, seconds, backend, count):
    clock(monkeypatch, kernel=seconds)
    assert str(path(*call)) == (
        f"Fused, by '{backend}': the generated kernel agreed and took {1000 * seconds:.2f} ms, "
        "and the torch executor 2.00 ms."
    )
    assert launches(monkeypatch, call) == count


def test_another_size_gets_its_own_trial(call, monkeypatch):
    assert path(*call).backend == "triton"
    clock(monkeypatch, kernel=1)
    x, data = torch.randn(9, 2, device="cuda").requires_grad_(), chain(9).to("cuda")
    assert (path(call[0], x, data).backend, path(*call).backend) == ("torch", "triton")


def test_with_deterministic_algorithms_nothing_is_timed(call, monkeypatch):
    monkeypatch.setattr(trial, "_seconds", None)
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    assert path(*call)[:2] == ("triton", "the generated kernel agreed with the torch executor")


def test_a_trial_leaves_gradients_and_random_state_alone(call, monkeypatch):
    monkeypatch.setattr(trial, "_seconds", SECONDS)
    (layer, x, data), state = call, torch.get_rng_state()
    layer(x, data.edge_index, data.edge_rank)
    assert torch.equal(torch.get_rng_state(), state)
    assert all(tensor.grad is None for tensor in (x, *layer.parameters()))
    assert "agreed and took" in path(*call).reason


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("libdevice.tanh", "libdevice.sin", "disagreed"),
        ("* (1.0 - ", "* (1.1 - ", "disagreed"),  # Only gradients are wrong.
        ("libdevice.tanh", "libdevice.log", "disagreed"),
        ("tl.dot", "tl.no_such_function", "failed"),
    ],
)
def test_a_wrong_kernel_gets_one_warning_and_is_never_used(call, spoil, old, new, finding):
    spoil(old, new)
    with pytest.warns(RuntimeWarning, match=finding):
        got = results(*call)
    with warnings.catch_warnings(action="error"):
        found = path(
            call[0], torch.ones(40, 2, device="cuda").requires_grad_(), chain(40).to("cuda")
        )
    assert found.backend == "torch"
    assert finding in found.reason
    call[0].backend = "propagate"
    assert_close([t.cpu() for t in got], [t.cpu() for t in results(*call)])


def test_a_very_long_kernel_is_not_tried(call, monkeypatch):
    monkeypatch.setattr(trial, "_MOST_LINES", 100)
    assert path(*call)[:2] == ("torch", "the generated kernel would take too long to compile")
