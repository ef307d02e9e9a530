"""Reuses a layer's program where it is proved that a trace would give the same one again.

Tracing is a third of a call on one sentence. ``gtree.compiler.trace.reads`` has the proof.
"""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import ref

import torch

from gtree.compiler.program.program import Program
from gtree.compiler.trace.calls import Given
from gtree.compiler.trace.observer import Observer
from gtree.compiler.trace.reads import PLAIN, Reads, Unprovable
from gtree.compiler.trace.recipe import Recipe, Result

_MOST_PROOFS = 4
"""Enough for training and evaluation, with and without gradients."""


class _Proof(NamedTuple):
    layer: Any
    call: Any
    """What the call's arguments and torch's modes were like."""
    reads: Reads
    program: Program
    recipe: Recipe
    tensors: list[Any]
    """Those of the program: a weight itself, the place of an argument, or a recipe's result."""
    numbers: list[float]


class Proofs:
    """A layer's proofs. A copied or pickled layer starts without any."""

    def __init__(self) -> None:
        self.latest: list[_Proof] = []
        self.traces = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Proofs, ()


def remembered(
    layer: Any,
    given: Given,
    offered: list[tuple[str, Any, Any]],
    capture: Callable[[Given, Observer | None], Any],
    setting: Any,
) -> Any:
    """Return the program of an earlier call if it is still valid, and otherwise call ``capture``.

    Either way, ``given`` ends up with the tensors and numbers that the program reads. ``setting``
    is anything else that the trace depends on.
    """
    proofs = vars(layer).get("_proofs") or vars(layer).setdefault("_proofs", Proofs())
    places = {id(value): place for place, (_, rows, value) in enumerate(offered) if rows}
    call = [given.dtype, given.device, torch.is_grad_enabled(), setting]
    for name, rows, value in offered:
        if rows:
            form = value.shape[1:], value.dtype, value.device, value.layout, places[id(value)]
        elif type(value) in PLAIN:
            form = value
        else:
            return capture(given, None)
        call += name, rows, type(value), form
    for proof in proofs.latest:
        if proof.call == call and proof.layer() is layer and proof.reads.are_unchanged():
            if (results := proof.recipe.again()) is None:
                continue
            given.tensors = [
                offered[t][2] if type(t) is int else results[t.number] if type(t) is Result else t
                for t in proof.tensors
            ]
            given.numbers = proof.numbers
            return proof.program

    # A proof costs several traces, so a layer that keeps changing gets ever fewer tries.
    proofs.traces += 1
    if proofs.traces > _MOST_PROOFS and proofs.traces.bit_count() > 1 and proofs.traces % 256:
        return capture(given, None)
    given.recipe = recipe = Recipe()
    program = capture(given, observer := Observer())
    is_both = any(rows and given.is_shared(value) for _, rows, value in offered)
    if (
        not isinstance(program, Program)
        or is_both
        or not (given.is_reusable and recipe.is_complete)
    ):
        return program
    try:
        reads = Reads(layer, observer)
    except Unprovable:
        return program
    # A cell that changes what it reads, such as a global counter, does so in this trace too.
    if capture(Given(given.dtype, given.device), None) is program and reads.are_unchanged():
        tensors = [places.get(id(t), recipe.described(t)) for t in given.tensors]
        recipe.finish()
        proof = _Proof(ref(layer), call, reads, program, recipe, tensors, given.numbers)
        proofs.latest = [proof, *proofs.latest][:_MOST_PROOFS]
    return program
