"""Named columns from a CSV, TSV, JSON, JSON Lines or xlsx file."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from gtree.io.formats import ONLY_FOR_GAMES
from gtree.io.progress import quietly, say
from gtree.io.text import InputError, PathLike, as_file, first_line, read_lines, report
from gtree.io.xlsx import cell_text, read_sheets

Columns = Mapping[str, Sequence[str]]
"""For each wanted column, the names that it may have in the file."""

Rows = Iterator[tuple[int, dict[str, str]]]
Faults = list[InputError] | None

_SEPARATORS = "\t,;|"
_HEADER_WITHIN = 50
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_JSON = json.JSONDecoder(parse_constant=lambda _: None)  # NaN is a missing value.
_NEXT_RECORD = re.compile(r"[^\s,]")


class MissingColumnError(InputError):
    """No line near the top of a table names all the wanted columns."""


def read_table(path: PathLike, columns: Columns, skipped: Faults = None) -> Rows:
    """Yield ``(line, {column: cell})`` for each row that is not empty.

    The header is the first line that has all the columns, in any letter case. That line also
    settles the separator, and what stands above it is a title. If ``skipped`` is a list, a faulty
    row adds its error to it and is passed over.
    """
    columns = {key: as_file(path).columns.get(key, names) for key, names in columns.items()}
    match Path(path).suffix.lower():
        case ".json":
            return _json_records(path, columns, skipped)
        case ".jsonl" | ".ndjson":
            return _json_rows(path, columns, skipped)
        case ".xlsx" | ".xlsm":
            return _sheet_rows(path, columns)
        case ".xls" | ".ods" | ".numbers":
            raise InputError(path, None, "save this spreadsheet as xlsx or CSV.")
        case ".npz":
            raise InputError(path, None, ONLY_FOR_GAMES)
    return _separated_rows(path, columns, skipped)


def has_columns(path: PathLike, columns: Columns) -> bool:
    try:
        with quietly():  # Its notes come when the table is read.
            next(read_table(path, columns, []), None)
    except MissingColumnError:
        return False
    return True


def _separated_rows(path: PathLike, columns: Columns, skipped: Faults) -> Rows:
    lines = read_lines(path)
    start = list(islice(lines, _HEADER_WITHIN))
    found = _find_header(path, start, columns)
    if found is None:
        raise _no_header(path, columns, [line for _, line in start])
    header_line, separator, header, places = found
    _note_title(path, header_line, [line for _, line in start])

    rest = chain(start[header_line:], lines)
    for number, cells in _rows(path, rest, separator, len(header), skipped):
        blank = not any(cell.strip() for cell in cells) and (len(header) > 1 or cells != [""])
        if blank or (cells == header and len(header) > 1):
            continue
        if len(cells) <= max(places.values()) or any(c.strip() for c in cells[len(header) :]):
            hint = "Is a cell missing, or is a row broken over two lines?"
            if len(cells) > len(header):
                hint = f"A cell that holds {separator!r} needs double quotes around it."
            cause = f"the header has {len(header)} columns, but this row has {len(cells)}. {hint}"
            report(InputError(path, number, cause), skipped)
            continue
        yield number, {column: cells[place].strip() for column, place in places.items()}


def _sheet_rows(path: PathLike, columns: Columns) -> Rows:
    """From the first sheet that has the columns."""
    seen: list[str] = []
    for name, others, rows in read_sheets(path):
        lines = []
        for number, header in islice(rows, _HEADER_WITHIN):
            lines.append(",".join(header).strip(","))
            if len(places := _locate(path, number, header, columns)) < len(columns):
                continue
            _note_title(path, number, lines)
            if others:
                say(f"Note: of {path}, the sheet {name!r} is read, and not {str(others)[1:-1]}.")
            for line, cells in rows:
                cells += [""] * (len(header) - len(cells))
                if any(cells) and (cells != header or len(header) == 1):
                    yield line, {column: cells[place] for column, place in places.items()}
            return
        seen += lines
    raise _no_header(path, columns, seen)


def _no_header(path: PathLike, columns: Columns, lines: Iterable[str]) -> InputError:
    wanted = ", ".join(f"'{names[0]}'" for names in columns.values())
    first = next((line for line in lines if line.strip()), "")
    cause = f"found no header with the columns {wanted}; the file starts {first[:60]!r}."
    return MissingColumnError(path, 1, f"{cause} {_name_them(columns)}")


def _name_them(columns: Columns) -> str:
    flags = {"right": "--pair-column", "label": "--label-column", "score": "--label-column"}
    flags |= {"equation": "--label-column", "text": "--text-column", "left": "--text-column"}
    named = ", ".join(flags[key] for key in columns if key in flags)
    return f"Name yours with {named}." if named else ""


def _note_title(path: PathLike, header_line: int, lines: Sequence[str]) -> None:
    if any(line.strip() for line in lines[: header_line - 1]):
        say(f"Note: {path} has its header on line {header_line}; the lines above are skipped.")


def _find_header(
    path: PathLike, lines: Iterable[tuple[int, str]], columns: Columns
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
    path: PathLike, lines: Iterator[tuple[int, str]], separator: str, width: int, skipped: Faults
) -> Iterator[tuple[int, list[str]]]:
    for number, line in lines:
        # Tab-separated corpora hold bare quotation marks, which must not join whole rows.
        goes_on = width == 1 and line.startswith('"') and line.count('"') % 2
        if separator == "\t" and line.count("\t") == width - 1 and not goes_on:
            if not line.strip():
                continue
            yield number, [_unquote(cell) for cell in line.split("\t")]
            continue
        texts = (text + "\n" for _, text in chain([(number, line)], lines))
        try:
            cells = next(csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            cause = f'{error}. A quoted cell must end with a quote, and write one inside it as "".'
            report(InputError(path, number, cause), skipped)
            continue
        yield number, cells


def _unquote(cell: str) -> str:
    match = _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def _json_rows(path: PathLike, columns: Columns, skipped: Faults) -> Rows:
    first = True
    for number, line in read_lines(path):
        if line.strip():
            try:
                yield number, _json_row(path, number, line, columns)
            except InputError as error:
                report(error, None if first and isinstance(error, MissingColumnError) else skipped)
            first = False


def _json_records(path: PathLike, columns: Columns, skipped: Faults) -> Rows:
    """An array of objects, or objects one after another, on any number of lines each."""
    if first_line(path).startswith("{") and first_line(path).endswith("}"):
        yield from _json_rows(path, columns, skipped)
        return
    text, number, seen = "\n".join(line for _, line in read_lines(path)), 1, 0
    inside = re.fullmatch(r"\s*\[(.*)\]\s*", text, re.DOTALL)
    end, stop = inside.span(1) if inside else (0, len(text))
    while found := _NEXT_RECORD.search(text, end, stop):
        number, seen = number + text.count("\n", seen, found.start()), found.start()
        try:
            record, end = _JSON.raw_decode(text, seen)
        except (ValueError, RecursionError) as error:
            cause = f"expected JSON objects: {getattr(error, 'msg', error)}."
            raise InputError(path, getattr(error, "lineno", number), cause) from None
        try:
            yield number, _record_row(path, number, record, columns)
        except InputError as error:
            report(error, None if isinstance(error, MissingColumnError) else skipped)


def _json_row(path: PathLike, number: int, line: str, columns: Columns) -> dict[str, str]:
    try:
        record = _JSON.decode(line)
    except (ValueError, RecursionError) as error:
        cause = f"expected one JSON object a line: {getattr(error, 'msg', error)}."
        raise InputError(path, number, cause) from None
    return _record_row(path, number, record, columns)


def _record_row(path: PathLike, number: int, record: object, columns: Columns) -> dict[str, str]:
    if not isinstance(record, dict):
        raise InputError(path, number, "expected one JSON object for each row.")
    places, values, row = _locate(path, number, list(record), columns), list(record.values()), {}
    for column, names in columns.items():
        if column not in places:
            raise MissingColumnError(
                path, number, f"'{names[0]}' is missing. {_name_them(columns)}"
            )
        if isinstance(value := values[places[column]], list | dict):
            raise InputError(path, number, f"'{names[0]}' must be a string or a number.")
        row[column] = cell_text(value)
    return row
