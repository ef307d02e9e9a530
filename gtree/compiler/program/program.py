"""A lowered cell: one step for the leaves and one for all other nodes, with their gradients."""

import threading
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gtree.compiler.program.builder import Builder
from gtree.compiler.program.derive import derive, stores
from gtree.compiler.program.language import PRODUCTS, Outer, Rows, Source, Store, Value, needed
from gtree.graph.levels import Ints

_LOCK = threading.Lock()  # Deriving adds values to a builder.
_CHEAP = "add", "sub", "mul", "div"
"""The backward pass computes such a value again, if it has the operands anyway."""


class Stage:
    """The step of the leaves, or that of the other nodes.

    Attributes:
        results: The new states.
        values: All that they need, operands first.
        masks: The rows, the size and the chance of a one, for each dropout mask in turn.
        sources: How they read the tensors of a call.
        tables: The ids by which each table is read, and its number of rows.
    """

    def __init__(
        self, builder: Builder, states: list[Ints], masks: list[tuple[Rows, int, float]]
    ) -> None:
        self.builder, self.states, self.masks = builder, states, masks
        self.results = [s for k, state in enumerate(states) for s in stores(builder, k, state)]
        self.values = needed([store.ref for store in self.results])
        read = (v for v in self.values if v.op == "source" or v.op in PRODUCTS)
        found = (v.detail if v.op == "source" else v.detail.source for v in read)
        self.sources = list({source: None for source in found if source.access != "mask"})
        self.tables = [(s.ids, s.view[0]) for s in self.sources if s.ids is not None and s.view]


class Backward(NamedTuple):
    """The backward pass of a stage. See :class:`Gradients` for the first three."""

    states: list[Store]
    sources: list[Store]
    weights: list[Outer]
    values: list[Value]
    """All that these need beyond what is saved, operands first."""
    saved: set[Value]
    """The values of the forward pass that they read."""


@dataclass(eq=False)
class Program:
    """A cell in the language.

    Attributes:
        sources: How the tensors of a call are read, masks aside.
        sizes: The number of columns of each state.
        ids: All by which it reads tables and fills slots, or that it reads as numbers.
        largest: The most elements in a weight.
        plans: What executors have made of it, such as backward passes and tapes.
    """

    leaf: Stage
    inner: Stage
    plans: dict[Any, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.sources = list(dict.fromkeys([*self.leaf.sources, *self.inner.sources]))
        self.sizes = [len(state) for state in self.inner.states]
        self.slots = list(
            {value.detail: None for value in self.inner.values if value.op == "slots"}
        )
        self.ids = [one.ids for one in (*self.slots, *self.sources) if one.ids is not None]
        views = [source.view for source in self.sources if source.access == "weight"]
        self.largest = max((view[0] * view[1] for view in views if view), default=0)

    @property
    def stages(self) -> tuple[Stage, Stage]:
        return self.leaf, self.inner

    def backward(self, needs: tuple[bool, ...]) -> list[Backward]:
        """For each stage, given which sources need a gradient."""
        with _LOCK:
            if needs not in self.plans:
                wanted = {source for source, need in zip(self.sources, needs, strict=True) if need}
                self.plans[needs] = [_backward(stage, wanted) for stage in self.stages]
        return self.plans[needs]


def _backward(stage: Stage, wanted: set[Source]) -> Backward:
    found, forward = derive(stage.builder, stage.states, wanted), set(stage.values)
    refs = [store.ref for store in (*found.states, *found.sources)]
    refs += [ref for outer in found.weights for ref in (outer.left, outer.right)]
    last = {ref.value for ref in refs}
    saved = forward & (last | {ref.value for value in needed(refs, forward) for ref in value.args})
    at_hand = saved | {value for value in forward if not value.args and value.op != "state"}
    again = {v for v in saved - last if v.op in _CHEAP and all(r.value in at_hand for r in v.args)}
    saved = (saved | {ref.value for value in again for ref in value.args}) - again
    return Backward(*found, needed(refs, saved), saved)
