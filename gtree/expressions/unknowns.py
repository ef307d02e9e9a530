"""From an equation with one unknown, such as ``3*x+5=20``, to an expression for the unknown."""

import re

from gtree.expressions.arithmetic import OPERATORS
from gtree.expressions.notation import ExpressionError, infix, read
from gtree.expressions.numbers import narrow

UNKNOWN = re.compile(r"(?<![A-Za-z])(?:[A-Za-z]|\?)(?![A-Za-z])")

_STAND_IN = "918273645.546372819"
_INVERSES = {"+": "-", "-": "+", "*": "/", "/": "*"}


def isolate(equation: str) -> str:
    """``3*x+5=20`` becomes ``(20 - 5) / 3``. A product may lack its sign, as in ``3x``.

    Of an even power it takes the positive root.

    Raises:
        ExpressionError: Unless there is one ``=``, and one unknown that occurs once.
    """
    text, shown = narrow(equation), repr(equation[:60])
    if (count := len(UNKNOWN.findall(text))) != 1 or text.count("=") != 1:
        raise ExpressionError(
            f"{shown} cannot be rearranged: that needs one '=' and an unknown that occurs once, "
            f"not {count} times. Write the answer as an expression."
        )
    text = UNKNOWN.sub("x", text)
    text = re.sub(r"(?<=[0-9%)x])\s*(?=x)|(?<=[0-9%)x])(?=\((?![0-9]+/[0-9]+\)))", "*", text)
    sides = sorted(text.split("="), key=lambda side: "x" not in side)
    try:
        own, result = (read(side.replace("x", f"({_STAND_IN})")) for side in sides)
    except ExpressionError:
        raise ExpressionError(f"{shown} is not an equation of two expressions.") from None
    while len(own) > 1:
        symbol, left, right = own[0], own[1 : _end_of_left(own)], own[_end_of_left(own) :]
        if any(_STAND_IN in token for token in left):
            by = ["/", "1", *right] if symbol == "^" else right
            own, result = left, [_INVERSES.get(symbol, "^"), *result, *by]
        elif symbol == "^":
            raise ExpressionError(f"{shown} has its unknown in an exponent.")
        elif symbol in "+*":
            own, result = right, [_INVERSES[symbol], *result, *left]
        else:
            own, result = right, [symbol, *left, *result]
    return infix(["-", "0", *result] if own[0].startswith("-") else result)


def _end_of_left(prefix: list[str]) -> int:
    place = wanted = 1
    while wanted:
        wanted += 1 if prefix[place] in OPERATORS else -1
        place += 1
    return place
