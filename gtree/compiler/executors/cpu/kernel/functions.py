"""The language's elementwise operations on a vector, written out as LLVM instructions.

Those that cells use much are series, exact to the last bit or two. The others go to the C library,
lane by lane. NaN stays NaN in all of them.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

_LOG_2 = 0.693359375, -2.1219444005469058e-4
"""In two parts. An integer times the first is exact."""
_PI = (
    3216 / 2**10,
    1015 / 2**20,
    -342 / 2**30,
    math.pi - (3216 * 2**20 + 1015 * 2**10 - 342) / 2**30,
)
"""In four parts. Each of the first three has few enough bits that its products are exact."""
_NEAR = 4096.0
"""Up to here, those parts give a sine to the last bit or two."""
_FAR = 10.0
"""Beyond this, erfc is below 1e-44."""


def _binary(instruction: str, *, swapped: bool = False) -> Callable[["Lanes", Any], "Lanes"]:
    def emit(a: "Lanes", b: Any) -> "Lanes":
        operands = (a.value, a.like(b).value)[:: -1 if swapped else 1]
        return Lanes(a.builder, getattr(a.builder, instruction)(*operands, flags=["contract"]))

    return emit


def _comparison(sign: str) -> Callable[["Lanes", Any], "Lanes"]:
    return lambda a, b: Lanes(a.builder, a.builder.fcmp_ordered(sign, a.value, a.like(b).value))


class Lanes:
    """A vector in the code that is being built. Arithmetic on it adds instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    @property
    def bits(self) -> int:
        return 32 if self.value.type.element == ir.FloatType() else 64

    def like(self, other: Any) -> "Lanes":
        if isinstance(other, Lanes):
            return other
        return Lanes(self.builder, self.value.type([float(other)] * self.value.type.count))

    def unless(self, condition: "Lanes", other: Any) -> "Lanes":
        chosen = self.builder.select(condition.value, self.like(other).value, self.value)
        return Lanes(self.builder, chosen)

    def clamp(self, low: float, high: float) -> "Lanes":
        return self.unless(self < low, low).unless(self > high, high)

    def on_bits(self, *steps: tuple[str, int]) -> "Lanes":
        """Apply integer instructions, each with a constant, to the bits."""
        kind = ir.VectorType(ir.IntType(self.bits), self.value.type.count)
        bits = self.builder.bitcast(self.value, kind)
        for instruction, number in steps:
            bits = getattr(self.builder, instruction)(bits, kind([number] * kind.count))
        return Lanes(self.builder, self.builder.bitcast(bits, self.value.type))

    def series(self, coefficients: Sequence[float]) -> "Lanes":
        total = self.like(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = total * self + coefficient
        return total

    def call(self, name: str, *operands: Any) -> Any:
        signature = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, operands)

    __add__, __radd__ = _binary("fadd"), _binary("fadd", swapped=True)
    __sub__, __rsub__ = _binary("fsub"), _binary("fsub", swapped=True)
    __mul__, __rmul__ = _binary("fmul"), _binary("fmul", swapped=True)
    __truediv__, __rtruediv__ = _binary("fdiv"), _binary("fdiv", swapped=True)
    __lt__, __le__, __gt__, equals = map(_comparison, ("<", "<=", ">", "=="))


def _split_exp(x: Lanes, less: Any = 0) -> tuple[Lanes, Lanes]:
    """With x = n log 2 + r: 2^(n - less), and exp(r) - 1, for which r is small enough a series."""
    limits = np.finfo(f"float{x.bits}")
    # Adding this number rounds to an integer, and leaves the power's exponent in the low bits.
    shift = 1.5 * 2.0**limits.nmant + limits.maxexp - 1 - less
    shifted = x * (1 / math.log(2)) + shift
    n, r = shifted - shift, x
    for part in _LOG_2:
        r = n * -part + r
    terms = [1 / math.factorial(k) for k in range(1, 8 if x.bits == 32 else 14)]
    return shifted.on_bits(("shl", int(limits.nmant))), r.series(terms) * r


