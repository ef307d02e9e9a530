"""Memory that a kernel needs only while it runs.

Fresh memory costs a page fault for every 4 kB, which for a sentence is more than the arithmetic.
So each Python thread keeps one block from call to call.
"""

import threading

import torch
from torch import Tensor

MOST_KEPT = 16 << 20
"""In bytes. A call that needs more gets its own, and has enough work to pay for it."""


class _Kept(threading.local):
    block: Tensor | None = None


_kept = _Kept()


def borrow(size: int) -> Tensor:
    """At least so many bytes, until this thread's next call."""
    if _kept.block is not None and _kept.block.numel() >= size:
        return _kept.block
    release()
    block = torch.empty(size, dtype=torch.uint8, device="cpu")
    _kept.block = block if size < MOST_KEPT else None
    return block


def release() -> None:
    _kept.block = None
