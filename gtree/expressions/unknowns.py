"""From an equation with one unknown, such as ``3*x+5=20``, to an expression for the unknown."""

import re

from gtree.expressions.arithmetic import OPERATORS
from gtree.expressions.notation import ExpressionError, infix, read
from gtree.expressions.numbers import narrow

UNKNOWN = re.compile(r"(?<![A-Za-z])(?:[A-Za-z]|\?)(?![A-Za-z])")

_STAND_IN = "918273645.546372819"
"""A number that takes the unknown's place, since the reader of expressions knows no letters."""
_POWERS = str.maketrans({"²": "^2", "³": "^3"})
# A bracketed fraction after digits, as in 2(1/2), is a mixed number and no product.
_UNWRITTEN_PRODUCT = re.compile(
    r"(?<=[0-9%)x])\s*(?=x)|(?<=[%)x])\s*(?=\()|(?<=[0-9])\s*(?=\((?![0-9]+/[0-9]+\)))"
)
_INVERSES = {"+": "-", "-": "+", "*": "/", "/": "*"}


def isolate(equation: str) -> str:
    """Rearrange an equation into an expression for its unknown.

    Args:
        equation: It has one ``=``, and one unknown that occurs once: a single letter, or ``?``.
            A product may lack its sign, as in ``3x`` or ``2(x+1)``; ``1/2x`` is half of x. For an
            even power, the positive root is taken.

    Raises:
        ExpressionError: If the equation is not of that kind, or has its unknown in an exponent.

    Example::

        print(gtree.expressions.isolate("3x+5=20"))  # (20 - 5) / 3
    """
    text, shown = narrow(equation).translate(_POWERS), repr(equation[:60])
    unknowns, signs = len(UNKNOWN.findall(text)), text.count("=")
    if unknowns != 1 or signs != 1:
        fault = f"{signs} equals signs" if signs != 1 else f"{unknowns} occurrences of unknowns"
        raise ExpressionError(
            f"{shown} cannot be rearranged: it has {fault}, and needs exactly one. "
            "Write the answer as an expression."
        )
    text = _UNWRITTEN_PRODUCT.sub("*", UNKNOWN.sub("x", text))
    sides = sorted(text.split("="), key=lambda side: "x" not in side)
    try:
        unsolved, result = (read(side.replace("x", f"({_STAND_IN})")) for side in sides)
    except ExpressionError:
        raise ExpressionError(f"{shown} is not an equation of two expressions.") from None
    while len(unsolved) > 1:
        middle = _end_of_left(unsolved)
        symbol, left, right = unsolved[0], unsolved[1:middle], unsolved[middle:]
        if any(_STAND_IN in token for token in left):
            by = ["/", "1", *right] if symbol == "^" else right
            unsolved, result = left, [_INVERSES.get(symbol, "^"), *result, *by]
        elif symbol == "^":
            raise ExpressionError(f"{shown} has its unknown in an exponent.")
        elif symbol in "+*":
            unsolved, result = right, [_INVERSES[symbol], *result, *left]
        else:
            unsolved, result = right, [symbol, *left, *result]
    return infix(["-", "0", *result] if unsolved[0].startswith("-") else result)


def _end_of_left(prefix: list[str]) -> int:
    place = wanted = 1
    while wanted:
        wanted += 1 if prefix[place] in OPERATORS else -1
        place += 1
    return place
