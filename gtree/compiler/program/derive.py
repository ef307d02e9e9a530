"""Differentiates a step, in the language itself."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from gtree.compiler.program.builder import ZERO, Builder, columns_of
from gtree.compiler.program.language import PRODUCTS, Outer, Ref, Rows, Source, Store, Value, needed
from gtree.compiler.program.terms import Term
from gtree.graph.levels import Ints

_SLOPES: dict[str, tuple[Callable[..., Term] | None, ...]] = {
    # For each operand, its gradient from that of the result g, the result y, and the operands.
    "add": (lambda g, *_: g, lambda g, *_: g),
    "sub": (lambda g, *_: g, lambda g, *_: -g),
    "mul": (lambda g, y, a, b: g * b, lambda g, y, a, b: g * a),
    "div": (lambda g, y, a, b: g / b, lambda g, y, a, b: -g * (y / b)),
    "maximum": (
        lambda g, y, a, b: (a < b).where(0, a.equals(b).where(g * 0.5, g)),
        lambda g, y, a, b: (b < a).where(0, a.equals(b).where(g * 0.5, g)),
    ),
    "pow": (
        lambda g, y, a, b: b.equals(0).where(0, g * (b * a.call("pow", a, b - 1))),
        lambda g, y, a, b: (a.equals(0) * (b >= 0)).where(0, g * (y * a.apply("log"))),
    ),
    "where": (None, lambda g, y, c, *_: c.where(g, 0), lambda g, y, c, *_: c.where(0, g)),
    "sigmoid": (lambda g, y, x: g.call("sigmoid_slope", g, y),),
    "tanh": (lambda g, y, x: g.call("tanh_slope", g, y),),
    "relu": (lambda g, y, x: g.call("relu_slope", g, y),),
    "gelu": (lambda g, y, x: g.call("gelu_slope", g, x),),
    "exp": (lambda g, y, x: g * y,),
    "expm1": (lambda g, y, x: g * (y + 1),),
    "log": (lambda g, y, x: g / x,),
    "log1p": (lambda g, y, x: g / (x + 1),),
    "sqrt": (lambda g, y, x: g / (y * 2),),
    "erf": (lambda g, y, x: g * (-(x * x)).apply("exp") * (2 / math.sqrt(math.pi)),),
    "sin": (lambda g, y, x: g * x.apply("cos"),),
    "cos": (lambda g, y, x: -(g * x.apply("sin")),),
}
_FLAT = "detach", "less", "at_most", "equal"


class Gradients(NamedTuple):
    states: list[Store]
    """For each edge, the gradients of its child's states. Only these pass between levels."""
    sources: list[Store]
    weights: list[Outer]


def stores(builder: Builder, target: int | Source, columns: Ints) -> list[Store]:
    return [Store(target, start, ref) for start, ref in builder.refs(columns)]


def derive(builder: Builder, states: list[Ints], wanted: Collection[Source]) -> Gradients:
    """The gradients of a step whose new states have these columns."""
    builder.is_deriving = True
    results = [ref for state in states for _, ref in builder.refs(state)]
    values = needed(results, operands=_differentiated)
    tally = _Tally(builder, values, wanted)
    for k, state in enumerate(states):
        seed = builder.columns("seed", Rows.NODE, len(state), (), k)
        for start, ref in builder.refs(state):
            tally.add(ref, seed[start : start + ref.size], Rows.NODE)

    found = Gradients([], [], [])
    for value in reversed(values):
        grad = tally.grads.pop(value, None)
        if grad is None or (grad == ZERO).all():
            continue
        if value.op == "state":
            found.states.extend(stores(builder, value.detail, grad))
        elif value.op == "source":
            found.sources.extend(stores(builder, value.detail, grad))
        elif value.op in PRODUCTS:
            found.weights.extend(tally.through_product(value, grad))
        else:
            tally.through(value, grad)
    return found


def _differentiated(value: Value) -> tuple[Ref, ...]:
    """The operands to which a value passes its gradient."""
    return value.detail.operands if value.op == "join" and value.detail else value.args


