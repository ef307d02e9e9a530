"""A solver's answer, as JSON values and as a line of text."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from torch_geometric.data import Data

from gtree.expressions import Value, format_value
from gtree.expressions.arithmetic import apply, fold
from gtree.expressions.notation import infix
from gtree.expressions.numbers import literal_value
from gtree.tasks.solve.scoring import value_of


def answer_for(problem: Data, prefix: list[str]) -> dict[str, Any]:
    """Return the answer for a parsed problem. ``prefix`` is empty for a text without words."""
    value = value_of(prefix) if prefix else None
    return {
        "text": problem.text,
        "equation": infix(prefix) if prefix else None,
        "prefix": " ".join(prefix) or None,
        "answer": None if value is None or not -1e300 < value < 1e300 else float(value),
        "exact": None if value is None else format_value(value),
        "numbers": list(problem.literals),
    }


def best_equations(
    trees: Iterable[tuple[list[str], float]], most: int, first: Sequence[str] = ()
) -> list[dict[str, Any]]:
    """List the likeliest equations, given each one's prefix tokens and log probability.

    Equations with the same tokens are merged, and their probabilities added. The equation ``first``
    leads the list, if it is among them.
    """
    mass: dict[tuple[str, ...], float] = defaultdict(float)
    for prefix, log_prob in trees:
        mass[tuple(prefix)] += math.exp(log_prob)
    ranked = sorted(mass, key=lambda tokens: (tokens != tuple(first), -mass[tokens]))
    return [
        {"equation": infix(tokens), "exact": format_value(value_of(list(tokens)))}
        | {"probability": min(mass[tokens], 1.0), "work": _work(tokens)}
        for tokens in ranked[:most]
    ]


def _work(prefix: Sequence[str]) -> list[str]:
    """Each operation in the order in which one would do it, as in ``3 * 12 = 36``."""

    def join(symbol: str, *sides: tuple[Value, list[str]]) -> tuple[Value, list[str]]:
        (a, before), (b, after) = sides
        value, shown = apply(symbol, a, b), infix([symbol, format_value(a), format_value(b)])
        return value, [*before, *after, f"{shown} = {format_value(value)}"]

    return fold(prefix, lambda token: (literal_value(token), list[str]()), join)[1]


def cells_of(answer: dict[str, Any]) -> list[str]:
    """Return the columns to print for an answer, a decoder's step or one of the best equations.

    An answer also lists the text's numbers, unless its equation uses them all.
    """
    if "stack" in answer:
        return [answer["symbol"], " | ".join(answer["stack"])]
    if "work" in answer:
        line = f"{answer['equation']} = {answer['exact']}"
        return [f"{answer['probability']:.3f}", line, "; ".join(answer["work"])]
    if not answer["equation"]:
        return ["-"]
    cells = [f"{answer['equation']} = {answer['exact'] or 'no value'}"]
    numbers = answer.get("numbers", [])
    if any(number not in answer["prefix"].split() for number in numbers):
        cells.append(f"numbers: {', '.join(numbers)}")
    return cells
