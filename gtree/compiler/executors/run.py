"""Runs a captured cell as one autograd node."""

from importlib import import_module
from typing import Any

from torch import Tensor

from gtree.compiler.executors.job import Job
from gtree.compiler.executors.sweep import sweep
from gtree.compiler.executors.torch.engine import TorchEngine


def run(job: Job, backend: str) -> tuple[Tensor, ...]:
    """Return each state as ``[nodes, columns]``. ``backend`` is ``"numba"`` or ``"torch"``."""
    sources, in_torch = job.start(), TorchEngine(job)
    engine: Any = in_torch
    if backend == "numba":
        engine = import_module("gtree.compiler.executors.cpu.engines").Interpreted(job)
    return sweep(engine, job.like, sources, in_torch.replay)
