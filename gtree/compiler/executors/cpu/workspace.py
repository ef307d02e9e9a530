"""Memory for a kernel: that of its results, and what it needs only while it runs.

Fresh memory costs a page fault for every 4 kB, which for a sentence is more than the arithmetic.
So each Python thread keeps one block from call to call, and large tensors ask for huge pages.
"""

import ctypes
import mmap
import threading

import torch
from torch import Tensor

from gtree.compiler.private_torch import owners_of_memory

MOST_KEPT = 64 << 20
"""In bytes. A call that needs more gets its own, and has enough work to pay for it."""

_REUSED = range(32 << 20, 256 << 20)
"""Saved values of so many bytes leave their memory to the next step. ``malloc`` reuses fewer."""
_HUGE_PAGE = 2 << 20
_advise = ctypes.CDLL(None).madvise if hasattr(mmap, "MADV_HUGEPAGE") else None


def in_huge_pages(tensor: Tensor) -> Tensor:
    """Return an empty tensor, which is about to be written in full."""
    if tensor.nbytes >= 2 * _HUGE_PAGE and _advise:
        start = -(-tensor.data_ptr() // _HUGE_PAGE) * _HUGE_PAGE
        length = (tensor.data_ptr() + tensor.nbytes - start) // _HUGE_PAGE * _HUGE_PAGE
        _advise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_HUGEPAGE)
    return tensor


class _Kept(threading.local):
    block: Tensor | None = None
    saved: Tensor | None = None
    idle_owners = 0


_kept = _Kept()


def borrow(size: int) -> Tensor:
    """At least so many bytes, until this thread's next call."""
    if _kept.block is not None and _kept.block.numel() >= size:
        return _kept.block
    _kept.block = None
    block = in_huge_pages(torch.empty(size, dtype=torch.uint8, device="cpu"))
    _kept.block = block if size < MOST_KEPT else None
    return block


def for_saving(like: Tensor, size: int) -> Tensor:
    """A tensor for what a backward pass needs. It is the last one again if nothing holds that."""
    if size * like.itemsize not in _REUSED:
        return in_huge_pages(like.new_empty(size))
    last = _kept.saved
    is_idle = last is not None and owners_of_memory(last) == _kept.idle_owners
    if last is None or not is_idle or last.dtype != like.dtype or len(last) < size:
        _kept.saved = last = None
        _kept.saved = last = in_huge_pages(like.new_empty(size))
        _kept.idle_owners = owners_of_memory(last)
    return last[:size]


def release() -> None:
    """Give back all that this thread keeps between calls."""
    _kept.block = _kept.saved = None
