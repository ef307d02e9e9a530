"""The cells of an Excel workbook, as text."""

import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any
from zipfile import BadZipFile, ZipFile

from gtree.support.files import InputError, PathLike, check_unpacked

Sheet = tuple[str, list[str], Iterator[tuple[int, Sequence[Any]]]]
"""A sheet's name, the names of the other sheets, and its numbered rows."""


def read_sheets(path: PathLike) -> Iterator[Sheet]:
    """Yield each sheet of a workbook. :func:`cell_texts` reads the cells of a row."""
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            parts = archive.infolist()
        check_unpacked(path, sum(p.compress_size for p in parts), sum(p.file_size for p in parts))
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = load_workbook(path, read_only=True, data_only=True)
    except InputError:
        raise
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
    return "" if value is None else str(int(value) if whole else value)


def cell_texts(row: Sequence[Any], places: Iterable[int]) -> list[str]:
    """Return the texts at these places of a row.

    A formula gives the value that was saved with it, and an error such as #N/A gives ``""``.
    """
    from openpyxl.utils.escape import unescape

    return [
        unescape(cell_text(row[at].value)) if at < len(row) and row[at].data_type != "e" else ""
        for at in places
    ]


def _rows(path: PathLike, sheet: Any) -> Iterator[tuple[int, Sequence[Any]]]:
    number = 0
    try:
        for number, row in enumerate(sheet.rows, 1):
            yield number, row
    except (BadZipFile, SyntaxError, LookupError, ValueError, zlib.error) as error:
        raise InputError(path, number + 1, f"the sheet is damaged: {error}.") from None
