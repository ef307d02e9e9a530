"""torch's operations along an axis within a row, written in the language.

Each works along the last axis of its term. As in ``formulas``, each gives torch's value and
gradient on every number. Only the order in which a sum is added up may differ.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch

from gtree.compiler.program.language import Unsupported
from gtree.compiler.program.terms import Term
from gtree.compiler.trace.formulas import Formula


def _slope(slope: Formula) -> Callable[[Formula], Formula]:
    """Give a formula torch's own gradient: ``slope(g, y, x)``, for the result y's gradient g."""

    def decorate(formula: Formula) -> Formula:
        return lambda x: Term(
            x.builder, x.builder.with_rule_along(slope, formula(x).columns, x.columns)
        )

    return decorate


def _mean(x: Term) -> Term:
    return x.reduce("sum") / len(x)


def _half_centred(x: Term) -> Term:
    """Half of x less its mean. Equal elements give zeros, and no finite ones overflow."""
    shifted = x * 0.5 - x[:1].apply("detach") * 0.5
    return shifted - (shifted / len(x)).reduce("sum")


@cache
def _variance(degrees: float) -> Formula:
    @_slope(lambda g, y, x: g * 2 / degrees * (x - _mean(x)))
    def formula(x: Term) -> Term:
        half = _half_centred(x)
        return (half * half).reduce("sum") * 4 / degrees

    return formula


@cache
def _deviation(degrees: float) -> Formula:
    @_slope(lambda g, y, x: g / degrees * y.equals(0).where(0, (x - _mean(x)) / y))
    def formula(x: Term) -> Term:
        half = _half_centred(x)
        if x.builder.dtype == torch.float64:
            return _length(half * 2) / math.sqrt(degrees)
        # torch squares in float64. Scaled squares do not overflow in float32 either.
        largest = abs(half).reduce("max").apply("detach")
        scale = largest.equals(0).where(1, largest)
        return _length(half / scale) * 2 / math.sqrt(degrees) * scale

    return formula


def _degrees(x: Term, given: dict[str, Any]) -> float:
    correction = given.get("correction", given.get("unbiased"))
    return max(0, len(x) - (1 if correction is None else correction))


@_slope(lambda g, y, x: y.equals(0).where(0, g * (x / y)))
def _length(x: Term) -> Term:
    squares = (x * x).reduce("sum")
    return squares.equals(0).where(0, squares.equals(0).where(1, squares).apply("sqrt"))


def _norm(x: Term, given: dict[str, Any]) -> Term:
    if given["ord"] not in (1, 2):
        raise Unsupported(f"takes a norm of order {given['ord']}")
    return _length(x) if given["ord"] == 2 and len(x) > 1 else abs(x).reduce("sum")


@cache
def normaliser(eps: float) -> Formula:
    """To mean 0 and variance 1, as in ``LayerNorm``."""

    def parts(x: Term) -> tuple[Term, Term]:
        shifted = x - x[:1].apply("detach")  # So that equal elements give zeros, however large.
        centred = shifted - _mean(shifted)
        return centred, 1 / (_mean(centred * centred) + eps).apply("sqrt")

    @_slope(lambda g, y, x: (g - _mean(g) - y * _mean(g * y)) * parts(x)[1])
    def formula(x: Term) -> Term:
        centred, scale = parts(x)
        return centred * scale

    return formula


def _less_maximum(x: Term) -> Term:
    return x - x.reduce("max").apply("detach")


def _softmax_slope(g: Term, y: Term, x: Term) -> Term:
    return y * (g - (g * y).reduce("sum"))


@_slope(_softmax_slope)
def _softmax(x: Term) -> Term:
    weights = _less_maximum(x).apply("exp")
    return weights / weights.reduce("sum")


@_slope(_softmax_slope)
def _safe_softmax(x: Term) -> Term:
    """Attention's: zeros where everything is masked."""
    is_masked = x.reduce("max").equals(-math.inf)
    return is_masked.where(0, _softmax(is_masked.where(0, x)))


@_slope(lambda g, y, x: g - y.apply("exp") * g.reduce("sum"))
def _log_softmax(x: Term) -> Term:
    shifted = _less_maximum(x)
    return shifted - shifted.apply("exp").reduce("sum").apply("log")


@_slope(lambda g, y, x: g * (x - y).apply("exp"))
def _log_sum_exp(x: Term) -> Term:
    top = x.reduce("max").apply("detach")
    top = abs(top).equals(math.inf).where(0, top)
    return (x - top).apply("exp").reduce("sum").apply("log") + top


def _running_sum(x: Term, *, from_the_end: bool = False) -> Term:
    """Each round adds what lies twice as far away as in the round before."""
    for distance in (1 << k for k in range((len(x) - 1).bit_length())):
        sums = (x[distance:] + x[:-distance]).columns
        parts = (sums, x[-distance:].columns) if from_the_end else (x[:distance].columns, sums)
        x = Term(x.builder, x.builder.joined(np.concatenate(parts, axis=-1)))
    return x


def _first_maximum(x: Term) -> Term:
    """As ``max(dim)``, which gives all the gradient to the first of equal elements."""
    is_top = x.equals(x).where(x.equals(x.reduce("max")), 1)
    return (is_top * _running_sum(is_top).equals(1)).where(x, 0).reduce("sum")


REDUCING: dict[str, Callable[[Term, dict[str, Any]], Term]] = {
    "sum": lambda x, _: x.reduce("sum"),
    "mean": lambda x, _: _mean(x),
    "amax": lambda x, _: x.reduce("max"),
    "amin": lambda x, _: -(-x).reduce("max"),
    "max": lambda x, _: _first_maximum(x),
    "min": lambda x, _: -_first_maximum(-x),
    "any": lambda x, _: (1 - x.equals(0)).reduce("max"),
    "all": lambda x, _: 1 - x.equals(0).reduce("max"),
    "var": lambda x, given: _variance(_degrees(x, given))(x),
    "std": lambda x, given: _deviation(_degrees(x, given))(x),
    "linalg_vector_norm": _norm,
    "logsumexp": lambda x, _: _log_sum_exp(x),
}
"""Each takes the term and the operation's arguments by name, and leaves one element."""

SAME_LENGTH: dict[str, Formula] = {
    "_softmax": _softmax,
    "_safe_softmax": _safe_softmax,
    "_log_softmax": _log_softmax,
    "cumsum": _slope(lambda g, y, x: _running_sum(g, from_the_end=True))(_running_sum),
}
