"""Sees which code a cell runs, by Python's profiling hook. The hook sees only its own thread."""

import dis
import os
import random
import sys
from collections.abc import Callable
from functools import cache, wraps
from types import CodeType, FrameType, ModuleType
from typing import Any

import torch
import torch_geometric

import gtree.compiler
from gtree.compiler.trace.symbols import refuse

DRAWS = "draws numbers from Python's 'random'"


def _folder(module: Any) -> str:
    return os.path.dirname(module.__file__) + os.sep


COMPILER = _folder(gtree.compiler)
_LAYERS = (_folder(torch.nn), _folder(torch_geometric), _folder(gtree))
_OPERATORS = tuple(f.__code__.co_filename for f in (torch.Tensor.split, torch.einsum))
_STORES = "STORE_ATTR", "STORE_SUBSCR", "DELETE_ATTR", "DELETE_SUBSCR"


@cache
def origin(file: str) -> str:
    """Whose code a file holds.

    ``"layers"`` is that of torch, PyG and gtree which reads only its module and its arguments.
    ``"library"`` is the rest of torch, and Python's own. All else is the ``"user"``'s.
    """
    if file.startswith(_LAYERS) or file in _OPERATORS:
        return "layers"
    is_python = file.startswith((_folder(os), "<frozen")) and "-packages" not in file
    return "library" if is_python or file.startswith(_folder(torch)) else "user"


class Observer:
    """Entered around a trace. It stops a cell that is about to draw from ``random``.

    Attributes:
        has_seen: False until it has watched a trace. It cannot while a profiler is at work.
        codes: Each function that ran, with its globals. Those that the compiler runs for itself,
            such as the generated ``__init__`` of its data classes, are left out.
        called: The functions in C that the user's code called, and those of a ``"library"``. For a
            method, the class of its object.
    """

    def __init__(self) -> None:
        self.has_seen = False
        self.codes: dict[CodeType, dict[str, Any]] = {}
        self.called: set[Any] = set()

    def __enter__(self) -> None:
        self.has_seen = sys.getprofile() is None
        if self.has_seen:
            sys.setprofile(self)

    def __exit__(self, *_: object) -> None:
        if self.has_seen:
            sys.setprofile(None)

    def __call__(self, frame: FrameType, event: str, function: Any) -> None:
        code = frame.f_code
        if event == "c_call":
            if isinstance(function.__self__, random.Random) and function.__name__ != "getstate":
                refuse(DRAWS)
            if origin(code.co_filename) == "user" and code in self.codes:
                is_free = isinstance(function.__self__, ModuleType | type | None)
                self.called.add(function if is_free else type(function.__self__))
        elif event == "call" and frame.f_back:
            caller = frame.f_back.f_code.co_filename
            if not (caller.startswith(COMPILER) and code.co_filename.startswith((COMPILER, "<"))):
                self.codes[code] = frame.f_globals
            if (origin(caller), origin(code.co_filename)) == ("user", "library"):
                self.called.add(code)

    def may_write(self) -> bool:
        """Whether the code that ran has any way to change an attribute, a list or a dictionary."""
        own = (code for code in self.codes if origin(code.co_filename) == "user")
        setters = torch.nn.Module.__setattr__, torch.nn.Module.register_buffer
        return (
            not self.has_seen
            or any(setter.__code__ in self.codes for setter in setters)
            or not self.called.isdisjoint((list, dict, setattr, delattr))
            or any(op.opname in _STORES for code in own for op in dis.get_instructions(code))
        )


def unobserved(function: Callable[..., Any]) -> Callable[..., Any]:
    """Hide the compiler's own work from an observer, which would slow it down."""

    @wraps(function)
    def run(*args: Any) -> Any:
        observer = sys.getprofile()
        if not isinstance(observer, Observer):
            return function(*args)
        sys.setprofile(None)
        try:
            return function(*args)
        finally:
            sys.setprofile(observer)

    return run
