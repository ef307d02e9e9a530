"""Named columns from a CSV, TSV or JSON Lines file."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from gtree.io.progress import say
from gtree.io.text import InputError, PathLike, read_lines

Columns = Mapping[str, Sequence[str]]
"""For each wanted column, the names that it may have in the file."""

Lines = Iterable[tuple[int, str]]

_SEPARATORS = "\t,;|"
_HEADER_WITHIN = 50
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


def read_table(path: PathLike, columns: Columns) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield ``(line, {column: cell})`` for each row that is not empty.

    The header is the first line that has all the columns, in any letter case. That line also
    settles the separator, and what stands above it is a title.
    """
    if Path(path).suffix.lower() in (".jsonl", ".ndjson"):
        yield from _json_rows(path, columns)
        return

    lines = read_lines(path)
    start = list(islice(lines, _HEADER_WITHIN))
    found = _find_header(path, start, columns)
    if found is None:
        wanted = ", ".join(f"'{names[0]}'" for names in columns.values())
        first = next((line for _, line in start if line.strip()), "")
        raise InputError(
            path, 1, f"found no header with the columns {wanted}; the file starts {first[:60]!r}."
        )
    header_line, separator, header, places = found
    if any(line.strip() for _, line in start[: header_line - 1]):
        say(f"Note: {path} has its header on line {header_line}; the lines above are skipped.")

    for number, cells in _rows(path, chain(start[header_line:], lines), separator, len(header)):
        if not any(cell.strip() for cell in cells) or (cells == header and len(header) > 1):
            continue
        if len(cells) <= max(places.values()) or any(c.strip() for c in cells[len(header) :]):
            hint = "Is a cell missing, or is a row broken over two lines?"
            if len(cells) > len(header):
                hint = f"A cell that holds {separator!r} needs double quotes around it."
            cause = f"the header has {len(header)} columns, but this row has {len(cells)}. {hint}"
            raise InputError(path, number, cause)
        yield number, {column: cells[place].strip() for column, place in places.items()}


def _find_header(
    path: PathLike, lines: Lines, columns: Columns
) -> tuple[int, str, list[str], dict[str, int]] | None:
    for number, line in lines:
        for separator in _SEPARATORS:
            try:
                header = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            places = _locate(path, number, header, columns)
            if len(places) == len(columns):
                return number, separator, header, places
    return None


def _locate(path: PathLike, line: int, header: Sequence[str], columns: Columns) -> dict[str, int]:
    found = [_plain(name) for name in header]
    places = {}
    for column, names in columns.items():
        name = next((name for name in names if _plain(name) in found), None)
        if name is not None:
            if found.count(_plain(name)) > 1:
                raise InputError(path, line, f"two columns are named '{name}'.")
            places[column] = found.index(_plain(name))
    return places


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def _rows(
    path: PathLike, lines: Iterator[tuple[int, str]], separator: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    for number, line in lines:
        # Tab-separated corpora hold bare quotation marks, which must not join whole rows.
        if separator == "\t" and line.count("\t") == width - 1:
            yield number, [_unquote(cell) for cell in line.split("\t")]
            continue
        texts = (text + "\n" for _, text in chain([(number, line)], lines))
        try:
            cells = next(csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            cause = f'{error}. A quoted cell must end with a quote, and write one inside it as "".'
            raise InputError(path, number, cause) from None
        yield number, cells


def _unquote(cell: str) -> str:
    match = _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def _json_rows(path: PathLike, columns: Columns) -> Iterator[tuple[int, dict[str, str]]]:
    for number, line in read_lines(path):
        if not line.strip():
            continue
        try:
            record = json.loads(line, parse_constant=lambda _: None)  # NaN is a missing value.
        except (ValueError, RecursionError) as error:
            cause = f"expected one JSON object a line: {getattr(error, 'msg', error)}."
            raise InputError(path, number, cause) from None
        if not isinstance(record, dict):
            raise InputError(path, number, "expected one JSON object a line.")
        places, values = _locate(path, number, list(record), columns), list(record.values())
        row = {}
        for column, names in columns.items():
            value = values[places[column]] if column in places else None
            if not isinstance(value, str | int | float):
                raise InputError(path, number, f"'{names[0]}' must be a string or a number.")
            whole = isinstance(value, float) and value.is_integer()
            row[column] = str(int(value) if whole else value).strip()
        yield number, row
