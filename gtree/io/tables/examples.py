"""Labelled sentences and scored pairs from a user's file.

Each graph gets ``source``, its ``file:line``, so that a later error can point to it. Files are
read a part at a time, and the parses of raw text are cached.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import torch
from torch_geometric.data import Data

from gtree.graph import join_pair
from gtree.graph.notation import BRACKETS
from gtree.io.code.formulas import notation_of
from gtree.io.code.notations import NOTATIONS
from gtree.io.code.python import holds_classes, python_classes
from gtree.io.formats import PYTHON_NEEDS_CLASSES, file_format
from gtree.io.graphs.files import graphs_with_node_labels, graphs_with_targets
from gtree.io.tables.columns import Columns, has_columns, read_table
from gtree.io.tables.scores import Scores
from gtree.io.text.parsers import is_model_folder
from gtree.io.text.spacy import DEFAULT_PIPELINE, check_text, from_text, load_pipeline
from gtree.io.treebanks.brackets import numbered_trees
from gtree.io.treebanks.conllu import comments, numbered_sentences
from gtree.support.chunks import chunks
from gtree.support.files import InputError, PathLike, as_file, report, suffix_of
from gtree.support.progress import note, quietly
from gtree.transforms import SimplifyTreebank

TEXT: Columns = {"text": ("text", "sentence")}
LABEL: Columns = {"label": ("label",)}
PAIR: Columns = {
    "left": ("text_a", "sentence_a", "text1", "sentence1", "premise"),
    "right": ("text_b", "sentence_b", "text2", "sentence2", "hypothesis"),
}
PAIR_LABEL: Columns = {"label": ("label", "gold_label", "entailment_judgment", "entailment_label")}
SCORE: Columns = {"score": ("score", "relatedness_score", "label")}
EQUATION: Columns = {"equation": ("equation", "expression", "formula")}

_PART = 20_000
"""Rows that are checked, and then parsed, together."""

_Numbered = Iterable[tuple[int, Data]]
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


def pair_target(path: PathLike) -> Columns:
    """Tell whether a table of pairs has labels or scores: return ``PAIR_LABEL`` or ``SCORE``."""
    if not has_columns(path, {**PAIR, **SCORE}):
        return PAIR_LABEL if has_columns(path, {**PAIR, **PAIR_LABEL}) else SCORE
    with quietly():  # Its notes come when the table is read.
        cells = [row["score"] for _, row in islice(read_table(path, {**PAIR, **SCORE}, []), 100)]
    if all(cell.lstrip("-").isdigit() for cell in cells) and _has(path, "premise", "label"):
        return PAIR_LABEL
    worded = sum(cell[:1].isalpha() or not any(map(str.isdigit, cell)) for cell in cells if cell)
    return PAIR_LABEL if worded > len(cells) / 2 else SCORE


def _has(path: PathLike, *names: str) -> bool:
    return has_columns(path, {f"usual {name}": (name,) for name in names})


def labelled(path: PathLike, pipeline: str, processes: int = 1) -> Iterator[Data]:
    """Yield a file's examples, each with its class as the string ``label``.

    Trees in brackets that are labelled with numbers get ``y`` instead. Those that are labelled with
    words also get the label of every node, in ``node_labels``.
    """
    if holds_classes(path):
        return python_classes(path)
    if file_format(path) == "brackets":
        return _located(path, _labelled_trees(path))
    rows = _with_cells(path, LABEL, pipeline, processes)
    return _located(path, ((line, data.update({"label": cell})) for line, data, cell in rows))


def scored(path: PathLike, pipeline: str, processes: int = 1) -> Iterator[Data]:
    """Yield a file's examples, each with its score as ``y``."""
    score = Scores(path)

    def example(line: int, data: Data, cell: str) -> tuple[int, Data]:
        data.pop("node_y", None)
        return line, data.update({"y": torch.tensor(score(line, cell))})

    rows = _with_cells(path, SCORE, pipeline, processes)
    yield from _located(path, (example(*row) for row in rows))
    score.finish()


