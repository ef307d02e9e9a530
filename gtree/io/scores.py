"""A column of numbers, with decimal points or decimal commas."""

import math
import re

from gtree.io.text import InputError, PathLike

_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[,.][0-9]{3}")


class Scores:
    """Reads a file's scores one by one. ``1,250`` is 1.25 only if another cell shows as much."""

    def __init__(self, path: PathLike) -> None:
        self.path, self.decimal_commas = path, False
        self.doubtful: dict[str, tuple[int, str]] = {}

    def __call__(self, line: int, cell: str) -> float:
        try:
            score = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            score = math.nan
        if not abs(score) < 1e9:
            cause = f"the score must be a number below 1e9, found {cell[:40]!r}."
            raise InputError(self.path, line, cause)
        if _THOUSANDS.fullmatch(cell):
            self.doubtful.setdefault(cell[-4], (line, cell))
        elif "," in cell:
            self.decimal_commas = True
        return score

    def finish(self) -> None:
        mark, name = (".", "point") if self.decimal_commas else (",", "comma")
        if mark in self.doubtful:
            line, cell = self.doubtful[mark]
            raise InputError(
                self.path,
                line,
                f"the {name} in {cell!r} may mark decimals or thousands. Write the scores with a "
                "decimal point, and nothing between the thousands.",
            )
