"""Labelled sentences and scored pairs from a user's file.

Each graph gets ``source``, its ``file:line``, so that a later error can point to it. Files are
read a part at a time, and the parses of raw text are cached.
"""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import torch
from torch_geometric.data import Data

from gtree.graph import join_pair
from gtree.io.brackets import numbered_trees
from gtree.io.conllu import comments, numbered_sentences
from gtree.io.spacy import check_text, from_text
from gtree.io.tables import Columns, read_table
from gtree.io.text import InputError, PathLike, first_line

TEXT: Columns = {"text": ("text", "sentence")}
LABEL: Columns = {"label": ("label",)}
PAIR: Columns = {
    "left": ("text_a", "sentence_a", "text1", "sentence1"),
    "right": ("text_b", "sentence_b", "text2", "sentence2"),
}
SCORE: Columns = {"score": ("score", "relatedness_score", "label")}

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
CONLLU_SUFFIXES = (".conllu", ".conll")

_PART = 20_000
"""Rows that are checked, and then parsed, together."""

_Row = tuple[int, dict[str, str], list[Data]]


def file_format(path: PathLike) -> str:
    """``"conllu"``, ``"brackets"`` or ``"table"``: by the suffix, or else by the first line."""
    suffix = Path(path).suffix.lower()
    if suffix in CONLLU_SUFFIXES:
        return "conllu"
    if suffix in TABLE_SUFFIXES:
        return "table"
    return "brackets" if first_line(path).startswith("(") else "table"


def labelled(path: PathLike, pipeline: str, processes: int = 1) -> Iterator[Data]:
    """Sentences with a ``label`` string; trees whose labels are numbers have ``y`` instead."""
    kind = file_format(path)
    if kind != "table":
        read = _labelled_sentences if kind == "conllu" else _labelled_trees
        return _located(path, read(path))
    rows = _parsed_rows(path, TEXT, LABEL, pipeline, processes)
    return _located(
        path, ((line, data.update({"label": row["label"]})) for line, row, (data,) in rows)
    )


def treebank(path: PathLike) -> Iterator[Data]:
    """The sentences of a CoNLL-U file."""
    if Path(path).suffix.lower() in TABLE_SUFFIXES:
        raise InputError(path, None, "this task learns from CoNLL-U, not from a table.")
    return _located(path, numbered_sentences(path))


def scored_pairs(
    path: PathLike, pipeline: str, processes: int = 1, extra: Columns | None = None
) -> Iterator[Data]:
    """Pairs as from :func:`gtree.graph.join_pair`, with the score as ``y``.

    The cells of ``extra`` columns become attributes of those names.
    """

    def pair(line: int, row: dict[str, str], sides: list[Data]) -> tuple[int, Data]:
        data = join_pair(*sides).update({"y": torch.tensor(_score(path, line, row["score"]))})
        return line, data.update({key: row[key] for key in extra or {}})

    rows = _parsed_rows(path, PAIR, {**SCORE, **(extra or {})}, pipeline, processes)
    return _located(path, (pair(*row) for row in rows))


def check_texts(path: PathLike, line: int, texts: Sequence[str]) -> None:
    """Refuse the texts of one row, with their place, if a parser cannot take them."""
    try:
        for text in texts:
            check_text(text)
    except ValueError as error:
        raise InputError(path, line, str(error)) from None


def _parsed_rows(
    path: PathLike, texts: Columns, others: Columns, pipeline: str, processes: int
) -> Iterator[_Row]:
    columns = {**texts, **others}
    table = read_table(path, columns)
    while rows := list(islice(table, _PART)):
        for line, row in rows:
            for column, names in columns.items():
                if not row[column]:
                    raise InputError(path, line, f"the column '{names[0]}' is empty in this row.")
            check_texts(path, line, [row[column] for column in texts])
            if "score" in row:
                _score(path, line, row["score"])
        cells = [row[column] for _, row in rows for column in texts]
        graphs = iter(from_text(cells, pipeline, processes=processes, cache=True))
        yield from ((line, row, [next(graphs) for _ in texts]) for line, row in rows)


def _labelled_sentences(path: PathLike) -> Iterator[tuple[int, Data]]:
    for line, data in numbered_sentences(path):
        label = comments(data).get("label")
        if not label:
            raise InputError(path, line, "the sentence has no '# label = ...' comment.")
        data.label = label
        yield line, data


def _labelled_trees(path: PathLike) -> Iterator[tuple[int, Data]]:
    for line, data in numbered_trees(path):
        if "y" not in data:
            raise InputError(
                path, line, "to be learned, a tree's labels must be class numbers: (3 (2 a) (4 b))."
            )
        yield line, data


def _score(path: PathLike, line: int, cell: str) -> float:
    try:
        score = float(cell.replace(",", "."))
    except ValueError:
        score = math.nan
    if not abs(score) < 1e9:
        raise InputError(path, line, f"the score must be a number, found {cell[:40]!r}.")
    return score


def _located(path: PathLike, numbered: Iterable[tuple[int, Data]]) -> Iterator[Data]:
    data = None
    for line, data in numbered:
        data.source = f"{os.fspath(path)}:{line}"
        yield data
    if data is None:
        raise InputError(path, None, "holds no examples.")
