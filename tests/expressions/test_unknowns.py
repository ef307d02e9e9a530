import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gtree.expressions import ExpressionError, evaluate, isolate
from gtree.io.tables.problems import read_problems
from gtree.support.files import InputError

NUMBERS = st.integers(1, 9).map(str)
AROUND_X = st.recursive(
    st.sampled_from(["x", "(-x)"]),
    lambda inner: st.builds(
        lambda own, symbol, other, first: (
            f"({own}{symbol}{other})" if first else f"({other}{symbol}{own})"
        ),
        *(inner, st.sampled_from("+-*/"), NUMBERS, st.booleans()),
    ),
)


@given(AROUND_X, st.integers(10, 99))
def test_the_expression_has_the_unknowns_value(side, value):
    result = evaluate(side.replace("x", str(value)))
    assume(result is not None)
    assert evaluate(isolate(f"{result} = {side}")) == value


@pytest.mark.parametrize(
    ("equation", "expression"),
    [
        ("3*x+5=20", "(20 - 5) / 3"),
        ("2(3Y - 1) = 10", "(10 / 2 + 1) / 3"),
        ("n^2 = 49", "49 ^ (1 / 2)"),
        ("12 / ? = 20%", "12 / 20%"),
    ],
)
def test_as_people_write_them(equation, expression):
    assert isolate(equation) == expression


@pytest.mark.parametrize("equation", ["x+x=4", "x+y=4", "2^x=8", "x=2*x-1", "3*x+=1"])
def test_others_are_refused_by_line(write, equation):
    with pytest.raises(ExpressionError):
        isolate(equation)
    rows = read_problems(write("rows.csv", f"text,equation\nA 3 5 20,3x+5=20\nB,{equation}\n"))
    assert next(rows).answer == "5"
    with pytest.raises(InputError, match=r"rows\.csv:3: "):
        next(rows)
