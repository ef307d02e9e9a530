"""Turns the text of a kernel into a function of Triton's. This module does not need torch."""

import hashlib
import linecache
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import triton
import triton.language as tl
from triton.backends.nvidia.compiler import CUDAOptions
from triton.language.extra import libdevice

IS_INTERPRETED = not isinstance(tl.sum, triton.JITFunction)
"""Whether ``TRITON_INTERPRET=1`` was set when Triton was imported."""

OPTIONS = {"num_warps": 8, "num_stages": 1, "sanitize_overflow": False, "enable_fp_fusion": False}
"""With fused multiply-adds, a value that is computed twice might not equal itself."""
if hasattr(CUDAOptions, "enable_reflect_ftz"):
    OPTIONS["enable_reflect_ftz"] = False  # libdevice then keeps denormal numbers, as torch does.


@lru_cache(maxsize=256)
def as_kernel(text: str) -> Any:
    """``text`` defines one function. It holds only numbers and the renderer's own names."""
    file = f"<gtree kernel {hashlib.sha256(text.encode()).hexdigest()[:16]}>"
    linecache.cache[file] = len(text), None, text.splitlines(True), file  # Triton reads the source.
    names: dict[str, Any] = {"__name__": __name__, "tl": tl}
    names |= _IN_NUMPY if IS_INTERPRETED else {"libdevice": libdevice, "cast": tl.cast}
    defined: dict[str, Any] = {}
    exec(compile(text, file, "exec"), names, defined)
    (function,) = defined.values()
    # One binary then serves every call, so the first call's check holds for all that follow.
    return triton.jit(function, do_not_specialize=range(function.__code__.co_argcount))


@contextmanager
def interpreting() -> Iterator[None]:
    """Half of the interpreter's time would go to checks for overflow, which it never looks at."""
    from triton.runtime.interpreter import interpreter_builder as builder

    options, builder.options = builder.options, replace(builder.options, sanitize_overflow=False)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        builder.options = options


def _interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*tensors: Any) -> Any:
        handle = tensors[0].handle.clone()
        handle.data = function(*(tensor.handle.data for tensor in tensors)).astype(np.float32)
        return tl.tensor(handle, tl.block_type(tl.float32, list(handle.data.shape)))

    return call


def _to_bfloat16(x: Any) -> Any:
    bits = np.ascontiguousarray(x).view(np.uint32)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
    return np.where(np.isnan(x), x, rounded.view(np.float32))


_IN_NUMPY = {
    "libdevice": SimpleNamespace(
        erf=_interpreted(np.vectorize(math.erf)),
        pow=_interpreted(np.power),
        **{
            name: _interpreted(getattr(np, name))
            for name in ("tanh", "exp", "expm1", "log", "log1p", "sin", "cos")
        },
    ),
    "cast": lambda x, kind: _interpreted(_to_bfloat16)(x) if kind == tl.bfloat16 else x.to(kind),
}
"""Stand-ins for what Triton's interpreter lacks: libdevice, and products in bfloat16."""