def treebank(path: PathLike, *, brackets: bool = False, headless: bool = False) -> Iterator[Data]:
    """Yield the sentences of a CoNLL-U file.

    Args:
        path: The file.
        brackets: Also accept a file of phrase trees or of graphs.
        headless: Also accept sentences that have no heads.
    """
    kind = file_format(path, otherwise="conllu")
    if kind == "brackets" and brackets:
        return _located(path, _worded(path, phrase_trees(path)))
    if kind == "graphs" and brackets:
        return _located(path, graphs_with_node_labels(path))
    if kind != "conllu":
        found = "a table" if kind == "table" else kind
        raise InputError(path, None, f"this task learns from CoNLL-U, not from {found}.")
    return _located(path, numbered_sentences(path, headless=headless))


def phrase_treebank(path: PathLike) -> Iterator[Data]:
    """Yield the trees of a bracket file unchanged. A tree with no word but traces is left out."""
    if (kind := file_format(path, otherwise="brackets")) != "brackets":
        found = {"table": "a table", "conllu": "CoNLL-U"}.get(kind, kind)
        raise InputError(path, None, f"this task learns from trees in brackets, not from {found}.")
    return _located(path, _worded(path, numbered_trees(path)))


def scored_pairs(
    path: PathLike, pipeline: str, processes: int = 1, extra: Columns | None = None
) -> Iterator[Data]:
    """Yield each row's two texts as one graph, from :func:`gtree.graph.join_pair`.

    The score becomes ``y``, and each column in ``extra`` an attribute of that name.
    """
    score = Scores(path)

    def pair(line: int, row: dict[str, str], sides: list[Data]) -> tuple[int, Data]:
        data = join_pair(*sides).update({"y": torch.tensor(score(line, row["score"]))})
        return line, data.update({key: row[key] for key in extra or {}})

    rows = parsed_rows(path, PAIR, {**SCORE, **(extra or {})}, pipeline, processes)
    yield from _located(path, (pair(*row) for row in rows))
    score.finish()


def labelled_pairs(path: PathLike, pipeline: str, processes: int = 1) -> Iterator[Data]:
    """Yield each row's two texts as one graph, from :func:`gtree.graph.join_pair`, with ``label``.

    A row is left out if SNLI's column ``gold_label`` has a dash, which means that no label was
    agreed.
    """

    def pairs() -> _Numbered:
        undecided = []
        dash_is_none = Path(path).is_file() and _has(path, "gold_label")
        for line, row, sides in parsed_rows(path, PAIR, PAIR_LABEL, pipeline, processes):
            if dash_is_none and row["label"] == "-":
                undecided.append(line)
            else:
                yield line, join_pair(*sides).update({"label": row["label"]})
        if undecided:
            note(
                f"rows whose gold_label is '-' have no label, and are left out: "
                f"{len(undecided):,}, from {path}:{undecided[0]} on."
            )

    return _located(path, pairs())


def phrase_trees(path: PathLike) -> Iterator[tuple[int, Data]]:
    """Yield each tree's line number and the tree, without traces or an outer ``ROOT`` bracket."""
    simplify = SimplifyTreebank(function_tags=True)
    return ((line, simplify(data)) for line, data in numbered_trees(path))


def _worded(path: PathLike, trees: _Numbered) -> Iterator[tuple[int, Data]]:
    empty = []
    for line, data in trees:
        if any(word and tag != "-NONE-" for word, tag in zip(data.words, data.tags, strict=True)):
            yield line, data
        else:
            empty.append(line)
    if empty:
        note(f"trees of only traces are left out: {len(empty):,}, from {path}:{empty[0]} on.")


def check_texts(
    path: PathLike, line: int, texts: Sequence[str], check: Callable[[str], None] = check_text
) -> None:
    """Raise an ``InputError`` for this line if ``check`` refuses any of its texts."""
    try:
        for text in texts:
            check(text)
    except ValueError as error:
        raise InputError(path, line, str(error)) from None


