"""torch's elementwise operations, written in the language.

Each gives torch's value and gradient on every number: infinities, NaN, the largest and the
smallest ones, and kinks. Kinks matter more than usual, since the aggregate at a leaf is exactly
zero. ``tests/compiler/test_formulas.py`` holds each against torch.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from gtree.compiler.program.language import Unsupported
from gtree.compiler.program.terms import Term

Formula = Callable[..., Term]


def _slopes(*slopes: Formula | None) -> Callable[[Formula], Formula]:
    """Give a formula torch's own gradient, where the chain rule would meet ``0 * inf``.

    There is a slope for each of the first operands. It takes the result's gradient g, the result
    y and all operands. Second derivatives still come from the formula.
    """

    def decorate(formula: Formula) -> Formula:
        def with_rule(x: Term, *others: Any) -> Term:
            columns = (x.like(term).columns for term in (formula(x, *others), x, *others))
            return Term(x.builder, x.builder.with_rule(slopes, *columns))

        return with_rule

    return decorate


@_slopes(lambda g, y, x, low: (x >= low).where(g, 0), lambda g, y, x, low: (x < low).where(g, 0))
def _clamp_min(x: Term, low: Any) -> Term:
    return (x >= low).where(x, x.maximum(low))


@_slopes(lambda g, y, x, top: (x <= top).where(g, 0), lambda g, y, x, top: (x > top).where(g, 0))
def _clamp_max(x: Term, high: Any) -> Term:
    return (x <= high).where(x, x.minimum(high))


@_slopes(
    lambda g, y, x, low, high: ((x >= low) * (x <= high)).where(g, 0),
    lambda g, y, x, low, high: ((x < low) * (low < high)).where(g, 0),
    lambda g, y, x, low, high: (x > high).maximum(high < low).where(g, 0),
)
def _clamp_between(x: Term, low: Any, high: Any) -> Term:
    return _clamp_max(_clamp_min(x, low), high)


def _clamp(x: Term, low: Any, high: Any) -> Term:
    if low is None or high is None:
        return _clamp_max(x, high) if low is None else _clamp_min(x, low)
    return _clamp_between(x, low, high)


@_slopes(lambda g, y, x, low, high: ((x > low) * (x < high)).where(g, 0))
def _hardtanh(x: Term, low: float, high: float) -> Term:
    return (x <= low).where(low, (x >= high).where(high, x))


@_slopes(lambda g, y, x: g * -0.5 * (y * y * y))
def _rsqrt(x: Term) -> Term:
    return 1 / x.apply("sqrt")


_POWERS: dict[float, Formula] = {
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    4: lambda x: (x * x) * (x * x),
    0.5: lambda x: x.apply("sqrt"),
    -0.5: _rsqrt,
    -1: lambda x: 1 / x,
    -2: lambda x: 1 / (x * x),
}


def _raised(x: Term, exponent: float) -> Term:
    return _POWERS[exponent](x) if exponent in _POWERS else x.call("pow", x, exponent)


def _power_slope(g: Term, y: Term, x: Term, exponent: Term) -> Term:
    number = x.builder.owner(exponent.columns.flat[0]).detail
    return g * (_raised(x, number - 1) * number if number else 0)


def _power(x: Any, exponent: Any) -> Term:
    if isinstance(exponent, Term):
        return exponent.call("pow", x, exponent)
    return _slopes(_power_slope)(_raised)(x, exponent)


@_slopes(
    lambda g, y, x, a, b, value: g,
    lambda g, y, x, a, b, value: g * (value / b),
    lambda g, y, x, a, b, value: g * -(value * a / (b * b)),
)
def _add_quotient(x: Term, a: Term, b: Term, value: float) -> Term:
    return x + a * value / b


def _divide(a: Term, b: Term, rounding_mode: str | None = None) -> Term:
    if rounding_mode:
        raise Unsupported("rounds a quotient")
    return a / b


@_slopes(
    lambda g, y, start, end, weight: g * (1 - weight),
    lambda g, y, start, end, weight: g * weight,
    lambda g, y, start, end, weight: g * (end - start),
)
def _lerp(start: Term, end: Term, weight: Any) -> Term:
    """From the nearer end, so that both ends are exact."""
    weight = start.like(weight)
    is_near = (weight < 0.5) * (weight > -0.5)
    return is_near.where(start, end) + is_near.where(weight, weight - 1) * (end - start)


@_slopes(
    lambda g, y, x, slope: (x > 0).where(g, g * slope),
    lambda g, y, x, slope: (x > 0).where(0, g * x),
)
def _leaky_relu(x: Term, slope: Any) -> Term:
    return (x > 0).where(x, x * slope)


def _elu_slope(g: Term, y: Term, x: Term, alpha: Term, scale: Term, input_scale: Term) -> Term:
    below = (x * input_scale).apply("exp") * (alpha * scale * input_scale)
    return g * (x > 0).where(scale, below)


@_slopes(_elu_slope)
def _elu(x: Term, alpha: float, scale: float, input_scale: float) -> Term:
    below = ((x > 0).where(0, x) * input_scale).apply("expm1")
    return (x > 0).where(x * scale, below * (alpha * scale))


def _softplus(x: Term, beta: float = 1, threshold: float = 20) -> Term:
    is_large = x * beta > threshold
    return is_large.where(x, is_large.where(0, x * beta).apply("exp").apply("log1p") / beta)


_GELU = 2 * math.sqrt(2 / math.pi)


def _gelu_gate(x: Term) -> Term:
    return (_GELU * (x + 0.044715 * (x * x * x))).apply("sigmoid")


def _gelu_slope(g: Term, y: Term, x: Term) -> Term:
    gate = _gelu_gate(x)
    return g * (gate + x * (gate * (1 - gate)) * (_GELU * (1 + 3 * 0.044715 * (x * x))))


@_slopes(_gelu_slope)
def _approximate_gelu(x: Term) -> Term:
    return x * _gelu_gate(x)


@_slopes(lambda g, y, x: g * x.apply("sigmoid") * (1 + x * (1 - x.apply("sigmoid"))))
def _silu(x: Term) -> Term:
    return x * x.apply("sigmoid")


def _mish_slope(g: Term, y: Term, x: Term) -> Term:
    gate = _softplus(x).apply("tanh")
    return g * (gate + x * x.apply("sigmoid") * (1 - gate * gate))


@_slopes(_mish_slope)
def _mish(x: Term) -> Term:
    return x * _softplus(x).apply("tanh")


@_slopes(lambda g, y, x: ((x > -3) * (x < 3)).where(g * float(np.float32(1 / 6)), 0))
def _hardsigmoid(x: Term) -> Term:
    return _hardtanh(x + 3, 0, 6) / 6


@_slopes(lambda g, y, x: (x <= -3).where(0, (x >= 3).where(g, g * (x / 3 + 0.5))))
def _hardswish(x: Term) -> Term:
    return x * _hardtanh(x + 3, 0, 6) / 6


@_slopes(
    lambda g, y, a, b: g * b.apply("sigmoid"),
    lambda g, y, a, b: g.call("sigmoid_slope", g, b.apply("sigmoid")) * a,
)
def glu(a: Term, b: Term) -> Term:
    return a * b.apply("sigmoid")


@_slopes(
    lambda g, y, a, b: g * (a - b).apply("sigmoid"), lambda g, y, a, b: g * (b - a).apply("sigmoid")
)
def _log_add_exp(a: Term, b: Term) -> Term:
    is_first = a >= b
    top, other = is_first.where(a, b), is_first.where(b, a)
    gap = (a.equals(b) * abs(a).equals(math.inf)).where(0, other - top)
    return top + gap.apply("exp").apply("log1p")


def _nan_to_num(x: Term, nan: float | None, high: float | None, low: float | None) -> Term:
    largest = torch.finfo(x.builder.dtype).max
    found = x.equals(math.inf).where(largest if high is None else high, x)
    found = x.equals(-math.inf).where(-largest if low is None else low, found)
    return x.equals(x).where(found, nan or 0)


def _plain(op: str) -> Formula:
    return lambda x: x.apply(op)


_shrinking = _slopes(lambda g, y, x, limit: (abs(x) > limit).where(g, 0))

_PLAIN = "sigmoid", "tanh", "relu", "exp", "expm1", "log", "log1p", "sqrt", "erf", "sin", "cos"

ARITHMETIC: dict[str, Formula] = {
    **{op: _plain(op) for op in _PLAIN},
    "add": lambda a, b, alpha: a + a.like(b) * alpha,
    "sub": lambda a, b, alpha: a - a.like(b) * alpha,
    "rsub": lambda a, b, alpha: b - a * alpha,
    "mul": lambda a, b: a * b,
    "div": _divide,
    "neg": lambda x: -x,
    "reciprocal": _POWERS[-1],
    "rsqrt": _rsqrt,
    "pow": _power,
    "abs": abs,
    "sign": Term.sign,
    "addcmul": lambda x, a, b, value: x + a * value * b,
    "addcdiv": _add_quotient,
    "lerp": _lerp,
    "maximum": Term.maximum,
    "minimum": Term.minimum,
    "logaddexp": _log_add_exp,
    "nan_to_num": _nan_to_num,
    "clamp": _clamp,
    "clamp_min": _clamp_min,
    "clamp_max": _clamp_max,
    "hardtanh": _hardtanh,
    "threshold": lambda x, limit, value: (x <= limit).where(value, x),
    "leaky_relu": _leaky_relu,
    "_prelu_kernel": _leaky_relu,
    "elu": _elu,
    "celu": lambda x, alpha: _elu(x, alpha, 1, 1 / alpha),
    "gelu": lambda x, how: x.apply("gelu") if how == "none" else _approximate_gelu(x),
    "silu": _silu,
    "mish": _mish,
    "softplus": _softplus,
    "log_sigmoid_forward": lambda x: -_softplus(-x, 1, 40),
    "hardsigmoid": _hardsigmoid,
    "hardswish": _hardswish,
    "hardshrink": _shrinking(lambda x, limit: (abs(x) <= limit).where(0, x)),
    "softshrink": _shrinking(lambda x, limit: (abs(x) <= limit).where(0, x - x.sign() * limit)),
    "where": lambda condition, a, b: condition.where(a, b),
    "masked_fill": lambda x, condition, value: condition.where(value, x),
}

LOGIC: dict[str, Formula] = {
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
    "eq": lambda a, b: a.equals(b),
    "ne": lambda a, b: 1 - a.equals(b),
    "isnan": lambda x: 1 - x.equals(x),
    "isinf": lambda x: abs(x).equals(math.inf),
    "logical_not": lambda x: x.equals(0),
    "logical_and": lambda a, b: (1 - a.equals(0)) * (1 - b.equals(0)),
    "logical_or": lambda a, b: 1 - a.equals(0) * b.equals(0),
    "bitwise_not": lambda x: 1 - x,
    "bitwise_and": lambda a, b: a * b,
    "bitwise_or": lambda a, b: a.where(1, b),
}
"""These give booleans."""
