"""Tables, as an entry of the table of formats."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from gtree.graph import join_pair
from gtree.io.code.notations import NOTATIONS
from gtree.io.formats import Format, Numbered, Reading, has_data_suffix
from gtree.io.tables.columns import Columns, has_columns, read_table
from gtree.io.tables.examples import (
    EQUATION,
    LABEL,
    PAIR,
    PAIR_LABEL,
    SCORE,
    TEXT,
    parsed_rows,
    table_pipeline,
)
from gtree.io.tables.formulas import formula_layout
from gtree.io.tables.header import HEADER_WITHIN
from gtree.io.tables.problems import PROBLEM, numbered_problems, problem_rows
from gtree.io.tables.records import JSON_SUFFIXES, holds_json, note_nested_fields
from gtree.io.targets import with_targets
from gtree.io.text.marked.files import has_spans, marked_graphs, marked_rows, marked_texts
from gtree.io.text.spacy import from_text
from gtree.support.files import InputError, PathLike, as_file, first_lines
from gtree.support.progress import note, quietly

_ID: Columns = {"id": ("id", "idx", "uid", "guid", "pair_id", "sentence_id", "sent_id")}
_SAVE_AS_XLSX = ".xls", ".ods", ".numbers"
_COLUMNS = {
    "classify": (TEXT, LABEL),
    "regress": (TEXT, SCORE),
    "relate": (PAIR, SCORE),
    "entail": (PAIR, PAIR_LABEL),
}
"""For each task, the columns of its texts and the column of its target."""


class Tables(Format):
    """Rows with named columns, whichever kind of file holds them."""

    holds = "a table"
    suffixes = (".csv", ".tsv", *JSON_SUFFIXES, ".xlsx", ".xlsm", ".parquet", *_SAVE_AS_XLSX)
    tasks = (*_COLUMNS, "spans", "solve")
    assumed = True

    def recognizes(self, path: PathLike) -> bool:
        if has_data_suffix(path) or not os.path.isfile(path):
            return super().recognizes(path)
        try:
            has_header = any(_has(path, {**texts, **target}) for texts, target in _COLUMNS.values())
        except InputError:  # The format that is assumed in the end will report it.
            return False
        start = list(first_lines(path, HEADER_WITHIN))
        return has_header or holds_json(path) or formula_layout(start) is not None

    def guess_task(self, path: PathLike) -> str:
        if has_spans(path):
            return "spans"
        # Only an equation column with a usual name counts, since --label-column may name any.
        if _has(path, {**PROBLEM, "usual": EQUATION["equation"]}):
            return "solve"
        if _has(path, PAIR):
            return "entail" if _has_pair_labels(path) else "relate"
        is_scored = _has(path, {**TEXT, **SCORE}) and not _has(path, {**TEXT, **LABEL})
        return "regress" if is_scored else "classify"

    def examples(self, path: PathLike, reading: Reading) -> Numbered:
        if reading.task == "spans":
            return marked_graphs(path, marked_rows(path, reading.faults, labelled=True), reading)
        if reading.task == "solve":
            return numbered_problems(path, reading.faults)
        texts, target = _COLUMNS[reading.task]
        (key,) = target
        if texts is TEXT:
            note_nested_fields(path)
        parsed = parsed_rows(
            path, texts, target, reading.pipeline, reading.processes, reading.faults
        )
        rows = (
            (line, join_pair(*sides) if texts is PAIR else sides[0], row[key])
            for line, row, sides in parsed
        )
        if reading.task == "entail":
            return with_targets(path, _decided(path, rows), reading)
        return with_targets(path, rows, reading)

    def check(self, path: PathLike, reading: Reading) -> Numbered:
        if reading.task == "solve":
            problems = list(numbered_problems(path, reading.faults))
            trees = from_text([data.text for _, data in problems], reading.pipeline, cache=True)
            return zip((line for line, _ in problems), trees, strict=True)
        texts, target = _COLUMNS.get(reading.task, ({}, {}))
        is_expected = not texts or "label" in as_file(path).columns or not os.path.isfile(path)
        if is_expected or has_columns(path, {**texts, **target}):
            return self.examples(path, reading)
        note(f"{path} has no column of labels or scores. Name it with --label-column.")
        rows = parsed_rows(path, texts, {}, reading.pipeline, skipped=reading.faults)
        return ((line, data) for line, _, sides in rows for data in sides)

    def inputs(self, path: PathLike, reading: Reading) -> Iterator[tuple[Any, ...]]:
        """A blank row gives a blank input, so that the answers line up with the rows."""
        columns, faults = reading.columns, reading.faults
        values: Iterable[tuple[int, Any]]
        if reading.task == "spans" or (not reading.task and has_spans(path)):
            values = marked_texts(path, marked_rows(path, faults, labelled=False), faults)
        elif reading.task == "solve":
            values = (
                (line, row["text"]) for line, row in problem_rows(path, {}, faults, blank=True)
            )
        elif reading.task:
            rows = read_table(path, columns, faults, blank=True)
            values = ((line, _as_input(*row.values())) for line, row in rows)
        else:  # No model knows the notation.
            read = NOTATIONS.get(table_pipeline(path, TEXT, reading.pipeline), str)
            values = ((line, read(row["text"])) for line, row in read_table(path, TEXT, faults))
        return _with_ids(path, values, reading) if reading.task else iter(values)


def _as_input(*texts: str) -> str | tuple[str, ...]:
    return texts[0] if len(texts) == 1 else texts


def _has(path: PathLike, columns: Columns) -> bool:
    """As ``has_columns``, but a pipe is not looked at, since it can be read only once."""
    return os.path.isfile(path) and has_columns(path, columns)


def _has_pair_labels(path: PathLike) -> bool:
    """Whether a table of pairs has labels, and not scores."""
    if not _has(path, {**PAIR, **SCORE}):
        return _has(path, {**PAIR, **PAIR_LABEL})
    cells = [row["score"] for _, row in islice(read_table(path, {**PAIR, **SCORE}, []), 100)]
    is_snli = _has(path, {"usual": ("premise",), "usual too": ("label",)})
    if is_snli and all(cell.lstrip("-").removesuffix(".0").isdigit() for cell in cells):
        return True
    worded = sum(cell[:1].isalpha() or not any(map(str.isdigit, cell)) for cell in cells if cell)
    return worded > len(cells) / 2


def _decided(
    path: PathLike, rows: Iterable[tuple[int, Any, str]]
) -> Iterator[tuple[int, Any, str]]:
    """Leave out the pairs on whose label SNLI's annotators did not agree."""
    dash = {"-"} if _has(path, {"usual": ("gold_label",)}) else set()
    marks, lines = dash | _minus_one_if_no_label(path), list[int]()
    for line, data, label in rows:
        if label in marks:
            lines.append(line)
        else:
            yield line, data, label
    if lines:
        note(
            f"pairs marked '-' or -1 have no label, and are left out: {len(lines):,}, from "
            f"{path}:{lines[0]} on."
        )


