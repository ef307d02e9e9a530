"""The rows of a CSV or TSV file."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice, tee

from gtree.io.tables.formulas import formula_layout
from gtree.io.tables.header import HEADER_WITHIN, Faults, Rows, Wanted, note_title
from gtree.support.files import InputError, PathLike, read_lines, report
from gtree.support.progress import note

_SEPARATORS = "\t,;|"
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_LEFT_OPEN = re.compile(r'(?:^|\t)"(?:[^"]|"")*+$')
_CLOSES = re.compile(r'(?:[^"]|"")*+"(?:\t|$)')


def separated_rows(wanted: Wanted, skipped: Faults) -> Rows:
    """Yield each row's line number and wanted cells. A blank row gives an empty dictionary."""
    path = wanted.path
    lines = read_lines(path, ends=True)
    top = list(islice(lines, HEADER_WITHIN))
    start = [(number, line.rstrip("\r\n")) for number, line in top]
    found = _find_header(wanted, start) or _implied_header(wanted, start)
    if found is None:
        raise wanted.no_header(line for _, line in start)
    header_line, separator, header, places = found

    # A verbatim cell keeps its leading spaces, but for one that the header has too.
    padding = " " if f"{separator} " in start[header_line - 1][1] else ""
    rest = chain(top[header_line:], lines)
    for number, cells in _rows(
        path, rest, separator, len(header), skipped, padding if wanted.verbatim else None
    ):
        if not any(cell.strip() for cell in cells) and (len(header) > 1 or cells != [""]):
            yield number, {}
            continue
        if cells == header and len(header) > 1:
            continue
        if len(cells) <= max(places.values()) or any(c.strip() for c in cells[len(header) :]):
            hint = "Is a cell missing, or is a row broken over two lines?"
            if len(cells) > len(header):
                hint = f"A cell that holds {separator!r} needs double quotes around it."
            cause = f"the header has {len(header)} columns, but this row has {len(cells)}. {hint}"
            report(InputError(path, number, cause), skipped)
            continue
        yield number, {column: cells[place] for column, place in places.items()}


def _implied_header(
    wanted: Wanted, start: list[tuple[int, str]]
) -> tuple[int, str, list[str], dict[str, int]] | None:
    """For a table of formulas, answer as if gtree's column names stood above its first row."""
    layout = formula_layout(start)
    if layout is None or not wanted.all_in(places := wanted.locate(layout.first, layout.header)):
        return None
    above = [number for number, line in start[: layout.first - 1] if line.strip("\t,; ")]
    if layout.file_header:
        note_title(wanted.path, above[-1], [line for _, line in start])
        pairs = zip(layout.file_header, layout.header, strict=False)
        read_as = ", ".join(f"{written!r} as '{name}'" for written, name in pairs)
        note(f"{wanted.path} holds formulas, and its columns are read so: {read_as}.")
    elif above:
        note(
            f"{wanted.path} has its first row on line {layout.first}; the lines above are skipped."
        )
    return layout.first - 1, layout.separator, layout.header, places


def _find_header(
    wanted: Wanted, lines: list[tuple[int, str]]
) -> tuple[int, str, list[str], dict[str, int]] | None:
    """Return the header's line number, separator and names, and the index of each wanted column."""
    for number, line in lines:
        for separator in _SEPARATORS:
            try:
                header = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            if wanted.all_in(places := wanted.locate(number, header)):
                note_title(wanted.path, number, [text for _, text in lines])
                return number, separator, header, places
    return None


def _rows(
    path: PathLike,
    lines: Iterator[tuple[int, str]],
    separator: str,
    width: int,
    skipped: Faults,
    padding: str | None,
) -> Iterator[tuple[int, list[str]]]:
    doubtful = []
    while numbered := next(lines, None):
        number, line = numbered[0], numbered[1].rstrip("\r\n")
        # Tab-separated corpora hold bare quotation marks, which must not join whole rows.
        is_whole = separator == "\t" and line.count("\t") == width - 1
        if is_whole and _LEFT_OPEN.search(line):
            lines, ahead = tee(lines)
            following = next((text.rstrip("\r\n") for _, text in ahead if text.strip()), None)
            del ahead  # It would keep every later line in memory.
            is_whole = width > 1 and (following is None or following.count("\t") >= width - 1)
            if is_whole and _CLOSES.match(following or ""):
                doubtful.append(number)
        if is_whole:
            yield number, [_unquote(cell) for cell in line.split("\t") if line.strip()]
            continue
        texts = (text for _, text in chain([numbered], lines))
        skip = padding is None or re.search(f'(^|[{separator}]) +"', line) is not None
        try:
            cells = next(csv.reader(texts, delimiter=separator, skipinitialspace=skip, strict=True))
        except csv.Error as error:
            cause = f'{error}. A quoted cell must end with a quote, and write one inside it as "".'
            report(InputError(path, number, cause), skipped)
            continue
        if padding is not None and cells:
            first, *others = cells
            indent = re.match(' *+(?!")', line) if skip else None
            others = others if skip else [cell.removeprefix(padding) for cell in others]
            cells = [(indent[0] if indent else "") + first, *others]
        yield number, cells
    if doubtful:
        note(
            f"a quote opens at {path}:{doubtful[0]} and closes on the next line. Both lines "
            "have all columns, so each is a row. If they are one, save the table as CSV."
        )


def _unquote(cell: str) -> str:
    match = _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell
