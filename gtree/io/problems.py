"""Math word problems from a table of texts and equations."""

import os
import re
from collections.abc import Iterator

from torch_geometric.data import Data

from gtree.expressions import ExpressionError, Value, evaluate, format_value
from gtree.expressions.notation import infix, read
from gtree.expressions.numbers import find_numbers, narrow
from gtree.io.examples import EQUATION, check_texts
from gtree.io.formats import file_format
from gtree.io.tables import Columns, has_columns, read_table
from gtree.io.text import InputError, PathLike

PROBLEM: Columns = {"text": ("text", "original_text", "problem", "question")}
_OPTIONAL: Columns = {"answer": ("answer", "ans"), "numbers": ("numbers",), "body": ("body",)}

_MASK = re.compile(r"\bnumber([0-9]{1,3})\b")
_UNKNOWN = re.compile(r"\s*[A-Za-z?]\s*")


def read_problems(path: PathLike) -> Iterator[Data]:
    """Graphs without nodes, with ``text``, ``equation``, ``answer`` and ``source`` as strings.

    An equation that cannot be read is left empty if its row has an answer, and is else an error.
    """
    if file_format(path) != "table":
        raise InputError(path, None, "this task learns from a table of texts and equations.")
    columns = {**PROBLEM, **EQUATION}
    columns |= {
        k: names for k, names in _OPTIONAL.items() if has_columns(path, {**columns, k: names})
    }
    data = None
    for line, row in read_table(path, columns):
        try:
            data = make_problem(**_unmasked(row))
        except ValueError as error:
            raise InputError(path, line, str(error)) from None
        check_texts(path, line, [data.text])
        data.source = f"{os.fspath(path)}:{line}"
        yield data
    if data is None:
        raise InputError(path, None, "holds no examples.")


def make_problem(text: str, equation: str, answer: str = "") -> Data:
    """One example for the task ``solve``. By default the answer is the equation's value."""
    if not text.strip():
        raise ValueError("the text is empty.")
    find_numbers(text, words=False)  # Refuses one that is too long.
    try:
        equation = _expression(equation)
    except ExpressionError:
        if not answer:
            raise
        equation = ""
    value = _answer(answer) if answer else evaluate(equation)
    if value is None:
        raise ValueError(f"{(answer or equation)[:60]!r} has no value.")
    return Data(num_nodes=0, text=text, equation=equation, answer=format_value(value))


def _expression(equation: str) -> str:
    """From ``x = 1 + 2``, ``1 + 2 = 3`` or a bare expression, infix or prefix."""
    sides = [side for side in narrow(equation).split("=") if not _UNKNOWN.fullmatch(side)]
    longest = max(sides, key=len, default="").strip()
    for side in sides:
        if side.strip() not in (longest, ""):
            read(side)
    if re.match(r"[-+*/^] ", longest):
        try:
            return infix(read(longest, "prefix"))
        except ExpressionError:
            if longest[0] != "-":
                raise
    read(longest)
    return longest


def _answer(cell: str) -> Value:
    try:
        return float(cell) if re.fullmatch(r"-?[0-9.]+e[-+]?[0-9]{1,2}", cell) else evaluate(cell)
    except ValueError:
        found = find_numbers(cell, words=False)  # Such as "9 (apples)".
        if len(found) != 1 or re.search("[0-9],[0-9]", cell):
            raise ValueError(f"the answer {cell[:40]!r} is not one number.") from None
        return found[0].value


def _unmasked(row: dict[str, str]) -> dict[str, str]:
    """SVAMP's tables have ``number0`` for each number, and its JSON the question apart."""
    body, text = row.pop("body", ""), row["text"]
    if len(text) < len(body) or body[:20].lower() not in text.lower():
        row["text"] = f"{body} {text}"
    values = [value.removesuffix(".0") for value in row.pop("numbers", "").split()]

    def value(match: re.Match[str]) -> str:
        if int(match[1]) >= len(values):
            raise ValueError(f"{match[0]} is not among the {len(values)} numbers of its row.")
        return values[int(match[1])]

    return {key: _MASK.sub(value, cell) for key, cell in row.items()} if values else row