def _largest(x: Lanes, powers: float) -> float:
    """The logarithm of the type's largest number, times 2 to the ``powers``."""
    return (np.finfo(f"float{x.bits}").maxexp + powers) * math.log(2)


def _exp(x: Lanes) -> Lanes:
    """The power of two comes in two factors, so that the result may be denormal or infinite."""
    digits = int(np.finfo(f"float{x.bits}").nmant)
    x = x.clamp(-_largest(x, digits + 1), _largest(x, 0.25))
    spare = x.like(1).unless(x < 0, -2 * digits)
    power, rest = _split_exp(x, spare)
    return (power * rest + power) * x.like(2).unless(x < 0, 2.0 ** (-2 * digits))


def _bounded_expm1(x: Lanes) -> Lanes:
    power, rest = _split_exp(x.clamp(-50, _largest(x, -2)))
    return power * rest + (power - 1)


def _sigmoid(x: Lanes) -> Lanes:
    half, rest = _split_exp((0 - x).clamp(-50, _largest(x, 0.25)), 1)
    return 1 / ((half * rest + half) * 2 + 1)


def _tanh(x: Lanes) -> Lanes:
    e = _bounded_expm1(x + x)
    return e / (e + 2)


def _log(x: Lanes) -> Lanes:
    """With x = 2^n m and m near 1, log m is twice the area tangent of (m - 1) / (m + 1)."""
    limits = np.finfo(f"float{x.bits}")
    digits, bias = int(limits.nmant), limits.maxexp - 1
    is_denormal = x < float(limits.tiny)
    normal = x.unless(is_denormal, x * 2.0**digits)
    m = normal.on_bits(("and_", (1 << digits) - 1), ("or_", bias << digits))
    n = normal.on_bits(("lshr", digits), ("or_", (bias + digits) << digits)) - (2.0**digits + bias)
    n = n.unless(is_denormal, n - digits)
    is_large = m > math.sqrt(2)
    m, n = m.unless(is_large, m * 0.5), n.unless(is_large, n + 1)
    s = (m - 1) / (m + 1)
    terms = [2 / k for k in range(1, 11 if x.bits == 32 else 23, 2)]
    found = n * _LOG_2[0] + (n * _LOG_2[1] + s * (s * s).series(terms))
    return x.unless(x < math.inf, found).unless(x < 0, math.nan).unless(x.equals(0), -math.inf)


def _log1p(x: Lanes) -> Lanes:
    rounded = x + 1
    found = _log(rounded) * (x / (rounded - 1))
    return found.unless(rounded.equals(1), x).unless(x.equals(math.inf), x)


@cache
def _erfc_terms(degree: int) -> list[float]:
    """erfc(z) exp(z^2) is smooth in 1 / (2 + z). Its series, with that mapped onto -1 to 1."""

    def scaled(u: Any) -> Any:
        places = 1 / np.interp(u, (-1, 1), (1 / (2 + _FAR), 1 / 2)) - 2
        return np.array([math.erfc(z) * math.exp(z * z) for z in places])

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled, degree)).tolist()


def _normal(x: Lanes) -> tuple[Lanes, Lanes]:
    """The standard normal distribution's function, and exp(-x^2 / 2)."""
    z = (x.unless(x < 0, 0 - x) * math.sqrt(0.5)).clamp(0, _FAR)
    u = (4 * (2 + _FAR) / _FAR) / (z + 2) - (4 + _FAR) / _FAR
    bell = _exp(x * x * -0.5)
    tail = bell * u.series([term / 2 for term in _erfc_terms(9 if x.bits == 32 else 20)])
    return tail.unless(x > 0, 1 - tail), bell


def _gelu_slope(grad: Lanes, x: Lanes) -> Lanes:
    below, bell = _normal(x)
    return grad * (below + x * bell * (2 * math.pi) ** -0.5)


