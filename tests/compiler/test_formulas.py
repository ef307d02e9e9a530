"""Each formula against torch's own function, value and gradient, on the hardest numbers."""

import itertools
import math

import pytest
import torch
from torch.nn import functional as F

from gtree.compiler.trace import formulas, reductions
from gtree.nn import TreeConv

NO_EDGES = torch.zeros(2, 0, dtype=torch.long)
PLAIN = "sigmoid tanh relu exp expm1 log log1p sqrt erf sin cos neg reciprocal rsqrt abs sign"
ACTIVATIONS = (
    "elu celu gelu silu mish softplus hardtanh hardsigmoid hardswish hardshrink softshrink"
)
COMPARISONS = "lt le gt ge eq ne logical_and logical_or"

ELEMENTWISE = {
    **{name: (1, getattr(torch, name)) for name in (*PLAIN.split(), "isnan", "isinf", "isfinite")},
    **{name: (1, getattr(F, name)) for name in (*ACTIVATIONS.split(), "leaky_relu", "selu")},
    **{f"x ** {k}": (1, lambda x, k=k: x**k) for k in (0, 1, 2, 3, 4, 0.5, -0.5, -1, -2, 1.5)},
    "2 ** x": (1, lambda x: 2**x),
    "1 / -x": (1, lambda x: 1 / -x),
    "times zero": (1, lambda x: x * torch.zeros_like(x)),
    "log of exp": (1, lambda x: x.exp().log()),
    "approximate gelu": (1, lambda x: F.gelu(x, approximate="tanh")),
    "log_sigmoid_forward": (1, F.logsigmoid),
    "threshold": (1, lambda x: F.threshold(x, 1, -2)),
    "nan_to_num": (1, torch.nan_to_num),
    "nan_to_num, given": (1, lambda x: x.nan_to_num(1, 2, -3)),
    "clamp, by numbers": (1, lambda x: x.clamp(-1, 3)),
    "clamp, from below": (1, lambda x: x.clamp(min=0)),
    "logical_not": (1, torch.logical_not),
    "bitwise_not": (1, lambda x: ~(x > 0)),
    **{name: (2, getattr(torch, name)) for name in COMPARISONS.split()},
    **{name: (2, getattr(torch, name)) for name in ("add", "sub", "rsub", "mul", "div", "pow")},
    **{name: (2, getattr(torch, name)) for name in ("maximum", "minimum", "logaddexp")},
    **{name: (2, getattr(torch, name)) for name in ("clamp_min", "clamp_max")},
    "bitwise_and": (2, lambda a, b: (a > 0) & (b > 0)),
    "bitwise_or": (2, lambda a, b: (a > 0) | (b > 0)),
    "masked_fill": (2, lambda a, b: a.masked_fill(b > 0, -math.inf)),
    "_prelu_kernel": (2, torch.ops.aten._prelu_kernel),
    "glu": (2, lambda a, b: F.glu(torch.cat([a, b], dim=1))),
    "lerp, at its end": (2, lambda a, b: a.lerp(b, 1.0)),
    **{name: (3, getattr(torch, name)) for name in ("lerp", "clamp", "addcmul", "addcdiv")},
    "where": (3, lambda a, b, c: torch.where(a > 0, b, c)),
}
ALONG = {
    **{
        name: lambda x, name=name: getattr(x, name)(1, keepdim=True)
        for name in ("sum", "mean", "amax", "amin", "var", "std", "logsumexp", "any", "all")
    },
    "max": lambda x: x.max(1, keepdim=True).values,
    "min": lambda x: x.min(1, keepdim=True).values,
    "linalg_vector_norm": lambda x: x.norm(dim=1, keepdim=True),
    "1-norm": lambda x: x.norm(1, dim=1, keepdim=True),
    "_softmax": lambda x: x.softmax(1),
    "log of softmax": lambda x: x.softmax(1).log(),
    "_safe_softmax": lambda x: torch.ops.aten._safe_softmax(x, 1),
    "_log_softmax": lambda x: x.log_softmax(1),
    "cumsum": lambda x: x.cumsum(1),
    "layer_norm": lambda x: F.layer_norm(x, (3,)),
}
CASES = ELEMENTWISE | {name: (0, function) for name, function in ALONG.items()}
ADDED_UP = "sum", "mean", "var", "std", "cumsum", "layer_norm", "addcmul", "lerp"
"""The order of adding is free. It decides what is rounded away, and whether a part overflows."""


