"""Reads marked texts from tables and from the files of published corpora."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from torch_geometric.data import Data

from gtree.io.formats import Format, Numbered, Reading, read_examples
from gtree.io.tables.columns import Columns, Faults, has_columns, read_table
from gtree.io.tables.examples import TEXT
from gtree.io.tables.records import holds_json, json_objects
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
from gtree.support.files import InputError, PathLike, as_file, first_line, report, suffix_of
from gtree.support.progress import quietly

_PART = 20_000
"""How many examples are parsed together."""
_EXAMPLES_SEEN = 20


class MarkedFiles(Format):
    """SemEval-2010's text files, the XML of SemEval-2014 and MAMS, and the ``$T$`` format."""

    holds = "texts with marked spans"
    suffixes = (".xml",)
    tasks = ("spans",)
    in_folders = False  # Most XML files are something else.

    def recognizes(self, path: PathLike) -> bool:
        return _reader(path) is not None

    def examples(self, path: PathLike, reading: Reading) -> Numbered:
        return marked_graphs(path, (_reader(path) or read_xml)(path), reading)

    def inputs(self, path: PathLike, reading: Reading) -> Iterator[tuple[int, Marked]]:
        if reading.task not in ("", *self.tasks):
            raise InputError(path, None, f"holds {self.holds}, and this model reads no spans.")
        return marked_texts(path, (_reader(path) or read_xml)(path), reading.faults)


def marked_examples(path: PathLike, pipeline: str, processes: int = 1) -> Iterator[Data]:
    """Yield a file's labelled examples, as graphs with ``span_mask``, ``label`` and ``source``."""
    return read_examples(path, Reading("spans", pipeline, processes))


def marked_graphs(path: PathLike, pending: Pending, reading: Reading) -> Numbered:
    """Parse labelled examples, which must all have the same number of spans."""
    count = None
    for part in chunks(marked_texts(path, pending, reading.faults, labelled=True), _PART):
        lines, texts = zip(*part, strict=True)
        graphs = parse_marked(texts, reading.pipeline, processes=reading.processes, cache=True)
        for line, data in zip(lines, graphs, strict=True):
            count, own = count or data.span_mask.size(1), data.span_mask.size(1)
            if own == count:
                data.pop("id", None)
                yield line, data
            else:
                cause = f"the examples above have {count} marked spans, and this one has {own}."
                reading.refuse(path, line, cause)


def marked_texts(
    path: PathLike, pending: Pending, skipped: Faults, *, labelled: bool = False
) -> Iterator[tuple[int, Marked]]:
    """Build and check each example, and yield it unparsed with its line."""
    for line, make in pending:
        try:
            marked = make()
            check_text(marked.text)
            if labelled and not (marked.spans and marked.attributes.get("label")):
                raise ValueError(f"the example has no {'label' if marked.spans else 'text'}.")
        except ValueError as error:
            report(InputError(path, line, str(error)), skipped)
            continue
        yield line, replace(marked, attributes={**marked.attributes, "source": f"{path}:{line}"})


def marked_rows(path: PathLike, skipped: Faults, *, labelled: bool) -> Pending:
    """The examples of a table or JSON file."""

    def made(row: dict[str, str]) -> Marked:
        return replace(from_row(row), attributes={"label": row.get("label", "")})

    if holds_json(path):
        named = as_file(path).columns
        return (
            (n, partial(from_record, record, named)) for n, record in json_objects(path, skipped)
        )
    columns = {**TEXT, **(LABEL if labelled else {}), **_span_columns(path)}
    # Offsets count the text's characters as the file has them.
    rows = read_table(
        path, columns, skipped, blank=not labelled, note_unused=labelled, verbatim=TEXT
    )
    return ((line, partial(made, row)) for line, row in rows)


def has_spans(path: PathLike) -> bool:
    """Whether half of a table's first rows mark spans, so that one faulty row does not decide."""
    if not os.path.isfile(path):
        return False
    try:
        with quietly():
            if holds_json(path):
                return _mostly_marked(make for _, make in marked_rows(path, [], labelled=False))
            # Only this name settles it. A column named target or subject often holds other things.
            if has_columns(path, {**TEXT, "usual": ("aspect",)}):
                return True
            rows = read_table(path, {**TEXT, **_span_columns(path)}, [], verbatim=TEXT)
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


def _reader(path: PathLike) -> Callable[[PathLike], Pending] | None:
    if suffix_of(path) in (".xlsx", ".xlsm", ".parquet") or holds_json(path):
        return None
    first = first_line(path)
    if suffix_of(path) == ".xml" or first.lower().startswith(("<?xml", "<sentences", "<reviews")):
        return read_xml
    if NUMBERED.fullmatch(first) or (numbered_start(path) and not has_columns(path, TEXT)):
        return read_numbered
    return read_placeholders if PLACEHOLDER in first else None


def _span_columns(path: PathLike) -> Columns:
    spans = SPANS if os.path.isfile(path) else {}
    return {key: names for key, names in spans.items() if has_columns(path, {**TEXT, key: names})}
