"""The rows of a JSON or JSON Lines file."""

import json
import re

from gtree.io.header import Faults, MissingColumnError, Rows, Wanted
from gtree.io.text import InputError, first_line, read_lines, report
from gtree.io.xlsx import cell_text

_JSON = json.JSONDecoder(parse_constant=lambda _: None)  # NaN is a missing value.
_NEXT_RECORD = re.compile(r"[^\s,]")


def json_lines(wanted: Wanted, skipped: Faults) -> Rows:
    """One object on each line."""
    first = True
    for number, line in read_lines(wanted.path):
        if line.strip():
            try:
                yield number, _line_row(wanted, number, line)
            except InputError as error:
                report(error, None if first and isinstance(error, MissingColumnError) else skipped)
            first = False


def json_records(wanted: Wanted, skipped: Faults) -> Rows:
    """An array of objects, or objects one after another, on any number of lines each."""
    path = wanted.path
    if first_line(path).startswith("{") and first_line(path).endswith("}"):
        yield from json_lines(wanted, skipped)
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
            yield number, _record_row(wanted, number, record)
        except InputError as error:
            report(error, None if isinstance(error, MissingColumnError) else skipped)


def _line_row(wanted: Wanted, number: int, line: str) -> dict[str, str]:
    try:
        record = _JSON.decode(line)
    except (ValueError, RecursionError) as error:
        cause = f"expected one JSON object a line: {getattr(error, 'msg', error)}."
        raise InputError(wanted.path, number, cause) from None
    return _record_row(wanted, number, record)


def _record_row(wanted: Wanted, number: int, record: object) -> dict[str, str]:
    path = wanted.path
    if not isinstance(record, dict):
        raise InputError(path, number, "expected one JSON object for each row.")
    places, values, row = wanted.locate(number, list(record)), list(record.values()), {}
    for column, names in wanted.columns.items():
        if column not in places:
            raise MissingColumnError(path, number, f"'{names[0]}' is missing. {wanted.advice()}")
        if isinstance(value := values[places[column]], list | dict):
            raise InputError(path, number, f"'{names[0]}' must be a string or a number.")
        row[column] = cell_text(value)
    return row
