"""Tables of formulas whose columns have no names, or none that gtree knows."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from gtree.io.code.notations import are_formulas

_LOGIC = re.compile(r"[=<>^|v#]\t\w\t\w")
"""A row of the logic data set that compares two variables, and so has no brackets."""


class Layout(NamedTuple):
    """How a table of formulas is laid out.

    Attributes:
        separator: The character between cells.
        header: gtree's name for each column, such as ``text`` or ``label``.
        first: The line number of the first row of data.
        file_header: The file's own names for the columns. It is empty if there is no header.
    """

    separator: str
    header: list[str]
    first: int
    file_header: list[str]


def formula_layout(start: Sequence[tuple[int, str]]) -> Layout | None:
    """Recognize a table of formulas from its first numbered lines, or return ``None``.

    Such a table has one or two columns of formulas, and at most one other, which holds the labels.
    """
    lines = [(number, line) for number, line in start if line.strip("\t,; ")]
    for separator in "\t,;" if lines else "":
        try:
            rows = [_cells(line, separator) for _, line in lines]
        except csv.Error:
            continue
        if (width := len(rows[len(rows) // 2])) < 2:
            continue
        # A line of another width is a title, unless it has a formula: then it is a faulty row.
        top = next(
            index
            for index, row in enumerate(rows)
            if len(row) == width or any(cell.startswith("(") for cell in row)
        )
        file_header = rows[top] if _is_header(rows[top], rows[top + 1 :]) else []
        first = top + 1 if file_header else top
        if header := _column_names([row for row in rows[first:] if len(row) == width]):
            return Layout(separator, header, lines[first][0], file_header)
    return None


def _cells(line: str, separator: str) -> list[str]:
    """Split a line, and drop the empty cells with which a spreadsheet pads it."""
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether each cell is a name that occurs nowhere in the rows below."""
    tokens = {token for cells in below for cell in cells for token in re.split(r"[\s()]", cell)}
    return bool(below) and all(
        len(cell) > 1 and cell[0].isalpha() and cell not in tokens and not are_formulas([cell])
        for cell in row
    )


def _column_names(rows: list[list[str]]) -> list[str] | None:
    if rows and all(_LOGIC.fullmatch("\t".join(row)) for row in rows):
        return ["label", "text_a", "text_b"]
    columns = list(zip(*rows, strict=True))
    has_formulas = list(map(are_formulas, columns))
    others = (
        cell
        for column, yes in zip(columns, has_formulas, strict=True)
        if not yes
        for cell in column
    )
    if sum(len(cell.split()) > 3 for cell in others) > len(rows) / 2:
        return None  # Sentences are no labels. The formulas may be their equations.
    if has_formulas.count(True) not in (1, 2) or has_formulas.count(False) > 1:
        return None
    names = iter(["text"] if sum(has_formulas) == 1 else ["text_a", "text_b"])
    return [next(names) if is_formulas else "label" for is_formulas in has_formulas]
