"""The texts of a table's rows as graphs. They are parsed a part at a time, and cached."""

import os
from collections.abc import Iterator
from itertools import islice

from torch_geometric.data import Data

from gtree.graph import join_pair
from gtree.graph.notation import BRACKETS
from gtree.io.code.notations import NOTATIONS, are_formulas, guess_notation
from gtree.io.formats import Reading, located
from gtree.io.tables.columns import Columns, Faults, has_columns, read_table
from gtree.io.tables.scores import Scores
from gtree.io.targets import score_or_vector, with_targets
from gtree.io.text.parsers import is_model_folder
from gtree.io.text.spacy import DEFAULT_PIPELINE, check_text, from_text, load_pipeline
from gtree.io.text.tokens import TOKENS
from gtree.support.chunks import chunks
from gtree.support.files import InputError, PathLike, as_file, report
from gtree.support.progress import announce, note, quietly

TEXT: Columns = {"text": ("text", "sentence")}
LABEL: Columns = {"label": ("label", "labels")}
PAIR: Columns = {
    "left": ("text_a", "sentence_a", "text1", "sentence1", "premise"),
    "right": ("text_b", "sentence_b", "text2", "sentence2", "hypothesis"),
}
PAIR_LABEL: Columns = {"label": ("label", "gold_label", "entailment_judgment", "entailment_label")}
SCORE: Columns = {"score": ("score", "relatedness_score", "label")}
EQUATION: Columns = {"equation": ("equation", "expression", "formula")}

_PART = 20_000
"""Rows that are checked, and then parsed, together."""

_Row = tuple[int, dict[str, str], list[Data]]


def named_columns(
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    *,
    or_usual: bool = False,
) -> Columns:
    """Turn the column flags into the ``columns`` of a :class:`File`.

    With ``or_usual``, a column is also found under its default names.
    """
    given = {"text": text_column, "left": text_column, "right": pair_column}
    given |= {"label": label_column, "score": label_column, "equation": label_column}
    usual = {**TEXT, **PAIR, **PAIR_LABEL, **SCORE, **EQUATION}
    return {key: (name, *(usual[key] if or_usual else ())) for key, name in given.items() if name}


def scored_pairs(
    path: PathLike, pipeline: str, processes: int = 1, extra: Columns | None = None
) -> Iterator[Data]:
    """Yield each row's two texts as one graph, from :func:`gtree.graph.join_pair`.

    The score becomes ``y``, and each column in ``extra`` an attribute of that name.
    """
    extra, reading = extra or {}, Reading("relate", pipeline)
    rows = (
        (line, join_pair(*sides).update({key: row[key] for key in extra}), row["score"])
        for line, row, sides in parsed_rows(path, PAIR, {**SCORE, **extra}, pipeline, processes)
    )
    return located(path, with_targets(path, rows, reading), reading)


def parsed_rows(
    path: PathLike,
    texts: Columns,
    others: Columns,
    pipeline: str,
    processes: int = 1,
    skipped: Faults = None,
) -> Iterator[_Row]:
    """Yield each row's line number, its cells, and the parses of its ``texts`` columns.

    ``others`` are further columns to read, such as the label. No wanted cell may be empty.
    """
    columns = {**texts, **others}
    pipeline = table_pipeline(path, texts, pipeline)

    def is_sound(line: int, row: dict[str, str]) -> bool:
        try:
            for column, names in columns.items():
                if not row[column]:
                    name = as_file(path).columns.get(column, names)[0]
                    raise ValueError(f"the column '{name}' is empty in this row.")
            for column in () if pipeline in NOTATIONS else texts:
                check_text(row[column])
            if "score" in row:
                score_or_vector(Scores(path), line, row["score"])
                if row.get("text", "").lower().rstrip(":") in ("total", "sum", "mean", "average"):
                    note(f"{path}:{line} looks like a summary row, and is read as an example.")
        except ValueError as error:
            report(InputError(path, line, getattr(error, "cause", str(error))), skipped)
            return False
        return True

    all_rows = read_table(path, columns, skipped, note_unused=bool(others))
    table = (row for row in all_rows if is_sound(*row))
    if pipeline in NOTATIONS:
        for line, row in table:
            try:
                trees = [NOTATIONS[pipeline](row[column]) for column in texts]
            except ValueError as error:
                report(InputError(path, line, str(error)), skipped)
            else:
                yield line, row, trees
    for rows in chunks(table, _PART):
        cells = [row[column] for _, row in rows for column in texts]
        note_language(path, cells, pipeline)
        graphs = iter(from_text(cells, pipeline, processes=processes, cache=True))
        yield from ((line, row, [next(graphs) for _ in texts]) for line, row in rows)


def table_pipeline(path: PathLike, texts: Columns, pipeline: str) -> str:
    """Return the notation of a table's first rows, if they hold formulas, and else ``pipeline``.

    A pipeline that the user chose is returned in any case.
    """
    if pipeline in (*NOTATIONS, TOKENS) or not os.path.isfile(path) or not has_columns(path, texts):
        return pipeline
    with quietly():
        rows = [row for _, row in islice(read_table(path, texts, []), 200)]
    cells = [cell for row in rows for cell in row.values()]
    if pipeline != DEFAULT_PIPELINE:
        if are_formulas(cells):
            note(f"{path} looks like formulas. To read them as such, leave out --pipeline.")
        return pipeline
    if len(texts) == 2 and set(map(len, cells)) == {1} and "".join(cells).isascii():
        return BRACKETS  # Formulas of logic that are single variables.
    try:
        notation = guess_notation(cells)
    except ValueError as error:
        raise InputError(path, None, str(error)) from None
    if notation:
        announce(f"The texts of {path} are read as formulas, with --pipeline {notation}.")
    return notation or pipeline


def note_language(path: PathLike, texts: list[str], pipeline: str) -> None:
    """Warn if the texts look Chinese and the pipeline is for another language."""
    sample = "".join(text[:100] for text in texts[:100])
    chinese = sum("\u4e00" <= letter <= "\u9fff" for letter in sample) > len(sample) / 2
    if (
        chinese
        and pipeline != TOKENS
        and not is_model_folder(pipeline)
        and load_pipeline(pipeline).lang not in ("zh", "ja")
    ):
        note(
            f"{path} looks Chinese, and {pipeline} cannot split that into words. "
            "Pass --pipeline zh_core_web_sm."
        )