class _Tally:
    """The gradient of each value so far. That of a shared value is kept for each node."""

    def __init__(self, builder: Builder, values: list[Value], wanted: Collection[Source]) -> None:
        self.builder, self.wanted = builder, wanted
        self.grads: dict[Value, Ints] = {}
        for value in values:
            source = value.detail.source if value.op in PRODUCTS else value.detail
            passes_on = value.op not in _FLAT and any(
                ref.value in self.grads for ref in _differentiated(value)
            )
            if passes_on or value.op == "state" or source in wanted:
                self.grads[value] = np.full(value.size, ZERO)

    def add(self, ref: Ref, grad: Ints, rows: Rows) -> None:
        """Credit what an operation with these rows owes to one of its operands."""
        if ref.value not in self.grads:
            return
        builder, grad = self.builder, grad.reshape(ref.groups, ref.width)
        if not ref.step:
            grad = builder.reduce("sum", grad)[:, None]
        if not ref.stride:
            grad = builder.reduce("sum", grad.T)[None]
        if rows == Rows.EDGE and ref.value.rows != Rows.EDGE:
            grad = builder.gather("sum", grad)
        places = columns_of(ref)[: len(grad), : grad.shape[1]] - ref.value.first
        total = self.grads[ref.value]
        total[places] = builder.map("add", total[places], grad)

    def through_product(self, value: Value, grad: Ints) -> list[Outer]:
        builder, (left, *addend), block = self.builder, value.args, value.detail
        grad = builder.together(grad)  # One deep product is faster than several shallow ones.
        for ref in addend:
            self.add(ref, grad, value.rows)
        if left.value.rows == value.rows and left.value in self.grads:
            total = self.grads[left.value][left.start : left.start + left.width]
            total[:] = builder.product(grad, block.T, total)
        elif left.value in self.grads:
            self.add(left, builder.product(grad, block.T, np.full(left.width, ZERO)), value.rows)
        if block.source not in self.wanted:
            return []
        return [
            Outer(block.T.part(start, right.width).T, value.rows, left, right)
            for start, right in builder.runs(grad)
        ]

    def through(self, value: Value, grad: Ints) -> None:
        builder, first = self.builder, value.args[0]
        if value.op == "join" and value.detail is None:
            parts = np.split(grad, np.cumsum([ref.size for ref in value.args])[:-1])
            for ref, part in zip(value.args, parts, strict=True):
                self.add(ref, part, value.rows)
        elif value.op == "slots":
            picked = builder.pick(grad.reshape(value.detail.arity, -1), value.detail)
            self.add(first, picked, Rows.EDGE)
        elif value.op in ("across", "fold", "gather"):
            rows = Rows.EDGE if value.op == "gather" else value.rows
            self.add(first, self._through_reduction(value, grad), rows)
        else:
            slopes, operands = value.detail or (_SLOPES[value.op], value.args)
            shaped = (own.reshape(first.groups, -1) for own in (grad, columns_of(value.whole)))
            terms = [Term(builder, own) for own in (*shaped, *map(columns_of, operands))]
            for ref, slope in zip(operands, slopes, strict=False):
                if slope and ref.value in self.grads:
                    self.add(ref, slope(*terms).columns, value.rows)

    def _through_reduction(self, value: Value, grad: Ints) -> Ints:
        builder, x = self.builder, columns_of(value.args[0])
        shape = {"across": (-1, 1), "fold": (1, -1), "gather": x.shape}[value.op]
        if value.detail == "sum":
            return np.broadcast_to(grad.reshape(shape), x.shape)
        top = Term(builder, columns_of(value.whole).reshape(shape))
        is_top = top.equals(Term(builder, x))
        if value.op == "gather":  # torch counts the zeros that it scatters into among the ties.
            ties = Term(builder, builder.gather("sum", is_top.columns)) + top.equals(0)
        else:
            lists = is_top.columns if value.op == "across" else is_top.columns.T
            ties = Term(builder, builder.reduce("sum", lists).reshape(shape))
        return (Term(builder, grad.reshape(shape)) / ties * is_top).columns
