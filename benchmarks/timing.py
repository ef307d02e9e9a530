"""Clocks and memory gauges for the benchmarks."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from statistics import median

import torch

from gtree.compiler.executors.cpu import workspace


def hardware(device: str) -> str:
    if device == "cpu":
        return f"{torch.get_num_threads()} CPU threads"
    return torch.cuda.get_device_name(device)


def milliseconds(
    steps: Mapping[str, Sequence[Callable[[], object]]], rounds: int
) -> dict[str, float]:
    """The time of a step for each name: the median over rounds in which all take turns."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(rounds):
        for name, own in steps.items():
            started = time.perf_counter()
            for step in own:
                step()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            times[name].append(1000 * (time.perf_counter() - started) / len(own))
    return {name: median(values) for name, values in times.items()}


def peak_megabytes(step: Callable[[], object]) -> float:
    """The most that torch's allocator holds at once during a step, beyond its inputs."""
    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    workspace.release()  # So that what the kernel keeps between calls is counted.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Silences the profiler.
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    return max(accumulate(e.nbytes() for e in sorted(events, key=lambda e: e.start_ns()))) / 1e6
