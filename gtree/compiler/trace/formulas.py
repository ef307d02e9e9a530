"""torch's elementwise operations and reductions, written in the language.

Each keeps torch's own convention for the gradient at a kink. That matters more than usual here,
since the aggregate at a leaf is exactly zero.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gtree.compiler.program.builder import Builder
from gtree.compiler.program.language import Unsupported
from gtree.graph.levels import Ints


def _operator(op: str, *, swapped: bool = False) -> Callable[["Term", Any], "Term"]:
    return lambda a, b: a.call(op, b, a) if swapped else a.call(op, a, b)


class Term:
    """Columns with arithmetic. A boolean is 0 or 1."""

    def __init__(self, builder: Builder, columns: Ints) -> None:
        self.builder, self.columns = builder, columns

    def like(self, other: Any) -> "Term":
        return (
            other if isinstance(other, Term) else Term(self.builder, self.builder.constant(other))
        )

    def call(self, op: str, *operands: Any) -> "Term":
        return Term(self.builder, self.builder.map(op, *(self.like(x).columns for x in operands)))

    def apply(self, op: str) -> "Term":
        return self.call(op, self)

    def where(self, then: Any, otherwise: Any) -> "Term":
        return self.call("where", self, then, otherwise)

    def equals(self, other: Any) -> "Term":
        return self.call("equal", self, other)

    def reduce(self, how: str) -> "Term":
        """Along the last axis, which keeps a length of 1."""
        return Term(self.builder, self.builder.reduce(how, self.columns)[..., np.newaxis])

    def __len__(self) -> int:
        return self.columns.shape[-1]

    def __neg__(self) -> "Term":
        return 0 - self

    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swapped=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", swapped=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swapped=True)
    __lt__, __gt__ = _operator("less"), _operator("less", swapped=True)
    __le__, __ge__ = _operator("at_most"), _operator("at_most", swapped=True)


def _clamp(x: Term, low: Any = None, high: Any = None) -> Term:
    x = x if low is None else (x < low).where(low, x)
    return x if high is None else (x > high).where(high, x)


def _hardtanh(x: Term, low: float, high: float) -> Term:
    return (x <= low).where(low, (x >= high).where(high, x))


def _maximum(a: Term, b: Term) -> Term:
    return (a < b).where(b, (b < a).where(a, (a + b) * 0.5))


def _sign(x: Term) -> Term:
    return (x > 0) - (x < 0)


def _power(x: Any, exponent: Any) -> Term:
    if isinstance(exponent, Term):
        return exponent.call("pow", x, exponent)
    if exponent in (1, 2, 3, 4):
        return math.prod([x] * int(exponent - 1), start=x)
    if exponent in (-0.5, -1, -2):
        return 1 / _power(x, -exponent)
    return x.apply("sqrt") if exponent == 0.5 else x.call("pow", x, exponent)


def _divide(a: Term, b: Term, rounding_mode: str | None = None) -> Term:
    if rounding_mode:
        raise Unsupported("rounds a quotient")
    return a / b


def _elu(x: Term, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Term:
    below = ((x > 0).where(0, x) * input_scale).apply("expm1")
    return (x > 0).where(x * scale, below * (alpha * scale))


def _softplus(x: Term, beta: float = 1, threshold: float = 20) -> Term:
    is_large = x * beta > threshold
    return is_large.where(x, is_large.where(0, x * beta).apply("exp").apply("log1p") / beta)


def _gelu(x: Term, approximate: str) -> Term:
    if approximate == "none":
        return x.apply("gelu")
    return x * (2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)).apply("sigmoid")


def _hardsigmoid(x: Term) -> Term:
    return _hardtanh(x + 3, 0, 6) / 6


def _plain(op: str) -> Callable[[Term], Term]:
    return lambda x: x.apply(op)


_PLAIN = "sigmoid", "tanh", "relu", "exp", "expm1", "log", "log1p", "sqrt", "erf", "sin", "cos"

ARITHMETIC: dict[str, Callable[..., Term]] = {
    **{op: _plain(op) for op in _PLAIN},
    "add": lambda a, b, alpha: a + b * alpha,
    "sub": lambda a, b, alpha: a - b * alpha,
    "rsub": lambda a, b, alpha: b - a * alpha,
    "mul": lambda a, b: a * b,
    "div": _divide,
    "neg": lambda x: -x,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / x.apply("sqrt"),
    "pow": _power,
    "abs": lambda x: x * _sign(x),
    "sign": _sign,
    "addcmul": lambda x, a, b, value: x + a * b * value,
    "addcdiv": lambda x, a, b, value: x + a / b * value,
    "lerp": lambda start, end, weight: start + (end - start) * weight,
    "maximum": _maximum,
    "minimum": lambda a, b: -_maximum(-a, -b),
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda x, high: _clamp(x, None, high),
    "hardtanh": _hardtanh,
    "threshold": lambda x, limit, value: (x <= limit).where(value, x),
    "leaky_relu": lambda x, slope: (x > 0).where(x, x * slope),
    "_prelu_kernel": lambda x, slope: (x > 0).where(x, x * slope),
    "elu": _elu,
    "celu": lambda x, alpha: _elu(x, alpha, 1, 1 / alpha),
    "gelu": _gelu,
    "silu": lambda x: x * x.apply("sigmoid"),
    "mish": lambda x: x * _softplus(x).apply("tanh"),
    "softplus": _softplus,
    "log_sigmoid_forward": lambda x: -_softplus(-x, 1, 40),
    "hardsigmoid": _hardsigmoid,
    "hardswish": lambda x: x * _hardsigmoid(x),
    "hardshrink": lambda x, limit: (x * _sign(x) <= limit).where(0, x),
    "softshrink": lambda x, limit: x - _clamp(x, -limit, limit),
}

LOGIC: dict[str, Callable[..., Term]] = {
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
    "eq": lambda a, b: a.equals(b),
    "ne": lambda a, b: 1 - a.equals(b),
    "logical_not": lambda x: x.equals(0),
    "logical_and": lambda a, b: (1 - a.equals(0)) * (1 - b.equals(0)),
    "logical_or": lambda a, b: 1 - a.equals(0) * b.equals(0),
    "bitwise_not": lambda x: 1 - x,
    "bitwise_and": lambda a, b: a * b,
    "bitwise_or": lambda a, b: a.where(1, b),
}
"""These give booleans."""

CHOICES: dict[str, Callable[..., Term]] = {
    "where": lambda condition, a, b: condition.where(a, b),
    "masked_fill": lambda x, condition, value: condition.where(value, x),
}


def mean(x: Term) -> Term:
    return x.reduce("sum") * (1 / len(x))


def variance(x: Term, correction: float) -> Term:
    centred = x - mean(x)
    return (centred * centred).reduce("sum") / (len(x) - correction)


def root(x: Term) -> Term:
    """A square root whose gradient is zero at zero, as that of a norm is."""
    return x.equals(0).where(0, x.equals(0).where(1, x).apply("sqrt"))


def norm(x: Term, order: float) -> Term:
    if order not in (1, 2):
        raise Unsupported(f"takes a norm of order {order}")
    return root((x * x).reduce("sum")) if order == 2 else (x * _sign(x)).reduce("sum")


def normalised(x: Term, eps: float) -> Term:
    return (x - mean(x)) * (1 / (variance(x, 0) + eps).apply("sqrt"))


def softmax(x: Term) -> Term:
    weights = (x - x.reduce("max").apply("detach")).apply("exp")
    return weights / weights.reduce("sum")


def log_sum_exp(x: Term) -> Term:
    top = x.reduce("max").apply("detach")
    return top + (x - top).apply("exp").reduce("sum").apply("log")


def first_maximum(x: Term) -> Term:
    """As ``max(dim)``, which gives all the gradient to the first of equal elements."""
    if len(x) > 16:
        raise Unsupported("takes 'max' or 'min' of many columns; 'amax' and 'amin' are fused")
    best, *others = (Term(x.builder, x.columns[..., k : k + 1]) for k in range(len(x)))
    for other in others:
        best = (other <= best).where(best, best.equals(best).where(other, best))
    return best
