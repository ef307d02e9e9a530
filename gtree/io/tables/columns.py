"""Named columns from a CSV, TSV, JSON, JSON Lines, xlsx or Parquet file."""

import re
from collections.abc import Collection, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from gtree.io.tables.header import (
    HEADER_WITHIN,
    Columns,
    Faults,
    MissingColumnError,
    Rows,
    Wanted,
    note_title,
)
from gtree.io.tables.parquet import parquet_rows
from gtree.io.tables.records import holds_json, json_rows
from gtree.io.tables.separated import separated_rows
from gtree.io.tables.xlsx import cell_texts, read_sheets
from gtree.support.files import File, InputError, PathLike, as_file, suffix_of
from gtree.support.progress import note, quietly

__all__ = ["Columns", "Faults", "MissingColumnError", "Rows", "has_columns", "read_table"]

_NAMES_SHOWN = 8
_LINE_END = re.compile("\r\n?")

_noted: set[tuple[Path, str, tuple[str, ...]]] = set()


def read_table(
    path: PathLike,
    columns: Columns,
    skipped: Faults = None,
    *,
    blank: bool = False,
    note_unused: bool = False,
    verbatim: Collection[str] = (),
) -> Rows:
    """Yield ``(line, {column: cell})`` for each row of a table that is not empty.

    The header is the first line that has all the wanted columns, in any letter case. That line also
    decides the separator. Any lines above it are skipped as a title.

    Args:
        path: A CSV, TSV, JSON, JSON Lines, xlsx or Parquet file.
        columns: For each wanted column, the names that it may have in the file.
        skipped: If this is a list, a faulty row is skipped, and its error is appended here.
        blank: Also yield the empty rows above the last full one, with empty cells.
        note_unused: Name the file's other columns in a note, once. This applies only if ``path`` is
            a :class:`File`, as a user's paths are, so that the built-in data sets stay quiet.
        verbatim: The columns whose cells are not stripped, and keep their kind of line ends.
    """
    named = as_file(path).columns
    wanted = Wanted(path, {key: named.get(key, names) for key, names in columns.items()}, verbatim)
    rows: Rows = ((line, row and _tidy(row, verbatim)) for line, row in _rows(wanted, skipped))
    rows = _with_blanks(rows, columns) if blank else (row for row in rows if row[1])
    return _with_note(wanted, rows) if note_unused and isinstance(path, File) else rows


def has_columns(path: PathLike, columns: Columns) -> bool:
    """Whether a table's header has all these columns."""
    try:
        with quietly():  # Its notes come when the table is read.
            next(read_table(path, columns, []), None)
    except MissingColumnError:
        return False
    return True


def _rows(wanted: Wanted, skipped: Faults) -> Rows:
    match suffix_of(wanted.path):
        case ".xlsx" | ".xlsm":
            return _sheet_rows(wanted)
        case ".parquet":
            return parquet_rows(wanted)
        case ".xls" | ".ods" | ".numbers":
            raise InputError(wanted.path, None, "save this spreadsheet as xlsx or CSV.")
    return (json_rows if holds_json(wanted.path) else separated_rows)(wanted, skipped)


def _tidy(row: dict[str, str], verbatim: Collection[str]) -> dict[str, str]:
    return {k: c if k in verbatim else _LINE_END.sub("\n", c.strip()) for k, c in row.items()}


def _with_blanks(rows: Rows, columns: Columns) -> Rows:
    blanks: list[int] = []
    for line, row in rows:
        if row:
            yield from ((above, dict.fromkeys(columns, "")) for above in blanks)
            yield line, row
            blanks.clear()
        else:
            blanks.append(line)


def _with_note(wanted: Wanted, rows: Rows) -> Rows:
    yield from rows
    file, names = Path(wanted.path).resolve(), tuple(wanted.unused)
    key = file.parent, re.sub("[0-9]", "", file.name), names  # Numbered parts are one file.
    if names and key not in _noted:
        _noted.add(key)
        shown = ", ".join(repr(name[:40]) for name in names[:_NAMES_SHOWN])
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        note(f"these columns of {wanted.path} are not used: {shown}{more}.")


def _sheet_rows(wanted: Wanted) -> Rows:
    """From the first sheet that has the columns. A blank row has no cells."""
    path, seen = wanted.path, list[str]()
    for name, others, rows in read_sheets(path):
        lines = []
        for number, top in islice(rows, HEADER_WITHIN):
            header = [cell.strip() for cell in cell_texts(top, range(len(top)))]
            while header and not header[-1]:  # Cells that are only formatted.
                header.pop()
            lines.append(",".join(header).strip(","))
            if not wanted.all_in(places := wanted.locate(number, header)):
                continue
            note_title(path, number, lines)
            if others:
                note(f"of {path}, the sheet {name!r} is read, and not {str(others)[1:-1]}.")
            yield from ((n, _sheet_row(row, header, places) if row else {}) for n, row in rows)
            return
        seen += lines
    raise wanted.no_header(seen)


def _sheet_row(row: Sequence[Any], header: list[str], places: dict[str, int]) -> dict[str, str]:
    """The wanted cells, or none if the row is blank or repeats the header."""
    cells = dict(zip(places, cell_texts(row, places.values()), strict=True))
    if all(cells[column].strip() == header[place] for column, place in places.items()):
        is_header = [cell.strip() for cell in cell_texts(row, range(len(header)))] == header
        return {} if is_header and len(header) > 1 else cells
    within = (str(cell.value or "") for cell in row[: len(header)])
    return cells if any(map(str.strip, chain(cells.values(), within))) else {}
