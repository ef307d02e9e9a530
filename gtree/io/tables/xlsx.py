"""The cells of an Excel workbook, as text."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from zipfile import BadZipFile

from gtree.support.files import InputError, PathLike

Sheet = tuple[str, list[str], Iterator[tuple[int, list[str]]]]
"""A sheet's name, the names of the other sheets, and its numbered rows."""


def read_sheets(path: PathLike) -> Iterator[Sheet]:
    """Yield each sheet of a workbook.

    A cell with a formula gives the value that was saved with it. An error such as #N/A gives
    ``""``.
    """
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = load_workbook(path, read_only=True, data_only=True)
    except (OSError, BadZipFile, KeyError, ValueError, SyntaxError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is no workbook, or has a password"
        raise InputError(path, None, f"cannot be read: {cause}.") from None
    with closing(book):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs record too small a range.
            others = [name for name in book.sheetnames if name != sheet.title]
            yield sheet.title, others, _rows(path, sheet)


def cell_text(value: Any) -> str:
    """Return a cell's value as the text that a CSV file would have for it."""
    whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else str(int(value) if whole else value).strip()


def _rows(path: PathLike, sheet: Any) -> Iterator[tuple[int, list[str]]]:
    from openpyxl.utils.escape import unescape

    number = 0
    try:
        for number, row in enumerate(sheet.rows, 1):
            values = (None if cell.data_type == "e" else cell.value for cell in row)
            yield number, [unescape(cell_text(value)) for value in values]
    except (BadZipFile, SyntaxError, LookupError, ValueError, zlib.error) as error:
        raise InputError(path, number + 1, f"the sheet is damaged: {error}.") from None
