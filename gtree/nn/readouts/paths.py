"""Reports which backend a call of a tree layer takes, without finishing the call."""

import threading
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy


class Path(NamedTuple):
    """How a call of a tree layer runs: the result of :meth:`TreeConv.which_path`.

    ``print(path)`` says it in one sentence.

    Attributes:
        backend: ``"numba"``, ``"torch"`` or ``"triton"`` if all levels run as one fused operation,
            or ``"propagate"`` if they run one by one in Python.
        reason: Why a faster backend is not used, or ``None``.
        operation: The operation in ``message`` or ``update`` that could not be fused, or ``None``.
        file: The source file of that operation.
        line: The line of that operation.
    """

    backend: str
    reason: str | None = None
    operation: str | None = None
    file: str | None = None
    line: int | None = None

    @property
    def fused(self) -> bool:
        """Whether all levels run as one fused operation."""
        return self.backend != "propagate"

    @property
    def cause(self) -> str:
        """The reason, followed by the operation, file and line where they are known."""
        place = []
        if self.operation:
            place.append(f"in '{self.operation}'")
        if self.file:
            place.append(f"at {self.file}:{self.line}")
        return f"{self.reason} ({' '.join(place)})" if place else str(self.reason)

    def __str__(self) -> str:
        how = f"Fused, by '{self.backend}'" if self.fused else "Level by level, by 'propagate'"
        return f"{how}: {self.cause}." if self.reason else f"{how}."


class _PathKnown(BaseException):  # No handler in a user's forward may catch it.
    pass


class _Query(threading.local):
    layer: Any = None
    reason: str | None = None


_query = _Query()


def is_asked(layer: torch.nn.Module) -> bool:
    """Whether ``which_path`` is now running on this layer, in this thread."""
    return _query.layer is layer


def note(layer: torch.nn.Module, path: Path) -> None:
    """Record the path that a call has chosen. The compiler may still refuse a fused one."""
    if _query.layer is layer:
        _query.reason = path.reason
        if not path.fused:
            raise _PathKnown(path)


def report(layer: torch.nn.Module, path: Path) -> None:
    """Announce the path that a call finally takes. Under ``which_path``, this ends the call."""
    if _query.layer is layer:
        raise _PathKnown(path._replace(reason=path.reason or _query.reason))


def find_path(layer: torch.nn.Module, args: Any, kwargs: dict[str, Any]) -> Path:
    """Run a call until its path is known. The random state and the layer's buffers are restored."""
    gpus = {t.device for t in (*args, *kwargs.values()) if isinstance(t, Tensor) and t.is_cuda}
    buffers = [(buffer, buffer.clone()) for buffer in layer.buffers() if not is_lazy(buffer)]
    outer, _query.layer = _query.layer, layer
    try:
        with torch.random.fork_rng(gpus):
            layer.forward(*args, **kwargs)
    except _PathKnown as stop:
        return stop.args[0]
    finally:
        _query.layer = outer
        for buffer, before in buffers:
            buffer.data.copy_(before)
    raise RuntimeError(f"{type(layer).__name__}.forward did not call TreeConv.forward.")
