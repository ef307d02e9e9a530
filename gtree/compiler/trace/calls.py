"""Describes a torch call by what decides its lowering, in a form that can be hashed."""

import re
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction

from gtree.compiler.program.language import Rows, Unsupported
from gtree.compiler.trace.dtypes import LARGEST_INTEGER, TOO_LARGE
from gtree.compiler.trace.recipe import Recipe
from gtree.compiler.trace.symbols import NODES, Count, Symbol

OWN_GRADIENT = "uses no_grad, autocast or an autograd.Function of its own"

_PLAIN = {str, type(None), type(...), torch.dtype, torch.layout, torch.memory_format}


_PICKING = {Tensor.__getitem__, Tensor.__setitem__, Tensor.index_select, torch.index_select}


class _Places(NamedTuple):
    key: Any


class Function(NamedTuple):
    """What a torch function's name says about it."""

    name: str
    is_arithmetic: bool
    is_random: bool
    writes: bool


@cache
def _by_name(name: str) -> Function:
    patterns = (
        r"^(__)?r?(add|sub|mul|div|truediv|lerp)_*$",
        r"rand|dropout|bernoulli|^normal$|nomial|poisson|gumbel|rrelu|_gamma|dirichlet",
        r"[^_]_$|^__(set|setitem|i(add|sub|mul|div|pow|and|or))__$",
    )
    return Function(name, *(bool(re.search(pattern, name)) for pattern in patterns))


def about(function: Any) -> Function:
    return _by_name(function.__name__)


def has_rows(args: Any) -> bool:
    for arg in args:
        kind = type(arg)
        if kind is Symbol or kind is Count or (kind is int and arg == NODES):
            return True
        if isinstance(arg, tuple | list) and has_rows(arg):
            return True
    return False


def check_gradient(tensor: Tensor) -> None:
    """Refuse a tensor whose backward pass is the user's own. It would run once for all levels."""
    if isinstance(tensor.grad_fn, BackwardCFunction):
        raise Unsupported(OWN_GRADIENT)


def slices_rows(symbol: Symbol, index: Any) -> bool:
    """Whether ``symbol[index]`` sets a bound on the rows, which a small sample might not reach."""
    parts = [part for part in (index if type(index) is tuple else (index,)) if part is not None]
    cut = next((i for i, part in enumerate(parts) if part is ...), len(parts))
    pairs = (
        *zip(symbol.sizes, parts[:cut], strict=False),
        *zip(symbol.sizes[::-1], parts[:cut:-1], strict=False),
    )
    return any(
        type(size) is Count and type(part) is slice and not (part.start is part.stop is part.step)
        for size, part in pairs
    )


class Given:
    """What one call of a layer hands to its program: tensors with values, and Python floats.

    Attributes:
        recipe: Where to note the calls on weights alone, if they may be run again without a trace.
        is_reusable: False once the trace has read a tensor's values. The next must do so again.
    """

    def __init__(self, dtype: torch.dtype, device: torch.device) -> None:
        self.dtype, self.device = dtype, device
        self.recipe: Recipe | None = None
        self.clear()

    def clear(self) -> None:
        self.tensors: list[Tensor] = []
        self.numbers: list[float] = []
        self.is_reusable = True
        self._slots: dict[int, int] = {}
        self._codes: dict[int, tuple[Tensor, Any]] = {}

    def slot(self, tensor: Tensor) -> int:
        slot = self._slots.get(id(tensor))
        if slot is None:
            if type(tensor) not in (Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
                raise Unsupported(f"reads a {type(tensor).__name__} that is no plain dense tensor")
            if tensor.device != self.device and (tensor.dim() or not tensor.is_cpu):
                raise Unsupported(f"reads a tensor on {tensor.device}, but x is on {self.device}")
            slot = self._slots[id(tensor)] = len(self.tensors)
            self.tensors.append(tensor)
        return slot

    def compute(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call a torch function on tensors that have no rows."""
        if self.recipe is None:
            return function(*args, **kwargs)
        return self.recipe.run(function, *args, **kwargs)

    def is_shared(self, tensor: Tensor) -> bool:
        """Whether the cell has read this tensor as a whole, and not by rows."""
        return id(tensor) in self._codes

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """A float in arithmetic becomes an input, so that one that changes compiles nothing."""
        if function in _PICKING and type(args[0]) is Symbol:
            cut = 2 if function is Tensor.__setitem__ else None
            picked = map(self._places, args[:cut])
            args = (*picked, *args[2:]) if cut else tuple(picked)
            kwargs = {key: self._places(value) for key, value in kwargs.items()}
        codes = [arg.key if type(arg) is Symbol else self._encode(arg) for arg in args]
        if float in map(type, args) and about(function).is_arithmetic:
            is_real = any(type(arg) is Symbol and arg.kind == self.dtype for arg in args)
            for place, arg in enumerate(args):
                if is_real and type(arg) is float:
                    codes[place] = "number", len(self.numbers)
                    self.numbers.append(arg)
        named = tuple((key, self._encode(value)) for key, value in kwargs.items()) if kwargs else ()
        return function, (tuple, *codes), named

    def _places(self, arg: Any) -> Any:
        """A tensor that picks columns is described by its values, which shape the program."""
        if type(arg) is tuple:
            return tuple(map(self._places, arg))
        if type(arg) is Symbol or not isinstance(arg, Tensor):
            return arg
        self.is_reusable = False
        return _Places(("places", tuple(arg.flatten().tolist()), tuple(arg.shape), arg.dtype))

    def _encode(self, arg: Any) -> Any:
        kind = type(arg)
        if kind is Symbol or kind is Count or kind is _Places:
            return arg.key
        if kind is int:
            return Count(Rows.NODE).key if arg == NODES else arg
        if kind in _PLAIN:
            return arg
        if isinstance(arg, Tensor):
            return self._tensor(arg)
        if isinstance(arg, tuple | list):
            return list if kind is list else tuple, *map(self._encode, arg)
        if kind is slice:
            return slice, *map(self._encode, (arg.start, arg.stop, arg.step))
        if isinstance(arg, bool | float):  # To a dictionary, 1, 1.0 and True are one key.
            return "plain", arg, repr(arg)
        if kind is torch.device and arg == self.device:
            return arg
        if hasattr(kind, "__index__"):
            return self._encode(arg.__index__())
        raise Unsupported(f"passes a {kind.__name__} to a torch function")

    def _tensor(self, tensor: Tensor) -> Any:
        if id(tensor) not in self._codes:
            transposed = tensor.dim() == 2 and tensor.stride(0) == 1 < tensor.stride(1)
            stored = self.compute(Tensor.t, tensor) if transposed else tensor
            check_gradient(tensor)
            is_wide_integer = tensor.dtype in (torch.int64, torch.int32) and tensor.numel() > 0
            if is_wide_integer and tensor.double().abs().max() > LARGEST_INTEGER:
                raise Unsupported(TOO_LARGE)
            self.is_reusable &= not is_wide_integer
            code = "shared", self.slot(stored), tuple(stored.shape), tensor.dtype, transposed
            self._codes[id(tensor)] = tensor, code
        return self._codes[id(tensor)][1]
