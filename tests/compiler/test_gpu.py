"""What is particular to the Triton sweeps."""

import os
import subprocess
import sys
import warnings
from contextlib import contextmanager
from importlib.util import find_spec

import pytest
import torch

from gtree import Schedule, nn
from tests.graphs import chain, full_binary

LAYERS = {
    "child-sum": lambda backend: nn.ChildSumTreeLSTM(5, 19, backend=backend),
    "n-ary": lambda backend: nn.NaryTreeLSTM(5, 19, leaves_only=True, backend=backend),
    "both-ways": lambda backend: nn.Bidirectional(nn.NaryTreeLSTM(5, 19, backend=backend)),
    "trnn": lambda backend: nn.TRNN(5, 19, backend=backend),
}


@contextmanager
def counted_waits():
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as waits:
            warnings.simplefilter("always")
            yield waits
    finally:
        torch.cuda.set_sync_debug_mode("default")


def step(layer, data, **options):
    x = torch.randn(data.num_nodes, 5, device="cuda", requires_grad=True)
    layer(x, data.edge_index, data.edge_rank, **options).sum().backward()


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "backend"),
    [(name, "triton") for name in LAYERS] + [("child-sum", "torch"), ("n-ary", "torch")],
)
def test_one_wait_for_a_batch_and_none_with_a_schedule_from_the_host(name, backend):
    layer, data = LAYERS[name](backend).cuda(), full_binary(4)
    schedule = Schedule(data.edge_index, data.num_nodes, data.edge_rank)
    step(layer, data.cuda())
    with counted_waits() as waits:
        step(layer, data)
    assert len(waits) == 1
    with counted_waits() as waits:
        step(layer, data, schedule=schedule)
    assert not waits


@pytest.mark.gpu
def test_launches_do_not_grow_with_depth():
    layer, counts = LAYERS["child-sum"]("triton").cuda(), []
    for size in (3, 3, 300):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            step(layer, chain(size).cuda())
            torch.cuda.synchronize()
        counts.append(
            [event.name for event in profile.events() if event.device_type.name == "CUDA"]
        )
    assert counts[1].count("walk") == counts[2].count("walk") == 2
    assert len(counts[2]) < 40


@pytest.mark.skipif(not find_spec("triton"), reason="no Triton")
def test_the_kernels_compile_for_sm_90(repository, tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.compiler.compile_for_sm_90"]
    result = subprocess.run(
        command, cwd=repository, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == ["sm_90a"] * 12