def _from_c(name: str) -> Callable[..., Lanes]:
    def emit(x: Lanes, *others: Lanes) -> Lanes:
        builder, out = x.builder, cgutils.alloca_once_value(x.builder, x.value)
        with cgutils.for_range(builder, ir.IntType(32)(x.value.type.count)) as loop:
            numbers = (builder.extract_element(each.value, loop.index) for each in (x, *others))
            found = x.call(name + "f" * (x.bits == 32), *numbers)
            builder.store(builder.insert_element(builder.load(out), found, loop.index), out)
        return Lanes(builder, builder.load(out))

    return emit


def _wave(name: str) -> Callable[[Lanes], Lanes]:
    """With x = n pi + r, where n is whole for the sine and ends in .5 for the cosine: +-sin r."""
    half = 0.5 if name == "cos" else 0.0

    def emit(x: Lanes) -> Lanes:
        if x.bits == 64:
            return _from_c(name)(x)
        builder, shift = x.builder, 1.5 * 2.0**23  # Adding this rounds to an integer.
        shifted = (x * (1 / math.pi) + half) + shift
        n, r = (shifted - shift) - half, x
        for part in _PI:
            r = n * -part + r
        sine = r * (r * r).series([(-1) ** k / math.factorial(2 * k + 1) for k in range(7)])
        sign = shifted.on_bits(("shl", 31), ("or_", 127 << 23))  # -1 after an odd number of turns.
        out = cgutils.alloca_once_value(builder, (sine * sign).value)
        is_far = builder.bitcast((x * x > _NEAR**2).value, ir.IntType(x.value.type.count))
        with builder.if_then(builder.icmp_unsigned("!=", is_far, is_far.type(0)), likely=False):
            exact = (sine * sign).unless(x * x > _NEAR**2, _from_c(name)(x))
            builder.store(exact.value, out)
        return Lanes(builder, builder.load(out))

    return emit


def _add_gradients(a: Lanes, b: Lanes) -> Lanes:
    """A gradient that vanishes down a deep tree ends as 0: denormals can be 100 times slower."""
    total, tiny = a + b, float(np.finfo(f"float{a.bits}").tiny)
    return total.unless(total.unless(total < 0, 0 - total) < tiny, 0)


def _sqrt(x: Lanes) -> Lanes:
    return Lanes(x.builder, x.call(f"llvm.sqrt.v{x.value.type.count}f{x.bits}", x.value))


def _truth(compare: Callable[[Lanes, Lanes], Lanes]) -> Callable[[Lanes, Lanes], Lanes]:
    return lambda a, b: a.like(0).unless(compare(a, b), 1)


FUNCTIONS: dict[str, tuple[int, Callable[..., Lanes]]] = {
    "copy": (1, lambda x: x),
    "add": (2, operator.add),
    "sub": (2, operator.sub),
    "mul": (2, operator.mul),
    "div": (2, operator.truediv),
    "add_gradients": (2, _add_gradients),
    "maximum": (2, lambda a, b: (a + b).unless(a <= b, b).unless(a > b, a)),
    "less": (2, _truth(operator.lt)),
    "at_most": (2, _truth(operator.le)),
    "equal": (2, _truth(Lanes.equals)),
    "where": (3, lambda condition, a, b: a.unless(condition.equals(0), b)),
    "sigmoid": (1, _sigmoid),
    "tanh": (1, _tanh),
    "gelu": (1, lambda x: x * _normal(x)[0]),
    "relu": (1, lambda x: x.unless(x < 0, 0)),
    "exp": (1, _exp),
    "expm1": (1, lambda x: _bounded_expm1(x).unless(x > 50, _exp(x))),
    "log": (1, _log),
    "log1p": (1, _log1p),
    "sqrt": (1, _sqrt),
    "sigmoid_slope": (2, lambda grad, y: grad * (y * (1 - y))),
    "tanh_slope": (2, lambda grad, y: grad * (1 - y * y)),
    "relu_slope": (2, lambda grad, y: grad.unless(y <= 0, 0)),
    "gelu_slope": (2, _gelu_slope),
    "pow": (2, _from_c("pow")),
    "erf": (1, _from_c("erf")),
    **{name: (1, _wave(name)) for name in ("sin", "cos")},
}
"""The number of operands, and the operation."""
