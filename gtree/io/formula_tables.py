"""Tables of formulas whose columns have no names, or none that gtree knows."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from gtree.io.formulas import is_formula, notation_of

_LOGIC = re.compile(r"[=<>^|v#]\t\w\t\w")
"""A line of the logic data, whose first file has no formula with brackets."""


class Layout(NamedTuple):
    """``header`` has gtree's names for the columns. ``first`` is the line of the first row."""

    separator: str
    header: list[str]
    first: int


def formula_layout(start: Sequence[tuple[int, str]]) -> Layout | None:
    """From a file's first lines: one or two columns of formulas, and perhaps one of labels."""
    lines = [(number, line) for number, line in start if line.strip("\t,; ")]
    if lines and all(_LOGIC.fullmatch(line) for _, line in lines):
        return Layout("\t", ["label", "text_a", "text_b"], lines[0][0])
    if not any("(" in line for _, line in lines):
        return None
    for separator in "\t,;":
        try:
            rows = [
                [c.strip() for c in next(csv.reader([s], delimiter=separator))] for _, s in lines
            ]
        except csv.Error:
            continue
        width = len(rows[len(rows) // 2])
        skip = _rows_above_data(rows, width)
        columns = list(zip(*(row for row in rows[skip:] if len(row) == width), strict=True))
        formulas = [notation_of(column) is not None for column in columns]
        if width > 1 and 1 <= sum(formulas) <= 2 and width - sum(formulas) <= 1:
            names = iter(["text"] if sum(formulas) == 1 else ["text_a", "text_b"])
            return Layout(
                separator, [next(names) if f else "label" for f in formulas], lines[skip][0]
            )
    return None


def _rows_above_data(rows: list[list[str]], width: int) -> int:
    """A title has another width. A header has names that occur in no row below it."""
    skip = next(number for number, row in enumerate(rows) if len(row) == width)
    below = {
        token for row in rows[skip + 1 :] for cell in row for token in re.split(r"[\s()]", cell)
    }
    is_header = all(
        len(cell) > 1 and cell[0].isalpha() and not is_formula(cell) and cell not in below
        for cell in rows[skip]
    )
    return skip + 1 if is_header and below else skip
