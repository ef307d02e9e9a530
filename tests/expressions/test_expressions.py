import contextlib
import operator
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gtree import expressions
from gtree.expressions import ExpressionError, evaluate, format_value, parse
from gtree.graph import from_heads, validate

LEAVES = {"0": 0, "7": 7, "-3": -3, "2.5": "5/2", "20%": "1/5", "1(1/2)": "3/2", "1,000": 1000}
FUNCTIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def trees(symbols):
    return st.recursive(
        st.sampled_from(list(LEAVES)), lambda t: st.tuples(st.sampled_from(symbols), t, t)
    )


def written(tree, form):
    return (
        tree
        if isinstance(tree, str)
        else form.format(tree[0], *(written(t, form) for t in tree[1:]))
    )


def value(tree):
    return (
        Fraction(LEAVES[tree])
        if isinstance(tree, str)
        else FUNCTIONS[tree[0]](*map(value, tree[1:]))
    )


@given(trees("+-*/^"))
@settings(max_examples=100)
def test_every_notation_gives_the_tree_back(tree):
    prefix = written(tree, "{} {} {}")
    graph = parse(prefix, "prefix")
    validate(graph)
    assert expressions.to_postfix(graph) == written(tree, "{1} {2} {0}")
    for notation in ("infix", "prefix", "postfix"):
        text = getattr(expressions, f"to_{notation}")(graph)
        assert expressions.to_prefix(parse(text, notation)) == prefix
        assert evaluate(text, notation) == evaluate(graph)


@given(trees("+-*/"))
@settings(max_examples=100)
def test_values_are_exact(tree):
    expected = None
    with contextlib.suppress(ZeroDivisionError):
        expected = value(tree)
    assert evaluate(written(tree, "[{1} {0} {2}]")) == expected


@given(st.text("0123456789+-*/^()[]%., 又½x", max_size=14))
@settings(max_examples=500)
def test_any_text_has_a_value_or_none_or_a_parse_error(text):
    with contextlib.suppress(ExpressionError):
        assert isinstance(evaluate(text), Fraction | float | None)
        assert evaluate(expressions.to_infix(parse(text))) == evaluate(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "20%": "1/5", "2^3": 8, "8-3-2": 3, "7((2)/(3))": "23/3", "2^3^2": 512, "-2^2": -4,
        "2**-1": "1/2", "0.1+0.2": "3/10", "[1+2]×{6÷4}": "9/2", "（３＋１）＊５０％": 2,
        "1 1/2*2": 3,
        "(8/27)^(2/3)": "4/9", "(-8)^(1/3)": -2, "1^(9^99)": 1, "(10^80)^0.5": 10**40, "--4": 4,
    }.items(),
)  # fmt: skip
def test_values(text, expected):
    found = evaluate(text)
    assert (type(found), found) == (Fraction, Fraction(expected))


def test_an_inexact_root_is_a_float():
    assert evaluate("2^0.5") == pytest.approx(1.41421356)


@pytest.mark.parametrize(
    "text", ["1/0", "9^9^9", "0^-1", "(-4)^0.5", "1+1/(2-2)", "(2^0.5)^9^9", "9^999*" * 900 + "1"],
    ids=lambda text: text[:12],
)  # fmt: skip
def test_no_value(text):
    assert evaluate(text) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("abs(1)", "found 'a' at character 1"),
        ("", "a number is missing"),
        ("(1", "never closed"),
        ("(1]", "closes no bracket"),
        ("(1/6)0", "expected an operator"),
        ("1" * 301, "300 digits"),
        ("1+" * 5000 + "1", "10,000 characters"),
    ],
    ids=lambda text: text[:12],
)
def test_parse_errors(text, cause):
    with pytest.raises(ExpressionError, match=cause):
        evaluate(text)


def test_prefix_needs_repeated_reductions():
    tree = parse("- + 47 40 25", "prefix")
    assert (expressions.to_infix(tree), evaluate(tree)) == ("47 + 40 - 25", 62)
    assert (tree.words[:3], tree.tags[3:]) == (["47", "40", "25"], ["+", "-"])
    for text, cause in (
        ("+ 1", "lacks an operand"),
        ("1 2", "lacks an operator"),
        ("x", "neither"),
    ):
        with pytest.raises(ExpressionError, match=cause):
            parse(text, "prefix")
    with pytest.raises(ExpressionError, match="two children"):
        evaluate(from_heads([1, -1], ["1", "2"]))


def test_depth_needs_no_recursion():
    assert evaluate("(" * 4000 + "1" + ")" * 4000) == 1
    assert expressions.to_infix(parse("1+" * 2400 + "1")).count("+") == 2400


@given(st.fractions(max_denominator=200))
def test_a_formatted_value_reads_back(number):
    assert evaluate(format_value(number)) == number
