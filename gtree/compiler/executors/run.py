"""Chooses the engine of a job, and runs it as one autograd node."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from gtree.compiler.executors.job import Job
from gtree.compiler.executors.sweep import sweep
from gtree.compiler.executors.torch.engine import torch_engine
from gtree.graph.jit import give_up, has_numba, warn_of_failure

_TYPES = {
    "numba": (torch.float32, torch.float64),
    "triton": (torch.float32, torch.bfloat16, torch.float16),
    "torch": (torch.float32, torch.float64, torch.bfloat16, torch.float16),
}
_ENGINES = {"numba": "cpu.engines", "triton": "triton.engine"}


def run(
    job: Job, sources: Any, backend: str, products: torch.dtype | None = None
) -> tuple[Tensor, ...]:
    """Return each state as ``[nodes, columns]``.

    ``sources`` is what ``job.start()`` returned. ``products`` is autocast's type, if that is on.
    """
    in_torch = torch_engine(job)
    engine = in_torch if backend == "torch" else kernel_engine(job, backend, products)
    return sweep(engine, job.like, sources, in_torch.replay)


def kernel_engine(job: Job, backend: str, products: torch.dtype | None) -> Any:
    if backend == "numba":
        return engines(backend).Interpreted(job)
    return engines(backend).TritonEngine(job, products or job.like.dtype)


def obstacle(backend: str, dtype: torch.dtype, device: torch.device) -> str | None:
    """Why a fused backend cannot compute in this type on this device, as a noun phrase."""
    if dtype not in _TYPES[backend] or (backend == "numba" and device.type != "cpu"):
        return f"{dtype} on {device}"
    if backend == "triton":
        return (
            engines(backend).obstacle(device) if _has_triton() else "an environment without Triton"
        )
    if backend == "numba" and not (has_numba() and _loads(dtype)):
        warn_of_failure()
        return "an environment without numba"
    return None


@cache
def engines(backend: str) -> ModuleType:
    """Neither numba nor Triton is imported before it is needed."""
    return import_module(f"gtree.compiler.executors.{_ENGINES[backend]}")


@cache
def _has_triton() -> bool:
    return find_spec("triton") is not None


@cache
def _loads(dtype: torch.dtype) -> bool:
    try:
        engines("numba").load(dtype)
    except Exception as error:  # LLVM, the cache folder or numba's own version may be the cause.
        give_up(error)
    return has_numba()
