"""Reuses the traced program of gtree's own Tree-LSTMs. Tracing is a third of a one-sentence step.

A user's cell may read anything, so it is traced at every call. These cells read only their
arguments, their own weights and a few attributes. If those are as before, so is the program.
"""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor

from gtree.compiler.program.program import Program
from gtree.compiler.trace.calls import Given

_last: "WeakKeyDictionary[Any, Any]" = WeakKeyDictionary()
"""For each layer: what its last trace saw, the program, and where its tensors and numbers are."""


def remembered(
    layer: Any, given: Given, offered: list[tuple[str, Any, Any]], capture: Callable[[], Any]
) -> Any:
    """Return the layer's last program if it is still valid, and otherwise call ``capture``.

    Either way, ``given`` ends up with the tensors and numbers that the program reads.
    """
    values = [*(value for _, _, value in offered), *layer._parameters.values()]
    places = {id(value): place for place, value in enumerate(values)}
    seen = (
        (given.dtype, given.device, layer.flow, layer.aggr_module, layer.out_channels),
        [(name, rows) for name, rows, _ in offered],
        [(places[id(v)], _form(v, place < len(offered))) for place, v in enumerate(values)],
        list(layer._parameters),
    )
    last = _last.get(layer)
    if last is not None:
        seen_before, program, tensor_places, numbers = last
        if seen_before == seen:
            given.tensors, given.numbers = [values[place] for place in tensor_places], numbers
            return program
    program = capture()
    if isinstance(program, Program) and all(id(tensor) in places for tensor in given.tensors):
        _last[layer] = seen, program, [places[id(t)] for t in given.tensors], given.numbers
    return program


def _form(value: Any, has_rows: bool) -> Any:
    if not isinstance(value, Tensor):
        return value
    layout = value.shape[1:] if has_rows else (value.shape, value.stride())
    return type(value), value.layout, value.dtype, value.device, layout
