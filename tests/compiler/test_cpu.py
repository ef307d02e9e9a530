"""What is particular to the numba sweeps: threads, forks, the disk cache, and doing without."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from gtree.compiler.executors.cpu import workspace
from gtree.nn import RNTN, TRNN, ChildSumTreeLSTM, TreeConv
from tests.compiler.targets import build, every_compiled_cell, random_dag, results
from tests.graphs import chain
from tests.nn.cases import CELLS

STEP = """
import torch, gtree
layer, x = gtree.nn.ChildSumTreeLSTM(3, 4), torch.ones(2, 3)
layer(x, torch.tensor([[0], [1]])).sum().backward()
edges = torch.tensor([[0], [1]])
print(*(one.which_path(x, edges, edges[0]).backend for one in (layer, gtree.nn.TRNN(3, 4))))
"""


@pytest.fixture
def threads():
    yield torch.set_num_threads
    torch.set_num_threads(1)


def large_job(case=CELLS["child-sum"]):
    width = 24 if case.kind is RNTN else 200  # Its weight grows with the cube of that.
    return build(case, "numba", 100, width), torch.randn(600, 100), random_dag(case, 600)


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_auto_leaves_wide_states_to_the_blas():
    layers = ChildSumTreeLSTM(1, 512), ChildSumTreeLSTM(1, 513), TRNN(1, 513, backend="numba")
    edges = chain(2).edge_index
    paths = [layer.which_path(torch.ones(2, 1), edges, torch.tensor([0])) for layer in layers]
    assert [path.backend for path in paths] == ["numba", "torch", "numba"]


@every_compiled_cell
def test_any_number_of_threads_gives_the_same_states(case, threads):
    job = large_job(case)
    alone = results(*job)
    for count in (2, 5):
        threads(count)
        together = results(*job)
        torch.testing.assert_close(together, alone, rtol=1e-4, atol=1e-4)
        assert case.kind is TRNN or torch.equal(together[0], alone[0])  # TRNN's leaves are torch's.


def test_python_threads_may_share_a_layer(threads):
    threads(2)
    job = large_job()
    expected = results(*job)[0]
    with ThreadPoolExecutor(3) as pool:
        states = pool.map(lambda _: job[0](job[1], job[2].edge_index), range(9))
        assert all(torch.equal(h, expected) for h in states)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_does_not_wait_for_lost_threads(threads):
    threads(2)
    layer, x, data = large_job()
    expected = results(layer, x, data)[0].detach().numpy()

    def work():
        with torch.no_grad():
            os._exit(int((layer(x, data.edge_index).numpy() != expected).any()))

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(60)
    assert worker.exitcode == 0


def test_a_vanishing_gradient_ends_as_zero_and_not_as_a_denormal():
    class Fading(TreeConv):
        def update(self, inputs, x):
            return x + 0.75 * inputs  # Rounding would keep the smallest denormal for ever.

    x = torch.randn(400, 1, requires_grad=True)
    Fading(1, 1)(x, chain(400).edge_index)[-1].sum().backward()
    assert not x.grad[0].any()
    assert x.grad[x.grad != 0].min() >= torch.finfo().tiny


def test_saved_memory_is_reused_only_once_its_graph_is_gone(monkeypatch):
    monkeypatch.setattr(workspace, "_REUSED", range(1, 1 << 30))
    layer, edges, x = ChildSumTreeLSTM(4, 4), chain(9).edge_index, torch.randn(2, 9, 4)

    def gradient(h):
        return torch.autograd.grad(h.sum(), layer.U_f)

    workspace.release()
    one_by_one = [gradient(layer(x[0], edges))]
    first = workspace._kept.saved
    one_by_one.append(gradient(layer(x[1], edges)))
    assert workspace._kept.saved is first
    both = [layer(rows, edges) for rows in x]
    torch.testing.assert_close(list(map(gradient, both)), one_by_one)
    workspace.release()


def test_inference_allocates_little_more_than_its_states():
    layer, x, edges = ChildSumTreeLSTM(8, 64), torch.randn(5000, 8), chain(5000).edge_index

    def allocated():
        with torch.profiler.profile(profile_memory=True) as profile:
            layer(x, edges)
        return sum(max(0, event.self_cpu_memory_usage) for event in profile.events()) / (5000 * 256)

    with torch.no_grad():
        assert allocated() < 4.5  # h and c, for each node and for each edge.
    assert allocated() > 9


def test_a_new_process_compiles_nothing():
    exec(STEP, {})
    log = python(STEP, NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in log
    assert "data saved" not in log


def test_without_numba_the_torch_sweep_serves():
    assert python("import sys; sys.modules['numba'] = None" + STEP) == "torch torch\n"