class Formula(TreeConv):
    def __init__(self, function, width):
        super().__init__(-1, width)
        self.function = function

    def update(self, inputs, x):
        return self.function(x).to(x.dtype)


def hard_numbers(dtype, *, many):
    limits = torch.finfo(dtype)
    sizes = [0, limits.tiny / 8, 1, 46, 1e9, limits.max, math.inf]
    more = [limits.tiny * limits.eps, limits.tiny, 1e-9, 0.5, 3, 20, 88, 100, 709, 740, 4000, 1e30]
    sizes += more if many else []
    return [math.nan, *(sign * float(size) for size in sizes for sign in (1, -1))]


def value_and_gradient(function, x):
    x = x.clone().requires_grad_()
    y = function(x).to(x.dtype)
    upstream = torch.tensor([0.75, -0.5, 0.25], dtype=x.dtype)[: y.size(1)].expand_as(y)
    grad = torch.autograd.grad(y, x, upstream, allow_unused=True)[0] if y.requires_grad else None
    return torch.cat([y, torch.zeros_like(x) if grad is None else grad], dim=1).detach()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["32", "64"])
@pytest.mark.parametrize("name", CASES)
def test_a_formula_equals_torch(name, dtype):
    count, given = CASES[name]
    function = (lambda x: given(*x.split(1, dim=1))) if count else given
    numbers, eps = hard_numbers(dtype, many=count in (1, 2)), torch.finfo(dtype).eps
    if name in ADDED_UP:
        numbers = [number for number in numbers if not 1e30 < abs(number) < math.inf]
    x = torch.tensor(list(itertools.product(numbers, repeat=count or 3)), dtype=dtype)
    slack = 4 * eps * (x.nan_to_num(0, 0, 0).abs().amax(1, True) + 1 if name in ADDED_UP else 1)
    # Where torch overflows or cancels on the way, the exact answer is right too.
    answers = [value_and_gradient(function, x), value_and_gradient(function, x.double()).to(dtype)]
    layer = Formula(function, function(x).size(1))
    for layer.backend in ("numba", "torch"):
        found = value_and_gradient(lambda x: layer(x, NO_EDGES), x)
        near = [
            found.isclose(answer, rtol=100 * eps, atol=0, equal_nan=True)
            | ((found - answer).abs() <= slack)
            for answer in answers
        ]
        wrong = ~torch.stack(near).any(0).all(1)
        shown = [
            t[wrong][:: max(1, int(wrong.sum()) // 3)].tolist() for t in (x, found, answers[0])
        ]
        assert not wrong.any(), (layer.backend, int(wrong.sum()), *zip(*shown, strict=True))


@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_denormals_are_numbers(backend):
    layer, x = Formula(lambda x: x.softmax(1).log(), 2), torch.tensor([[46.0, -46]])
    layer.backend = backend
    assert layer(x, NO_EDGES)[0].tolist() == pytest.approx([0, -92], abs=1e-3)


@pytest.mark.parametrize("function", [torch.sin, torch.cos])
def test_waves_are_exact_far_out(function):
    x = torch.linspace(-5000, 5000, 40_000).view(-1, 40)
    torch.testing.assert_close(Formula(function, 40)(x, NO_EDGES), function(x), atol=3e-7, rtol=0)


@pytest.mark.parametrize("name", ["var", "std"])
def test_the_spread_of_the_largest_numbers(name):
    top = torch.finfo().max
    x = torch.tensor([[top, top, top], [0, top, top], [1e30, 0, -1e30], [-top, -46, -1]])
    torch.testing.assert_close(Formula(ALONG[name], 1)(x, NO_EDGES), ALONG[name](x))


def test_every_formula_is_held_against_torch():
    tables = formulas.ARITHMETIC, formulas.LOGIC, reductions.REDUCING, reductions.SAME_LENGTH
    assert {name for table in tables for name in table} <= set(CASES)
