"""A column of numbers, with decimal points or decimal commas."""

import math
import re

from gtree.expressions.numbers import narrow
from gtree.support.files import InputError, PathLike

_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[,.][0-9]{3}")
_SPACED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?: [0-9]{3})+(?:[,.][0-9]+)?")
_ADVICE = "Write the scores with a decimal point, and nothing between the thousands."


class Scores:
    """Converts one file's score cells to floats: call it on each cell, and then :meth:`finish`.

    A cell such as ``1,250`` is ambiguous. It is read as 1.25 only if another cell, such as ``0,5``,
    shows that the file has decimal commas.
    """

    def __init__(self, path: PathLike) -> None:
        self.path, self.decimal_commas = path, False
        self.doubtful: dict[str, tuple[int, str]] = {}

    def __call__(self, line: int, cell: str) -> float:
        plain = " ".join(narrow(cell).split())
        is_spaced = _SPACED.fullmatch(plain)  # A cell has one number, so "1 500" cannot be two.
        try:
            score = float((plain.replace(" ", "") if is_spaced else plain).replace(",", "."))
        except ValueError:
            score = math.nan
        if not abs(score) < 1e18:
            cause = f"the score must be a number below 1e18, found {cell[:40]!r}."
            is_grouped = re.fullmatch(r"[+-]?[0-9]+(?:[,.][0-9]+){2,}", plain)
            raise InputError(self.path, line, f"{cause} {_ADVICE}" if is_grouped else cause)
        if _THOUSANDS.fullmatch(plain):
            self.doubtful.setdefault(plain[-4], (line, cell))
        elif "," in plain:
            self.decimal_commas = True
        return score

    def finish(self) -> None:
        """Raise an ``InputError`` if a cell is still ambiguous after all cells have been seen."""
        mark, name = (".", "point") if self.decimal_commas else (",", "comma")
        if mark in self.doubtful:
            line, cell = self.doubtful[mark]
            cause = f"the {name} in {cell!r} may mark decimals or thousands. {_ADVICE}"
            raise InputError(self.path, line, cause)
