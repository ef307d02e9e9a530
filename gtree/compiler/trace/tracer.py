"""Runs a cell's Python on symbols, and notes the torch functions that it calls.

Whatever the cell reads from Python, such as an attribute, a global or ``training``, is read afresh
by each trace. What has no rows, such as ``self.W.t()``, simply runs, under autograd.
"""

import gc
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, ClassVar, NamedTuple, NoReturn

import torch
import torch_geometric
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gtree.compiler import private_torch
from gtree.compiler.program.language import Rows, Unsupported
from gtree.compiler.trace.calls import (
    OWN_GRADIENT,
    Given,
    about,
    check_gradient,
    has_rows,
    slices_rows,
)
from gtree.compiler.trace.observer import unobserved
from gtree.compiler.trace.rewrites import REWRITES
from gtree.compiler.trace.shadow import MIXES_ROWS
from gtree.compiler.trace.steps import Samples, Step
from gtree.compiler.trace.symbols import Count, Level, Symbol, current

_HOOKING = {Tensor.register_hook, Tensor.retain_grad}
_METADATA = {Tensor.size, Tensor.dim, Tensor.numel, Tensor.__len__} | {
    getattr(Tensor, name).__get__
    for name in ("shape", "ndim", "dtype", "device", "layout", "is_cpu")
}
_LIBRARIES = tuple(
    os.path.dirname(str(file)) + os.sep
    for file in (torch.__file__, torch_geometric.__file__, __file__)
)


class Refusal(NamedTuple):
    reason: str
    """Completes "The cell ..."."""
    operation: str | None = None
    file: str | None = None
    line: int | None = None


