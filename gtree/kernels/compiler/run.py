"""Runs a captured cell as one autograd node."""

from importlib import import_module
from typing import Any

from torch import Tensor

from gtree.kernels.compiler.in_torch import TorchEngine
from gtree.kernels.compiler.job import Job
from gtree.kernels.sweep import sweep


def run(job: Job, backend: str) -> tuple[Tensor, ...]:
    """Return each state as ``[nodes, columns]``. ``backend`` is ``"numba"`` or ``"torch"``."""
    sources, in_torch = job.start(), TorchEngine(job)
    engine: Any = in_torch
    if backend == "numba":
        engine = import_module("gtree.kernels.cpu.engines").Interpreted(job)
    return sweep(engine, job.like, sources, in_torch.replay)