def _minus_one_if_no_label(path: PathLike) -> set[str]:
    """The spellings of -1, unless it is a class, as it is among -1, 0 and 1."""
    if not os.path.isfile(path):
        return set()
    with quietly():
        rows = read_table(path, {**PAIR, **PAIR_LABEL}, [])
        counts = Counter(row["label"].removesuffix(".0") for _, row in rows)
    marked, numbers = counts.pop("-1", 0), {c for c in counts if c.lstrip("-").isdigit()}
    is_rare = marked <= max(2, counts.total() / 10) and _has(path, {"usual": ("premise",)})
    is_no_label = numbers <= {"0", "1", "2"} and (not numbers or "2" in numbers or is_rare)
    return {"-1", "-1.0"} if is_no_label else set()


def _with_ids(
    path: PathLike, values: Iterable[tuple[int, Any]], reading: Reading
) -> Iterator[tuple[Any, ...]]:
    """Add each row's id, if the table has such a column. Rows are matched by their lines."""
    wanted = {**reading.columns, **_ID}
    if "id" not in as_file(path).columns and not _has(path, wanted):
        yield from values
        return
    without_id: list[InputError] = []
    rows = read_table(path, wanted, without_id, blank=True)
    upcoming, unmatched = None, set[int | None]()
    for line, value in values:
        with quietly():  # The table's notes come with its texts.
            while upcoming is None or upcoming[0] < line:
                upcoming = next(rows, (sys.maxsize, {}))
        # One line of a JSON file may hold many rows. After a fault there, they cannot be matched.
        for fault in (*without_id, *(reading.faults or ())):
            if fault.line == line and line not in unmatched:
                note(f"answers lack their ids, because of {fault}")
            unmatched.add(fault.line)
        without_id.clear()
        if upcoming[0] == line and line not in unmatched:
            yield line, value, upcoming[1]["id"]
            upcoming = None
        else:
            yield line, value
