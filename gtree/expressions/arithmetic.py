"""Exact arithmetic that takes bounded time."""

import math
import operator
from collections.abc import Callable, Sequence
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Any, TypeVar

T = TypeVar("T")
Value = Fraction | float | None
"""An expression's value: a fraction, a float after an inexact root, or ``None`` if undefined."""

OPERATORS = ("+", "-", "*", "/", "^")
"""The operators that an expression may have. Each takes two operands, and ``^`` is the power."""

MAX_BITS = 4_096
"""The most bits in a numerator or denominator, about 1,200 digits. A larger result is ``None``."""


def fold(prefix: Sequence[Any], leaf: Callable[[Any], T], join: Callable[[str, T, T], T]) -> T:
    """Reduce an expression in prefix order from the leaves up, and return the root's result.

    ``leaf`` is called on each number, and ``join`` on each operator with its operands' results.
    """
    stack: list[T] = []
    for token in reversed(prefix):
        stack.append(join(token, stack.pop(), stack.pop()) if token in OPERATORS else leaf(token))
    return stack[0]


def apply(symbol: str, a: Value, b: Value) -> Value:
    """Apply an operator to two values.

    The result is ``None`` for a division by zero, an even root of a negative number, or a number
    that is too large.
    """
    if a is None or b is None:
        return None
    try:
        value = _FUNCTIONS[symbol](a, b)
    except (ZeroDivisionError, OverflowError, ValueError):
        return None
    if isinstance(value, Fraction):
        return value if _bits(value) <= MAX_BITS else None
    return value if value is not None and math.isfinite(value) else None


def format_value(value: Value) -> str:
    """Write a value as a decimal if that is exact, as in ``2.5``, and else as in ``1/3``.

    A float gets ten significant digits, and ``None`` gives ``"no value"``.
    """
    if not isinstance(value, Fraction):
        return "no value" if value is None else f"{value:.10g}"
    if 10 ** value.denominator.bit_length() % value.denominator:
        return str(value)
    with localcontext(prec=2 * _bits(value) + 2):
        return f"{Decimal(value.numerator) / value.denominator:f}"


def _power(base: Any, exponent: Any) -> Value:
    if isinstance(base, float) or isinstance(exponent, float):
        return math.pow(base, exponent)
    degree = exponent.denominator
    if base < 0 and degree > 1:
        value = _power(-base, exponent) if degree % 2 else None
        return None if value is None else -value if exponent.numerator % 2 else value
    if degree > 1 and base not in (0, 1):
        root = Fraction(_root(base.numerator, degree), _root(base.denominator, degree))
        if degree > MAX_BITS or root**degree != base:
            return math.pow(base, exponent)
        base = root
    if (_bits(base) - 1) * abs(exponent.numerator) > MAX_BITS:
        return None
    return base**exponent.numerator


def _root(number: int, degree: int) -> int:
    """The exact root if there is one, by Newton's method from above."""
    if degree >= number.bit_length():
        return 1
    guess = int(2 ** min(math.log2(number) / degree, 50) * (1 + 1e-9)) + 1
    guess = guess if guess < 2**50 else 1 << -(-number.bit_length() // degree)
    while (better := ((degree - 1) * guess + number // guess ** (degree - 1)) // degree) < guess:
        guess = better
    return guess


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


_FUNCTIONS: dict[str, Callable[[Any, Any], Value]] = dict(
    zip(
        OPERATORS, (operator.add, operator.sub, operator.mul, operator.truediv, _power), strict=True
    )
)
