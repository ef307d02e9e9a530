"""Where the CPU's kernel cannot or should not have its way."""

import subprocess
import sys
from importlib import import_module, reload

import pytest
import torch

from gtree.compiler.executors.cpu.kernel import team
from gtree.compiler.executors.cpu.pace import Pace
from gtree.graph import jit
from gtree.nn import TreeGRU
from tests.graphs import chain

CALLS = """
import torch, warnings, gtree
warnings.simplefilter("always", RuntimeWarning)
layer, edges = gtree.nn.TreeGRU(2, 2), torch.tensor([[0], [1]])
for _ in range(2):
    layer(torch.ones(2, 2), edges).sum().backward()
print(layer.which_path(torch.ones(2, 2), edges).backend)
"""
BREAKAGES = {
    "import": "import sys; sys.modules['numba'] = None",
    "compile": "import gtree.compiler.executors.cpu.engines as e; e.load = lambda *_: 1 / 0",
}


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


@pytest.mark.parametrize("breakage", BREAKAGES.values(), ids=BREAKAGES)
def test_a_broken_numba_warns_once_and_torch_serves(breakage):
    done = python(breakage + CALLS)
    assert (done.stdout, done.stderr.count("numba cannot be used")) == ("torch\n", 1)


def test_a_compilation_is_announced_and_a_load_from_the_cache_is_not(monkeypatch, tmp_path, capsys):
    (tmp_path / "small_kernel.py").write_text("def twice(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    for expected in (1, 0):
        jit._announce.cache_clear()
        twice = reload(import_module("small_kernel")).twice
        twice.__module__ = jit.__name__  # Only gtree's own kernels are announced.
        assert jit.compiled(twice)(2) == 4
        assert capsys.readouterr().err.count("is compiling") == expected


@pytest.mark.parametrize(("threads", "backend"), [(1, "numba"), (4, "torch")])
def test_without_a_team_torch_takes_over_if_it_has_several_threads(monkeypatch, threads, backend):
    monkeypatch.setattr(team, "_entry", None)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    assert TreeGRU(2, 2).which_path(torch.ones(3, 2), chain(3).edge_index).backend == backend


def test_a_team_that_stalls_is_rested_and_gets_another_try():
    pace, now = Pace(), 1.0

    def share_alone(on_team, work=10**8):
        """The share of 1,000 calls that one thread gets, if it takes 4 ms."""
        nonlocal now
        alone = 0
        for _ in range(1000):
            threads = pace.threads(2, work, now)
            started, now = now, now + (0.004 if threads == 1 else on_team)
            pace.note(threads, work, started, now)
            alone += threads == 1
        return alone / 1000

    assert share_alone(on_team=0.002) == 0.001
    assert share_alone(on_team=0.015) > 0.95
    assert share_alone(on_team=0.002) <= 0.5
    assert share_alone(on_team=0.002) == 0
    assert share_alone(on_team=5, work=10**11) == 0
