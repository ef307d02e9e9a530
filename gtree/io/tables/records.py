"""The rows of a JSON or JSON Lines file."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from gtree.io.lists import LIST_COLUMNS, as_cell
from gtree.io.tables.header import Faults, MissingColumnError, Rows, Wanted
from gtree.io.tables.xlsx import cell_text
from gtree.support.files import (
    InputError,
    PathLike,
    as_file,
    first_line,
    read_lines,
    report,
    suffix_of,
)
from gtree.support.progress import note

JSON_SUFFIXES = ".json", ".jsonl", ".ndjson"

_RECORDS_SEEN = 100
_JSON = json.JSONDecoder(parse_constant=lambda _: None)  # NaN is a missing value.
_NEXT_RECORD = re.compile(r"[^\s,]")


def holds_json(path: PathLike) -> bool:
    """Whether the file is named as JSON, or has another suffix and starts with an object."""
    return suffix_of(path) in JSON_SUFFIXES or first_line(path).startswith('{"')


def first_records(path: PathLike) -> list[dict[str, Any]]:
    """The first objects of a JSON file, for telling its format. Any other file has none."""
    if not os.path.isfile(path) or not holds_json(path):
        return []
    try:
        return [record for _, record in islice(json_objects(path, []), _RECORDS_SEEN)]
    except InputError:  # Its reader will report it.
        return []


def is_nested(value: Any) -> bool:
    """Whether a value is an object, or a list that holds objects or lists."""
    members = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(member, list | tuple | Mapping) for member in members)


def note_nested_fields(path: PathLike) -> None:
    """Say what is lost by reading records as texts, unless the user has named their column."""
    records = [] if "text" in as_file(path).columns else first_records(path)
    if nested := [key for record in records for key in record if is_nested(record[key])]:
        note(
            f"{path} is read as texts, without the nested field {nested[0][:40]!r}. To read each "
            "record as a tree instead, pass --pipeline json."
        )


def json_rows(wanted: Wanted, skipped: Faults) -> Rows:
    """Yield each object's line number and wanted cells."""
    first = True
    for number, record in json_objects(wanted.path, skipped):
        try:
            yield number, _record_row(wanted, number, record)
        except InputError as error:
            report(error, None if first and isinstance(error, MissingColumnError) else skipped)
        first = False


def json_objects(path: PathLike, skipped: Faults = None) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object's line number and the object.

    The file may have one object on each line, an array of objects, or objects that simply follow
    one another.
    """
    first = first_line(path)
    named_so = suffix_of(path) in (".jsonl", ".ndjson") and not first.startswith("[")
    by_line = named_so or first[:1] + first[-1:] == "{}"
    for number, record in _one_a_line(path, skipped) if by_line else _in_a_row(path):
        if isinstance(record, dict):
            yield number, record
        else:
            report(InputError(path, number, "expected one JSON object for each row."), skipped)


def _one_a_line(path: PathLike, skipped: Faults) -> Iterator[tuple[int, Any]]:
    for number, line in read_lines(path):
        if line.strip():
            try:
                yield number, _JSON.decode(line)
            except (ValueError, RecursionError) as error:
                cause = f"expected one JSON object a line: {getattr(error, 'msg', error)}."
                report(InputError(path, number, cause), skipped)


def _in_a_row(path: PathLike) -> Iterator[tuple[int, Any]]:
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
        yield number, record


def _record_row(wanted: Wanted, number: int, record: dict[str, Any]) -> dict[str, str]:
    path = wanted.path
    places, values, row = wanted.locate(number, list(record)), list(record.values()), {}
    for column, names in wanted.columns.items():
        if column not in places:
            raise MissingColumnError(path, number, f"'{names[0]}' is missing. {wanted.advice()}")
        if isinstance(value := values[places[column]], list) and column in LIST_COLUMNS:
            value = as_cell(value)
        if isinstance(value, list | dict):
            raise InputError(path, number, f"'{names[0]}' must be a string or a number.")
        row[column] = cell_text(value)
    return row
