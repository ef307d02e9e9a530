"""Math word problems from a table of texts and equations."""

import re
from collections.abc import Iterator
from fractions import Fraction

from torch_geometric.data import Data

from gtree.expressions import ExpressionError, Value, evaluate, find_numbers, format_value
from gtree.expressions.notation import infix, read
from gtree.expressions.numbers import narrow
from gtree.expressions.unknowns import UNKNOWN, isolate
from gtree.io.formats import Reading, read_examples
from gtree.io.tables.columns import Columns, Faults, Rows, has_columns, read_table
from gtree.io.tables.examples import EQUATION
from gtree.io.text.spacy import check_text
from gtree.support.files import InputError, PathLike, as_file, report
from gtree.support.progress import note

PROBLEM: Columns = {"text": ("text", "original_text", "question", "problem")}

TOLERANCE = 1e-4
"""Two answers count as equal if they differ by at most this much."""
MAX_CHARACTERS, MAX_NUMBERS = 3_000, 100
"""The limits for one problem."""

_MASK = re.compile(r"\bnumber([0-9]{1,3})\b")
_UNKNOWN = re.compile(r"\s*[A-Za-z?]?\s*")
_FLOAT = re.compile(r"-?[0-9]{1,20}(\.[0-9]{0,20})?e[-+]?[0-9]{1,2}", re.IGNORECASE)


def read_problems(path: PathLike, skipped: Faults = None) -> Iterator[Data]:
    """Read a table of word problems, and yield one ``Data`` without nodes for each row.

    Each has the strings ``text``, ``equation``, ``answer`` and ``source``. An equation that cannot
    be read is an error, unless its row has an answer. In that case ``equation`` is empty, with a
    note.

    Args:
        path: A table with the columns ``text`` and ``equation``, and perhaps ``answer``.
        skipped: If this is a list, a faulty row is skipped, and its error is appended here.
    """
    return read_examples(path, Reading("solve", "", faults=skipped))


def numbered_problems(path: PathLike, skipped: Faults) -> Iterator[tuple[int, Data]]:
    """As :func:`read_problems`, with each problem's line."""
    odd = dict[str, list[str]]()
    for line, row in problem_rows(path, EQUATION, skipped):
        try:
            data = make_problem(**row)
        except ValueError as error:
            report(InputError(path, line, str(error)), skipped)
            continue
        if not data.equation:
            odd.setdefault("cannot be read", []).append(str(line))
        elif not agree(evaluate(data.equation), data.answer):
            odd.setdefault("do not give their rows' answers", []).append(str(line))
        yield line, data
    for fault, lines in odd.items():
        shown = ", ".join(lines[:10])
        if len(lines) > 10:
            shown += f" and {len(lines) - 10:,} more"
        note(f"{path} has equations that {fault}, on the lines {shown}.")


def problem_rows(
    path: PathLike, others: Columns, skipped: Faults = None, *, blank: bool = False
) -> Rows:
    """Yield each row's line number and cells: the whole ``text``, and the columns in ``others``.

    If ``others`` is not empty, any ``answer`` column is read too. As in SVAMP's files, a
    ``question`` may follow a ``body``, and ``number0`` stands for the first value in the column
    ``numbers``.
    """
    columns = {**PROBLEM, **others}

    def has(*names: str) -> bool:
        return has_columns(path, {**columns, "other": names})

    optional = {"numbers": ("numbers",), **({"answer": ("answer", "ans")} if others else {})}
    wanted = as_file(path).columns.get("text", PROBLEM["text"])
    if next((name for name in wanted if has(name)), "").lower() == "question":
        if "text" not in as_file(path).columns and has("problem"):
            cause = "has both a 'problem' and a 'question'. Name the text with --text-column."
            raise InputError(path, None, cause)
        optional["body"] = ("body",)
    columns |= {key: names for key, names in optional.items() if has(*names)}
    for line, row in read_table(path, columns, skipped, blank=blank, note_unused=bool(others)):
        try:
            row = _unmasked(row)
            check_problem(row["text"])
        except ValueError as error:
            report(InputError(path, line, str(error)), skipped)
        else:
            yield line, row


def make_problem(text: str, equation: str, answer: str = "") -> Data:
    """Build one example for the task ``solve``. By default the answer is the equation's value."""
    check_problem(text)
    if not text.strip():
        raise ValueError("the text is empty.")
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


def check_problem(text: object) -> None:
    """Raise ``ValueError`` unless this is a string that is short enough for a solver."""
    if not isinstance(text, str):
        raise ValueError(f"a word problem is a string, not a {type(text).__name__}.")
    check_text(text)
    if len(text) > MAX_CHARACTERS or len(find_numbers(text)) > MAX_NUMBERS:
        raise ValueError(
            f"a problem may have {MAX_CHARACTERS:,} characters and {MAX_NUMBERS} numbers, and "
            f"{text[:30]!r}... has more."
        )


def agree(value: Value, answer: str) -> bool:
    """Whether a value equals the answer, within ``TOLERANCE``."""
    return value is not None and abs(Fraction(value) - Fraction(answer)) <= TOLERANCE


def _expression(equation: str) -> str:
    """From ``x = 1 + 2``, ``1 + 2 = 3``, ``x - 2 = 1`` or a bare expression, infix or prefix."""
    equation = narrow(equation)
    parts = [side for side in equation.split("=") if not _UNKNOWN.fullmatch(side)]
    if not parts:
        raise ExpressionError(f"the equation {equation[:60]!r} has no numbers.")
    if "=" in equation and any(UNKNOWN.search(_FLOAT.sub("", side)) for side in parts):
        return isolate(equation)
    sides = [_infix(side.strip()) for side in parts]
    chosen = max(sides, key=lambda side: len(read(side)), default="")
    value = evaluate(chosen)
    for other in map(evaluate, sides if len(sides) > 1 and value is not None else ()):
        if other is None or abs(Fraction(other) - Fraction(value or 0)) >= Fraction(1, 100):
            raise ExpressionError(f"the sides of {equation[:60]!r} are not equal.")
    return chosen


def _infix(side: str) -> str:
    if re.match(r"[-+*/^] ", side):
        try:
            return infix(read(side, "prefix"))
        except ExpressionError:
            if side[0] != "-":
                raise
    return side


def _answer(cell: str) -> Value:
    numbers = find_numbers(cell)
    if len(numbers) == 1 and numbers[0].end - numbers[0].start == len(
        cell
    ):  # "2-1/2" is no difference.
        return numbers[0].value
    try:
        return Fraction(cell) if _FLOAT.fullmatch(cell) else evaluate(cell)
    except ExpressionError:
        if len(numbers) != 1:  # Such as "9 (apples)".
            raise ValueError(f"the answer {cell[:40]!r} is not one number.") from None
        return numbers[0].value


def _unmasked(row: dict[str, str]) -> dict[str, str]:
    body, text = row.pop("body", ""), row["text"]
    if len(text) < len(body) or body[:20].lower() not in text.lower():
        row["text"] = f"{body} {text}".strip()
    values = [value.removesuffix(".0") for value in row.pop("numbers", "").split()]

    def value(match: re.Match[str]) -> str:
        if int(match[1]) >= len(values):
            raise ValueError(f"{match[0]} is not among the {len(values)} numbers of its row.")
        return values[int(match[1])]

    return {key: _MASK.sub(value, cell) for key, cell in row.items()} if values else row