class Trace(TorchFunctionMode):
    """One run of a cell, for the leaves or for all other nodes.

    Attributes:
        level, nodes, edges: What the cell is given for these numbers.
        step: The last call. With ``states`` it identifies all that was computed.
        states: The numbers of the symbols that the cell returned.
        refusal: Why the cell cannot be lowered, if so.
        tells_leaves: Whether the cell asked anything to which leaves have another answer.
        kept: The symbols that the cell has stored somewhere.
        calls_len: The globals of code that was refused for calling Python's ``len`` on rows.
    """

    _roots: ClassVar[dict[Any, Step]] = {}
    _remembered: ClassVar[int] = 0

    def __init__(self, given: Given, *, leaves: bool) -> None:
        self.given, self.device, self.leaves = given, given.device, leaves
        self.level: Any = 0 if leaves else Level()
        self.nodes, self.edges = Count(Rows.NODE), 0 if leaves else Count(Rows.EDGE)
        self.step = self._roots.setdefault((given.dtype, leaves), Step(None, None))
        self.states: tuple[int, ...] = ()
        self.refusal: Refusal | None = None
        self.tells_leaves = False
        self.calls_len: dict[str, Any] | None = None
        self.kept: list[Symbol] = []
        self._symbols: list[Symbol] = []
        self._samples: Samples | None = None
        self._modes = torch.is_grad_enabled(), private_torch.any_autocast()

    @staticmethod
    def forget(beyond: int = -1) -> None:
        """Drop all steps, if there are more than so many."""
        if Trace._remembered > beyond:
            Trace._roots, Trace._remembered = {}, 0

    def run(self, cell: Callable[["Trace"], Sequence[Any]]) -> "Trace":
        """``cell`` makes its inputs with :meth:`inputs`, and returns the new states."""
        outer, current.trace = current.trace, self
        try:
            with self:
                self.states = tuple(state.key[1] for state in cell(self))
        except Exception as error:  # If the cell has a mistake, propagate will raise it again.
            self.refusal = self.refusal or _failure(error)
        finally:
            current.trace, self._samples = outer, None
        # Traces share their symbols, so each lets go of them before the next one counts.
        self.kept, self._symbols = self._kept_symbols(), []
        return self

    def _kept_symbols(self) -> list[Symbol]:
        """A symbol that the cell has not stored has two owners: its step, and this trace."""
        two_owners = [(first := [object()]), first.copy()]
        usual = max(map(sys.getrefcount, two_owners[0]))
        if max(map(sys.getrefcount, self._symbols), default=0) <= usual:
            return []
        gc.collect(1)  # A closure or a caught exception may have left a cycle.
        counts = list(map(sys.getrefcount, self._symbols))
        return [s for s, count in zip(self._symbols, counts, strict=True) if count > usual]

    def inputs(self, described: Sequence[tuple[str, int, tuple[int, ...], torch.dtype]]) -> Any:
        """A symbol for each ``(access, slot, shape of a row, dtype)``."""
        return self._follow(("inputs", (tuple, ("plain", tuple(described))), ()))

    def require_index(self, symbol: Symbol) -> None:
        self._follow(("require_index", (tuple, symbol.key), ()), "max")

    def refuse(self, error: Exception, operation: str | None = None) -> NoReturn:
        """Note the reason first, in case the cell catches the exception."""
        frame = _caller()
        place = frame.f_code.co_filename, frame.f_lineno
        self.refusal = self.refusal or Refusal(_reason(error), operation, *place)
        raise Unsupported(self.refusal.reason) from None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.__name__, kwargs or {}
        if not (has_rows(args) or (kwargs and has_rows(kwargs.values()))):
            return self._run_now(func, args, kwargs)
        if func in REWRITES:
            with self:
                rewritten = REWRITES[func](*args, **kwargs)
            if rewritten is not None:
                return rewritten
        try:
            if func in _HOOKING:
                raise Unsupported("has a hook on a gradient")
            if self._modes != (torch.is_grad_enabled(), private_torch.any_autocast()):
                raise Unsupported(OWN_GRADIENT)
            if name.endswith("etitem__") and type(args[0]) is Symbol and slices_rows(*args[:2]):
                raise Unsupported(MIXES_ROWS)
            call = self.given.call(func, args, kwargs)
        except Unsupported as error:
            self.refuse(error, name)
        return self._follow(call, name)

    def _run_now(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """What has no rows runs once a call, so it must give the same at every level."""
        if func in _METADATA:
            return func(*args, **kwargs)
        name, _, is_random, writes = about(func)
        try:
            if func in _HOOKING:
                raise Unsupported("has a hook on a gradient")
            for arg in (*args, *kwargs.values()):
                for one in arg if type(arg) in (list, tuple) else (arg,):
                    if isinstance(one, Tensor):
                        check_gradient(one)
        except Unsupported as error:
            self.refuse(error, name)
        if is_random and kwargs.get("training", True):
            self.refuse(Unsupported("draws random numbers that a level's rows share"), name)
        if writes or kwargs.get("inplace") or kwargs.get("out") is not None:
            self.refuse(Unsupported("writes in place to a tensor that has no rows"), name)
        return self.given.compute(func, *args, **kwargs)

    def _follow(self, call: Any, name: str | None = None) -> Any:
        step = self.step.after.get(call) or self._lower(call)
        result = step.result
        if self.refusal or type(result) is str:
            self.refuse(Unsupported(result), name)
        self.step, symbols = step, self._symbols
        symbols += step.made
        if type(result) is tuple:
            return result[0]([None if n is None else symbols[n] for n in result[1:]])
        return None if result is None else symbols[result]

    @unobserved
    def _lower(self, call: Any) -> Step:
        step = Step(self.step, call)
        if self.refusal:
            return step
        try:
            self._samples = self._samples or Samples(
                self.given.dtype, leaves=self.leaves, path=self.step.path()
            )
            step.result = self._samples.call(call)
            made = range(len(self._symbols), len(self._samples.runs[0].tensors))
            step.made = [self._samples.symbol(number) for number in made]
        except Exception as error:
            step.result = _reason(error)
        self.step.after[call] = step
        Trace._remembered += 1
        return step


def _caller() -> FrameType:
    """The innermost frame that is the cell's, and not torch's, PyG's or the compiler's."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return frame


def _failure(error: Exception) -> Refusal:
    """With the innermost line that is the cell's."""
    frames = traceback.extract_tb(error.__traceback__)
    last = [frames[0], *(f for f in frames if not f.filename.startswith(_LIBRARIES))][-1]
    return Refusal(_reason(error), None, last.filename, last.lineno)


def _reason(error: Exception) -> str:
    if isinstance(error, Unsupported):
        return str(error)
    return f"fails on stand-ins for its rows, with {type(error).__name__}: {error}"
