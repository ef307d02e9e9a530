"""A solver's answer, as JSON values and as a line of text."""

from typing import Any

from torch_geometric.data import Data

from gtree.expressions import format_value
from gtree.expressions.notation import infix
from gtree.tasks.solve.scoring import value_of


def answer_for(problem: Data, prefix: list[str]) -> dict[str, Any]:
    """From a parsed problem and its equation, which is empty for a text without words."""
    value = value_of(prefix) if prefix else None
    return {
        "text": problem.text,
        "equation": infix(prefix) if prefix else None,
        "prefix": " ".join(prefix) or None,
        "answer": None if value is None or not -1e300 < value < 1e300 else float(value),
        "exact": None if value is None else format_value(value),
        "numbers": list(problem.literals),
    }


def cells_of(answer: dict[str, Any]) -> list[str]:
    """Of an answer or of one of its steps. The numbers follow, unless the equation has them all."""
    if "stack" in answer:
        return [answer["symbol"], " | ".join(answer["stack"])]
    if not answer["equation"]:
        return ["-"]
    cells = [f"{answer['equation']} = {answer['exact'] or 'no value'}"]
    numbers = answer.get("numbers", [])
    if any(number not in answer["prefix"].split() for number in numbers):
        cells.append(f"numbers: {', '.join(numbers)}")
    return cells
