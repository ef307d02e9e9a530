"""Tries a generated kernel on the user's own card, before ``auto`` relies on it.

A kernel can be right in Triton's interpreter and wrong when it is compiled, and for wide states
cuBLAS is faster. So the first call of each kind runs both the kernel and the torch executor.
"""

import threading
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from gtree.compiler.executors.job import Job
from gtree.compiler.executors.run import engines, kernel_engine
from gtree.compiler.executors.torch.engine import torch_engine
from gtree.compiler.program.program import Program

_TOLERANCE = {"ieee": 1e-3, "tf32": 2e-2, "float16": 2e-2, "bfloat16": 1e-1}
"""By the precision of products: the error that rounding may cause, as a share of a norm."""
_MOST_LINES = 6000
"""A Tree-LSTM's two kernels have about 800 lines, and compile in a quarter of a minute."""
_ROUNDS = 3
_LOCK = threading.Lock()  # Two trials at once would spoil each other's times.


class Verdict(NamedTuple):
    backend: str
    finding: str


_verdicts: "WeakKeyDictionary[Program, dict[Any, Verdict]]" = WeakKeyDictionary()


def verdict(job: Job, sources: Any, products: torch.dtype | None) -> Verdict:
    """Whether ``"triton"`` or ``"torch"`` runs this job. Gradients and random state stay."""
    schedule, found = job.schedule, _verdicts.setdefault(job.program, {})
    precision = engines("triton").precision_of(products or job.like.dtype)
    kind = job.like.device, job.like.dtype, precision, job.needs
    is_timed = not torch.are_deterministic_algorithms_enabled()
    size = *kind, is_timed, _roughly(schedule.num_nodes), _roughly(schedule.num_levels)
    if kind not in found and size not in found:
        with _LOCK:
            try:
                if kind not in found and size not in found:
                    found[size] = _trial(job, sources, products, _TOLERANCE[precision], is_timed)
            except _Faulty as fault:  # It is not tried again at another size.
                found[kind] = Verdict("torch", f"the generated kernel {fault}")
                warnings.warn(
                    f"gtree's GPU kernel for a tree layer {fault}. The layer runs in torch "
                    "operations instead, which gives the right results.",
                    RuntimeWarning,
                    stacklevel=1,
                )
    return found.get(kind) or found[size]


class _Faulty(Exception):
    """The text completes "The kernel ..."."""


def _roughly(count: int) -> int:
    """Counts within a factor of four are mostly alike. 1 stands alone: one level has no edges."""
    return count.bit_length() // 2


@torch.no_grad()
def _trial(
    job: Job, sources: Any, products: torch.dtype | None, tolerance: float, is_timed: bool
) -> Verdict:
    like, draw = job.like, torch.Generator().manual_seed(0)
    upstream = tuple(
        torch.randn(job.schedule.num_nodes, size, generator=draw, device="cpu").to(like)
        for size in job.program.sizes
    )

    def call(engine: Any) -> list[Tensor | None]:
        states, saved = engine.forward(like, sources, any(job.needs))
        grads = engine.backward(like, sources, saved, upstream, job.needs) if any(job.needs) else ()
        return [*states, *grads]

    def in_torch() -> list[Tensor | None]:
        return call(torch_engine(job))

    def in_triton() -> list[Tensor | None]:
        return call(kernel_engine(job, "triton", products))

    expected = in_torch()
    try:
        if kernel_engine(job, "triton", products).lines() > _MOST_LINES:
            return Verdict("torch", "the generated kernel would take too long to compile")
        error = _largest_error(in_triton(), expected)
    except torch.OutOfMemoryError:
        return Verdict("torch", "the card has too little memory to try the generated kernel")
    except Exception as failure:  # Triton's compiler and its launcher raise all kinds.
        cause = str(failure).strip().rpartition("\n")[2]
        raise _Faulty(f"failed ({type(failure).__name__}: {cause})") from None
    if not error <= tolerance:
        raise _Faulty(f"disagreed with the torch executor, by {error:.1%}")
    if not is_timed:
        return Verdict("triton", "the generated kernel agreed with the torch executor")
    del expected
    ours, theirs = (_seconds(one, like.device) for one in (in_triton, in_torch))
    times = f"took {1000 * ours:.2f} ms, and the torch executor {1000 * theirs:.2f} ms"
    return Verdict(
        "triton" if ours < theirs else "torch", f"the generated kernel agreed and {times}"
    )


def _largest_error(got: list[Tensor | None], expected: list[Tensor | None]) -> float:
    """Relative to each tensor's norm. Infinities and NaN must be in the same places in both."""
    errors, norms = [], []
    for ours, theirs in zip(got, expected, strict=True):
        if theirs is not None:
            theirs = theirs.double()
            ours = torch.zeros_like(theirs) if ours is None else ours.double()
            is_alike = (ours == theirs) | (ours.isnan() & theirs.isnan())
            difference = (ours - theirs).masked_fill(is_alike, 0).nan_to_num(torch.inf, torch.inf)
            errors.append(difference.norm())
            norms.append(theirs.nan_to_num(0, 0, 0).norm())
    # A gradient that is zero on paper, like that of a bias under a softmax, is all noise.
    scales = torch.stack(norms) + torch.stack(norms).max() / 100 + 1e-30
    return float((torch.stack(errors) / scales).max())


def _seconds(call: Callable[[], Any], device: torch.device) -> float:
    times = []
    for _ in range(_ROUNDS):
        torch.cuda.synchronize(device)
        started = time.perf_counter()
        call()
        torch.cuda.synchronize(device)
        times.append(time.perf_counter() - started)
    return min(times)
