"""Labelled sentences and scored pairs from a user's file.

Each graph gets ``source``, its ``file:line``, so that a later error can point to it.
"""

import math
import os
from collections.abc import Iterator, Sequence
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


def file_format(path: PathLike) -> str:
    """``"conllu"``, ``"brackets"`` or ``"table"``: by the suffix, or else by the first line."""
    suffix = Path(path).suffix.lower()
    if suffix in CONLLU_SUFFIXES:
        return "conllu"
    if suffix in TABLE_SUFFIXES:
        return "table"
    return "brackets" if first_line(path).startswith("(") else "table"


def read_labelled(path: PathLike, pipeline: str) -> list[Data]:
    """Sentences with a ``label`` string; trees whose labels are numbers have ``y`` instead."""
    kind = file_format(path)
    if kind == "table":
        rows = _text_rows(path, TEXT, LABEL)
        graphs = from_text([row["text"] for _, row in rows], pipeline)
        for data, (_, row) in zip(graphs, rows, strict=True):
            data.label = row["label"]
        return _located(path, [line for line, _ in rows], graphs)

    numbered = list(_labelled_sentences(path) if kind == "conllu" else _labelled_trees(path))
    return _located(path, [line for line, _ in numbered], [data for _, data in numbered])


def read_scored_pairs(path: PathLike, pipeline: str, extra: Columns | None = None) -> list[Data]:
    """Pairs as from :func:`gtree.graph.join_pair`, with the score as ``y``.

    The cells of ``extra`` columns become attributes of those names.
    """
    rows = _text_rows(path, PAIR, {**SCORE, **(extra or {})})
    scores = [_score(path, line, row["score"]) for line, row in rows]
    texts = list(dict.fromkeys(row[side] for _, row in rows for side in PAIR))
    parse = dict(zip(texts, from_text(texts, pipeline), strict=True))
    pairs = []
    for (_, row), score in zip(rows, scores, strict=True):
        pair = join_pair(parse[row["left"]], parse[row["right"]])
        pairs.append(pair.update({"y": torch.tensor(score), **{k: row[k] for k in extra or {}}}))
    return _located(path, [line for line, _ in rows], pairs)


def check_texts(path: PathLike, line: int, texts: Sequence[str]) -> None:
    """Refuse the texts of one row, with their place, if a parser cannot take them."""
    try:
        for text in texts:
            check_text(text)
    except ValueError as error:
        raise InputError(path, line, str(error)) from None


def _text_rows(path: PathLike, texts: Columns, others: Columns) -> list[tuple[int, dict[str, str]]]:
    columns = {**texts, **others}
    rows = list(read_table(path, columns))
    for line, row in rows:
        for column, names in columns.items():
            if not row[column]:
                raise InputError(path, line, f"the column '{names[0]}' is empty in this row.")
        check_texts(path, line, [row[column] for column in texts])
    return rows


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


def _located(path: PathLike, lines: Sequence[int], graphs: list[Data]) -> list[Data]:
    if not graphs:
        raise InputError(path, None, "holds no examples.")
    for line, data in zip(lines, graphs, strict=True):
        data.source = f"{os.fspath(path)}:{line}"
    return graphs
