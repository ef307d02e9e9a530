"""Which way a call of a tree layer goes, and how to find out without running it."""

import threading
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy


class Path(NamedTuple):
    """What :meth:`TreeConv.which_path` returns. Print it for a sentence.

    Attributes:
        backend: ``"numba"``, ``"torch"`` or ``"triton"`` for a fused call, or ``"propagate"``.
        reason: Why it takes no faster path, if there is one.
        operation, file, line: What in the cell could not be fused, and where it is.
    """

    backend: str
    reason: str | None = None
    operation: str | None = None
    file: str | None = None
    line: int | None = None

    @property
    def fused(self) -> bool:
        return self.backend != "propagate"

    @property
    def cause(self) -> str:
        """The reason, with its place."""
        place = [f"in '{self.operation}'"] * bool(self.operation)
        place += [f"at {self.file}:{self.line}"] * bool(self.file)
        return f"{self.reason} ({' '.join(place)})" if place else str(self.reason)

    def __str__(self) -> str:
        how = f"Fused, by '{self.backend}'" if self.fused else "Level by level, by 'propagate'"
        return f"{how}: {self.cause}." if self.reason else f"{how}."


class _Found(BaseException):  # No handler in a user's forward may catch it.
    pass


class _Asked(threading.local):
    layer: Any = None
    reason: str | None = None


_asked = _Asked()


def is_asked(layer: torch.nn.Module) -> bool:
    return _asked.layer is layer


def note(layer: torch.nn.Module, path: Path) -> None:
    """A call has chosen this path, though the compiler may still refuse a fused one."""
    if _asked.layer is layer:
        _asked.reason = path.reason
        if not path.fused:
            raise _Found(path)


def report(layer: torch.nn.Module, path: Path) -> None:
    """A call is about to take this path. If that was all that was asked, end it here."""
    if _asked.layer is layer:
        raise _Found(path._replace(reason=path.reason or _asked.reason))


def find_path(layer: torch.nn.Module, args: Any, kwargs: dict[str, Any]) -> Path:
    """Start a call, and put back the random state and the buffers that ``prepare`` may change."""
    cards = {t.device for t in (*args, *kwargs.values()) if isinstance(t, Tensor) and t.is_cuda}
    buffers = [(buffer, buffer.clone()) for buffer in layer.buffers() if not is_lazy(buffer)]
    outer, _asked.layer = _asked.layer, layer
    try:
        with torch.random.fork_rng(cards):
            layer.forward(*args, **kwargs)
    except _Found as found:
        return found.args[0]
    finally:
        _asked.layer = outer
        for buffer, before in buffers:
            buffer.data.copy_(before)
    raise RuntimeError(f"{type(layer).__name__}.forward did not call TreeConv.forward.")
