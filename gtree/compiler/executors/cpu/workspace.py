"""Memory for a kernel: that of its results, and what it needs only while it runs.

Fresh memory costs a page fault for every 4 kB, which for a sentence is more than the arithmetic.
So each Python thread keeps one block from call to call, and large tensors ask for huge pages.
"""

import ctypes
import mmap
import threading

import torch
from torch import Tensor

MOST_KEPT = 16 << 20
"""In bytes. A call that needs more gets its own, and has enough work to pay for it."""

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


_kept = _Kept()


def borrow(size: int) -> Tensor:
    """At least so many bytes, until this thread's next call."""
    if _kept.block is not None and _kept.block.numel() >= size:
        return _kept.block
    release()
    block = in_huge_pages(torch.empty(size, dtype=torch.uint8, device="cpu"))
    _kept.block = block if size < MOST_KEPT else None
    return block


def release() -> None:
    _kept.block = None
