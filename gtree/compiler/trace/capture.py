"""From a cell to its program, at every call."""

import threading
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch

from gtree.compiler.program.language import Unsupported
from gtree.compiler.program.program import Program, Stage
from gtree.compiler.trace.calls import Given
from gtree.compiler.trace.effects import Watch, take_back
from gtree.compiler.trace.steps import Samples
from gtree.compiler.trace.symbols import length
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


def capture(cell: Cell, given: Given, layer: torch.nn.Module | None = None) -> Program | Refusal:
    """Trace a cell, which fills ``given``. ``layer`` is watched for what the cell changes."""
    with _LOCK:
        last = None if layer is None else _last.get(layer)
        if isinstance(last, Refusal):
            return last
        Trace.forget(beyond=MAX_STEPS)
        with Watch(layer) as watch:
            traces = _traces(cell, given, type(layer))
            found = next((t.refusal for t in traces if t.refusal), None) or _program(traces)
        kept = [symbol for trace in traces for symbol in trace.kept_symbols()]
        if kept:
            Trace.forget()
            take_back(kept)
            if not isinstance(found, Refusal) or watch.change:
                found = Refusal(
                    watch.change or "keeps a tensor of a level after that level is done"
                )
            last = found
        elif watch.change:
            return found if isinstance(found, Refusal) else Refusal(watch.change)
        elif layer is not None and isinstance(found, Program) and found is not last:
            found = last = found if _repeats(cell, given, traces, type(layer)) else Refusal(_VARIES)
        if layer is not None:
            _last[layer] = last
        return found


def _traces(cell: Cell, given: Given, kind: type) -> list[Trace]:
    """As under ``torch.fx``, a module that needs it has another ``len`` while it is traced."""
    callers = _len_callers.get(kind, [])
    patched = [names for names in callers if names.setdefault("len", length) is length]
    try:
        traces = [inner := Trace(given, leaves=False)]
        inner.run(cell)
        if not inner.refusal and (inner.tells_leaves or not inner.step.suits_leaves(given.dtype)):
            traces.append(Trace(given, leaves=True))
            traces[1].run(cell)
    finally:
        for names in patched:
            names.pop("len", None)
    caller = traces[-1].calls_len
    if caller is None or any(caller is names for names in callers):
        return traces
    _len_callers[kind] = [*callers, caller]
    given.clear()
    return _traces(cell, given, kind)


def _repeats(cell: Cell, given: Given, traces: list[Trace], kind: type) -> bool:
    """A counter or a generator outside the layer would give each level another number."""
    again = Given(given.dtype, given.device)
    ends = [
        [(trace.step, trace.states) for trace in run]
        for run in (traces, _traces(cell, again, kind))
    ]
    return ends[0] == ends[1] and repr(again.numbers) == repr(given.numbers)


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
