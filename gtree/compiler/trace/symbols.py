"""What a cell is given in place of tensors, row counts and its level while it is traced."""

import sys
import threading
from inspect import unwrap
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch_geometric.nn.aggr import Aggregation
from torch_geometric.utils import scatter
from torch_geometric.utils.num_nodes import maybe_num_nodes

from gtree.compiler.program.language import Rows, Unsupported

AS_A_NUMBER = "uses the number of a level's rows as a number"

NODES = 1_048_583
"""The number of nodes that PyG finds by ``int(index.max()) + 1``, which must be a real integer."""

_COUNTERS = {unwrap(f).__code__ for f in (maybe_num_nodes, scatter, Aggregation.__call__)}
"""The functions of PyG that count nodes in that way."""


class _Current(threading.local):
    trace: Any = None


current = _Current()


def refuse(reason: str) -> NoReturn:
    if current.trace is None:
        raise RuntimeError("This stand-in was only valid while gtree traced the cell.")
    current.trace.refuse(Unsupported(reason))
    raise AssertionError


class _Opaque:
    """An integer of which only one thing may be asked: whether it is zero."""

    reason = ""
    __class__: Any = property(lambda _: int)  # For ``isinstance(level, int)``.

    def is_zero(self) -> bool:
        raise NotImplementedError

    def _compare(self, other: Any, with_zero: Any, with_one: Any) -> bool:
        """Each answer is a pair: if this is zero, and if it is not. ``None`` means it depends."""
        answers = {0: with_zero, 1: with_one}.get(other) if type(other) is int else None
        if answers is None:
            refuse(self.reason)
        return answers[not self.is_zero()]

    def __bool__(self) -> bool:
        return not self.is_zero()

    def __eq__(self, other: object) -> bool:
        return self._compare(other, (True, False), None)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __gt__(self, other: Any) -> bool:
        return self._compare(other, (False, True), None)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return self._compare(other, (True, True), (False, True))

    def __lt__(self, other: Any) -> bool:
        return not self >= other


def _refuse(self: _Opaque, *_: Any) -> NoReturn:
    refuse(self.reason)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or"):
    setattr(_Opaque, f"__{_name}__", _refuse)
    setattr(_Opaque, f"__r{_name}__", _refuse)
for _name in ("index", "int", "float", "neg", "abs", "hash", "repr", "format", "round"):
    setattr(_Opaque, f"__{_name}__", _refuse)


class Level(_Opaque):
    """The level of inner nodes. At the leaves it is a plain 0."""

    reason = "uses 'level' as a number, and not only to tell leaves from other nodes"

    def is_zero(self) -> bool:
        current.trace.tells_leaves = True
        return False


class Count(_Opaque, torch.SymInt):
    """A multiple of the number of nodes or edges. torch takes a ``SymInt`` wherever a size goes."""

    reason = AS_A_NUMBER

    def __init__(self, rows: Rows, times: int = 1) -> None:
        self.key = "count", rows, times

    def is_zero(self) -> bool:
        current.trace.tells_leaves |= self.key[1] == Rows.EDGE
        return False

    def __eq__(self, other: object) -> bool:
        return (isinstance(other, Count) and other.key == self.key) or super().__eq__(other)

    def __mul__(self, other: Any) -> "Count":
        if type(other) is not int or other < 1:
            refuse(self.reason)
        return Count(self.key[1], self.key[2] * other)

    __rmul__ = __mul__
    __hash__ = _refuse


class Symbol(Tensor):
    """A tensor of which the shape is known, with a :class:`Count` for its rows, but no values."""

    key: tuple[str, int]
    sizes: Any
    kind: torch.dtype

    __torch_function__: Any = torch.nn.Parameter.__torch_function__  # None: the trace sees it all.

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **__: Any) -> NoReturn:
        refuse("calls code that is not Python, such as a TorchScript function")

    shape = property(lambda self: self.sizes)
    ndim = property(lambda self: len(self.sizes))
    dtype = property(lambda self: self.kind)
    layout, is_sparse, is_nested = torch.strided, False, False
    device = property(lambda _: current.trace.device)
    is_cpu = property(lambda self: self.device.type == "cpu")
    is_cuda = property(lambda self: self.device.type == "cuda")
    data = property(lambda self: self.detach())

    @property
    def requires_grad(self) -> bool:  # type: ignore[override]
        """That differs from level to level. PyG's ``scatter`` only asks to choose a kernel."""
        if sys._getframe(1).f_code not in _COUNTERS:
            refuse("asks whether a tensor needs a gradient")
        return False

    def size(self, dim: int | None = None) -> Any:
        return self.sizes if dim is None else self.sizes[dim]

    def dim(self) -> int:
        return len(self.sizes)

    def is_floating_point(self) -> bool:
        return self.kind.is_floating_point

    def numel(self) -> Any:
        total = 1
        for size in self.sizes:
            total = total * size
        return total

    def max(self, *args: Any, **kwargs: Any) -> Any:
        """PyG counts parents by ``index.max()``. Above the leaves, every node is one."""
        if args or kwargs or sys._getframe(1).f_code not in _COUNTERS:
            return torch.max(self, *args, **kwargs)
        current.trace.require_index(self)
        return NODES - 1

    def __len__(self) -> int:
        size = self.sizes[0]
        if type(size) is Count:
            current.trace.calls_len = sys._getframe(1).f_globals
            refuse(AS_A_NUMBER)
        return size


def length(sized: Any) -> Any:
    """``len``, but free to give a :class:`Count`. Python's own must give a real integer."""
    return sized.sizes[0] if type(sized) is Symbol else len(sized)
