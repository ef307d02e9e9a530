"""Takes out of the loop over levels whatever need not be in it."""

from typing import NamedTuple

from gtree.compiler.program.language import Store, Value, needed

CARRIED = "state", "seed"
"""The operations whose values come from another level."""


class Passes(NamedTuple):
    """The values of the inner nodes. Those outside the loop are computed for all levels at once."""

    before: list[Value]
    loop: list[Value]
    after: list[Value]


def cut(values: list[Value], carried: list[Store]) -> Passes:
    """``carried`` is what a level hands on: its states, or the gradients of its children's."""
    passes, varying = Passes([], [], []), set()
    awaited = set(needed([store.ref for store in carried]))
    for value in values:
        if value.op in CARRIED or any(ref.value in varying for ref in value.args):
            varying.add(value)
        if value not in awaited:
            passes.after.append(value)
        else:
            (passes.loop if value in varying else passes.before).append(value)
    return passes


def operands(values: list[Value], stores: list[Store]) -> set[Value]:
    """What these values and stores read."""
    return {ref.value for value in values for ref in value.args} | {s.ref.value for s in stores}
