"""From a cell to its program."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any
from weakref import WeakKeyDictionary

import torch

from gtree.compiler.program.language import Unsupported
from gtree.compiler.program.program import Program, Stage
from gtree.compiler.trace.calls import Given
from gtree.compiler.trace.effects import Watch, take_back
from gtree.compiler.trace.observer import DRAWS, Observer
from gtree.compiler.trace.steps import Samples
from gtree.compiler.trace.symbols import Symbol, length
from gtree.compiler.trace.tracer import Refusal, Trace

Cell = Callable[[Trace], Sequence[Any]]

MAX_STEPS = 20_000
"""When this many calls are remembered, all are forgotten. A cell makes about 50."""

_VARIES = "computes something else each time that it runs"
_LOCK = threading.RLock()  # All traces share their steps.
_last: "WeakKeyDictionary[torch.nn.Module, Any]" = WeakKeyDictionary()
"""For each layer, the program of its last call. Or else a refusal that holds for good, because
the cell has an effect outside the layer that another trace would have again.
"""
_len_callers: dict[type, list[dict[str, Any]]] = {}
"""For a class of layer, the globals of each module in which its cell takes ``len`` of rows."""


def capture(
    cell: Cell,
    given: Given,
    layer: torch.nn.Module | None = None,
    observer: Observer | None = None,
) -> Program | Refusal:
    """Trace a cell, which fills ``given``. ``layer`` is watched for what the cell changes."""
    with _LOCK:
        last = None if layer is None else _last.get(layer)
        if isinstance(last, Refusal):
            return last
        Trace.forget(beyond=MAX_STEPS)
        observer = observer or (Observer() if last is None else None)
        traces, kept, effect = _watched(cell, given, layer, observer)
        found = next((t.refusal for t in traces if t.refusal), None) or _program(traces)
        if kept:
            Trace.forget()
            take_back(kept)
            if not isinstance(found, Refusal) or effect:
                found = Refusal(effect or "keeps a tensor of a level after that level is done")
            last = found
        elif effect or isinstance(found, Refusal):
            found, last = found if isinstance(found, Refusal) else Refusal(str(effect)), None
        elif layer is not None and found is not last:
            found = last = found if _repeats(cell, given, traces, type(layer)) else Refusal(_VARIES)
        if layer is not None:
            _last[layer] = last
        return found


def _watched(
    cell: Cell, given: Given, layer: torch.nn.Module | None, observer: Observer | None
) -> tuple[list[Trace], list[Symbol], str | None]:
    """Return the traces, the symbols that the cell kept, and its side effect, which is undone."""
    with Watch(layer) as watch, observer or nullcontext():
        traces = _traces(cell, given, type(layer))
    kept = [symbol for trace in traces for symbol in trace.kept]
    drew, change = watch.drew, watch.change
    if (drew or change) and not (watch.is_alone or kept):
        # That may be the work of another thread, which must stay. An observer sees only this one.
        if observer is None:
            given.clear()
            with Watch(layer), (observer := Observer()):
                traces = _traces(cell, given, type(layer))
            kept = [symbol for trace in traces for symbol in trace.kept]
        drew, change = drew and not observer.has_seen, change if observer.may_write() else None
    if change or (drew and watch.is_alone):
        watch.undo()
    return traces, kept, DRAWS if drew else change


@contextmanager
def _len_of_symbols(kind: type) -> Iterator[None]:
    """As under ``torch.fx``, a module that needs it has another ``len`` while it is traced."""
    callers = _len_callers.get(kind, [])
    patched = [names for names in callers if names.setdefault("len", length) is length]
    try:
        yield
    finally:
        for names in patched:
            names.pop("len", None)


def _traces(cell: Cell, given: Given, kind: type) -> list[Trace]:
    """That of the inner nodes, and that of the leaves if they differ."""
    with _len_of_symbols(kind):
        traces = [inner := Trace(given, leaves=False).run(cell)]
        if not inner.refusal and (inner.tells_leaves or not inner.step.suits_leaves(given.dtype)):
            traces.append(Trace(given, leaves=True).run(cell))
    caller, callers = traces[-1].calls_len, _len_callers.get(kind, [])
    if caller is None or inner.kept or any(caller is names for names in callers):
        return traces
    _len_callers[kind] = [*callers, caller]
    given.clear()
    return _traces(cell, given, kind)


def _repeats(cell: Cell, given: Given, traces: list[Trace], kind: type) -> bool:
    """Whether the cell does the same again, and with a real integer as its level.

    A counter or a generator outside the layer would give each level another number.
    """
    for level in (1,) if len(traces) == 2 else (1, 0):
        again = Given(given.dtype, given.device)
        for trace in traces:
            repeated = Trace(again, leaves=trace.leaves)
            repeated.level = 0 if trace.leaves else level
            with _len_of_symbols(kind):
                repeated.run(cell)
            if (repeated.step, repeated.states) != (trace.step, trace.states):
                return False
        if repr(again.numbers) != repr(given.numbers):
            return False
    return True


def _program(traces: list[Trace]) -> Program | Refusal:
    inner, leaf = traces[0], traces[-1]
    key = inner.states, leaf.step, leaf.states
    if key not in inner.step.programs:
        try:
            program: Any = Program(_stage(leaf, leaves=True), _stage(inner, leaves=False))
        except Unsupported as error:
            program = Refusal(str(error))
        inner.step.programs[key] = program
    return inner.step.programs[key]


def _stage(trace: Trace, *, leaves: bool) -> Stage:
    samples = Samples(trace.given.dtype, leaves=leaves, path=trace.step.path())
    states = [samples.columns(number) for number in trace.states]
    return Stage(samples.builder, states, samples.runs[0].lowering.masks)
