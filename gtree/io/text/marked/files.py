"""Tells the formats of marked texts apart, and reads them for training or for prediction."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from torch_geometric.data import Data

from gtree.io.formats import file_format
from gtree.io.tables.columns import Columns, Faults, has_columns, read_table
from gtree.io.tables.examples import TEXT
from gtree.io.tables.records import json_objects
from gtree.io.text.marked.graphs import parse_marked
from gtree.io.text.marked.records import LABEL, SPANS, from_record, from_row
from gtree.io.text.marked.semeval import (
    NUMBERED,
    Pending,
    numbered_start,
    read_numbered,
    read_placeholders,
    read_xml,
)
from gtree.io.text.marked.text import PLACEHOLDER, Marked, has_marks, read_marks
from gtree.io.text.spacy import check_text
from gtree.support.chunks import chunks
from gtree.support.files import (
    InputError,
    PathLike,
    as_file,
    first_line,
    read_lines,
    report,
    suffix_of,
)
from gtree.support.progress import quietly

_PART = 20_000
"""How many examples are parsed together."""
_EXAMPLES_SEEN = 20


def marked_examples(
    path: PathLike, pipeline: str, processes: int = 1, skipped: Faults = None
) -> Iterator[Data]:
    """Yield a file's labelled examples, as graphs with ``span_mask``, ``label`` and ``source``.

    If ``skipped`` is a list, a faulty example is skipped, and its error is appended there.
    """
    pending = _published(path, skipped) or _rows(path, LABEL, skipped)
    count = None
    for part in chunks(_made(path, pending, skipped, labelled=True), _PART):
        for data in parse_marked(part, pipeline, processes=processes, cache=True):
            count = count or data.span_mask.size(1)
            if data.span_mask.size(1) == count:
                data.pop("id", None)
                yield data
            else:
                cause = (
                    f"the examples above have {count} marked spans, and this one has "
                    f"{data.span_mask.size(1)}."
                )
                report(InputError(path, int(data.source.rpartition(":")[2]), cause), skipped)
    if count is None and not skipped:
        raise InputError(path, None, "holds no examples.")


def marked_inputs(path: PathLike, *, table: bool = False) -> Iterator[Marked]:
    """Yield a file's marked texts, unparsed and with no need of labels, for prediction.

    A file of no known format has one marked text on each line, unless ``table`` is set.
    """
    pending = _published(path, None)
    if pending is None and file_format(path, "table" if table else "lines") != "lines":
        pending = _rows(path, {}, None, blank=True)
    lines = ((number, partial(read_marks, line)) for number, line in read_lines(path))
    return _made(path, pending or lines, None, labelled=False)


def holds_spans(path: PathLike) -> bool:
    """Whether a file holds texts with marked spans.

    A table or JSON file does if at least half of its first examples have a span, so that one
    faulty row does not decide.
    """
    if not os.path.isfile(path) or suffix_of(path) == ".npz":
        return False
    try:
        with quietly():
            if (pending := _published(path, [])) is not None:
                return not _is_json(path) or _mostly_marked(make for _, make in pending)
            if file_format(path) != "table":
                return False
            # Only this name settles it. A column named target or subject often holds other things.
            if has_columns(path, {**TEXT, "usual": ("aspect",)}):
                return True
            rows = read_table(path, {**TEXT, **_span_columns(path)}, [])
            return _mostly_marked(partial(_guess_spans, row) for _, row in rows)
    except ValueError:
        return False


def _mostly_marked(makers: Iterable[Callable[[], Marked]]) -> bool:
    has_span = []
    for make in islice(makers, _EXAMPLES_SEEN):
        try:
            has_span.append(bool(make().spans))
        except ValueError:
            has_span.append(False)
    return any(has_span) and 2 * sum(has_span) >= len(has_span)


def _guess_spans(row: dict[str, str]) -> Marked:
    """A number in a column such as ``target`` is a label, even if it occurs in the text."""
    if has_marks(row["text"]) or row.get("aspect", "").isdigit():
        return read_marks(row["text"])
    return from_row(row)


def _published(path: PathLike, skipped: Faults) -> Pending | None:
    """Return the examples of an XML, JSON, SemEval-2010 or ``$T$`` file; for others, ``None``."""
    if not os.path.isfile(path) or suffix_of(path) in (".xlsx", ".xlsm", ".parquet"):
        return None
    first = first_line(path)
    if suffix_of(path) == ".xml" or first.lower().startswith(("<?xml", "<sentences", "<reviews")):
        return read_xml(path)
    if _is_json(path):
        columns = as_file(path).columns
        records = json_objects(path, skipped)
        return ((line, partial(from_record, record, columns)) for line, record in records)
    if NUMBERED.fullmatch(first) or (numbered_start(path) and not has_columns(path, TEXT)):
        return read_numbered(path)
    return read_placeholders(path) if PLACEHOLDER in first else None


def _is_json(path: PathLike) -> bool:
    is_named_so = suffix_of(path) in (".json", ".jsonl", ".ndjson")
    return is_named_so or first_line(path).startswith('{"')


def _span_columns(path: PathLike) -> Columns:
    return {key: names for key, names in SPANS.items() if has_columns(path, {**TEXT, key: names})}


def _rows(path: PathLike, target: Columns, skipped: Faults, *, blank: bool = False) -> Pending:
    if (kind := file_format(path)) != "table":
        raise InputError(path, None, f"a file of {kind} has no marked spans.")

    def made(row: dict[str, str]) -> Marked:
        return replace(from_row(row), attributes={"label": row.get("label", "")})

    columns = {**TEXT, **target, **(_span_columns(path) if os.path.isfile(path) else {})}
    for line, row in read_table(path, columns, skipped, blank=blank, note_unused=not blank):
        yield line, partial(made, row)


def _made(path: PathLike, pending: Pending, skipped: Faults, *, labelled: bool) -> Iterator[Marked]:
    for line, make in pending:
        try:
            marked = make()
            check_text(marked.text)
            if labelled and not (marked.spans and marked.attributes.get("label")):
                raise ValueError(f"the example has no {'label' if marked.spans else 'text'}.")
        except ValueError as error:
            report(InputError(path, line, str(error)), skipped)
            continue
        yield replace(marked, attributes={**marked.attributes, "source": f"{path}:{line}"})