def parsed_rows(
    path: PathLike,
    texts: Columns,
    others: Columns,
    pipeline: str,
    processes: int = 1,
    skipped: list[InputError] | None = None,
) -> Iterator[_Row]:
    """Yield each row's line number, its cells, and the parses of its ``texts`` columns.

    ``others`` are further columns to read, such as the label. No wanted cell may be empty.
    """
    columns = {**texts, **others}
    if holds_classes(path) or suffix_of(path) == ".py":
        raise InputError(path, None, PYTHON_NEEDS_CLASSES)
    if file_format(path) == "graphs":
        raise InputError(path, None, "holds single graphs, and this task needs a table of texts.")
    if pipeline == DEFAULT_PIPELINE:
        pipeline = table_notation(path, texts) or pipeline

    def is_sound(line: int, row: dict[str, str]) -> bool:
        try:
            for column, names in columns.items():
                if not row[column]:
                    name = as_file(path).columns.get(column, names)[0]
                    raise InputError(path, line, f"the column '{name}' is empty in this row.")
            if pipeline not in NOTATIONS:
                check_texts(path, line, [row[column] for column in texts])
            if "score" in row:
                Scores(path)(line, row["score"])
                if row.get("text", "").lower().rstrip(":") in ("total", "sum", "mean", "average"):
                    note(f"{path}:{line} looks like a summary row, and is read as an example.")
        except InputError as error:
            report(error, skipped)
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


def table_notation(path: PathLike, texts: Columns) -> str | None:
    """Return the notation of a table's formulas, or ``None`` if its first rows hold sentences."""
    if not os.path.isfile(path) or not has_columns(path, texts):
        return None
    with quietly():
        rows = [row for _, row in islice(read_table(path, texts, []), 200)]
    cells = [cell for row in rows for cell in row.values()]
    are_letters = len(texts) == 2 and set(map(len, cells)) == {1} and "".join(cells).isascii()
    return BRACKETS if are_letters else notation_of(cells)


def note_language(path: PathLike, texts: list[str], pipeline: str) -> None:
    """Warn if the texts look Chinese and the pipeline is for another language."""
    sample = "".join(text[:100] for text in texts[:100])
    chinese = sum("\u4e00" <= letter <= "\u9fff" for letter in sample) > len(sample) / 2
    if (
        chinese
        and not is_model_folder(pipeline)
        and load_pipeline(pipeline).lang not in ("zh", "ja")
    ):
        note(
            f"{path} looks Chinese, and {pipeline} cannot split that into words. "
            "Pass --pipeline zh_core_web_sm."
        )


def _with_cells(
    path: PathLike, target: Columns, pipeline: str, processes: int
) -> Iterator[tuple[int, Data, str]]:
    """Each sentence with its target: a table's cell, a CoNLL-U comment, or a tree's top label."""
    ((key, names),), kind = target.items(), file_format(path)
    if kind == "table":
        for line, row, (data,) in parsed_rows(path, TEXT, target, pipeline, processes):
            yield line, data, row[key]
    elif kind == "graphs":
        yield from graphs_with_targets(path, key)
    elif kind == "brackets":
        for line, data in _worded(path, phrase_trees(path)):
            yield line, data, _top_label(path, line, data)
    else:
        names = as_file(path).columns.get(key, names)
        for line, data in numbered_sentences(path):
            notes = comments(data)
            cell = next(filter(None, (notes.get(name.lower()) for name in names)), None)
            if cell is None:
                raise InputError(path, line, f"the sentence has no '# {names[0]} = ...' comment.")
            yield line, data, cell


def _labelled_trees(path: PathLike) -> Iterator[tuple[int, Data]]:
    numbered = None
    for line, data in _worded(path, phrase_trees(path)):
        label = _top_label(path, line, data)
        numbered = "y" in data if numbered is None else numbered
        if numbered and "y" not in data:
            cause = "the trees above have class numbers for labels, and this one has other labels."
            raise InputError(path, line, cause)
        if not numbered:
            del data.y, data.node_y
            data.label, data.node_labels = label, list(data.tags)
        yield line, data


def _top_label(path: PathLike, line: int, tree: Data) -> str:
    if not (tree.num_nodes and tree.tags[-1]):
        raise InputError(path, line, "a tree needs a label and a word, as in (good (fine soup)).")
    return tree.tags[-1]


def _located(path: PathLike, numbered: _Numbered) -> Iterator[Data]:
    data = None
    for line, data in numbered:
        data.source = f"{os.fspath(path)}:{line}"
        yield data
    if data is None:
        raise InputError(path, None, "holds no examples.")
