"""Unlabelled inputs for prediction, one at a time.

Throughout, ``columns`` has one entry for each text of an input: two for a model of pairs.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from torch_geometric.data import Data

from gtree.graph.notation import PYTHON
from gtree.graph.pairs import split_pair
from gtree.io.arguments import names_a_file
from gtree.io.code.formulas import is_formula
from gtree.io.code.notations import NOTATIONS
from gtree.io.code.python import python_files, read_python
from gtree.io.formats import file_format
from gtree.io.graphs.files import read_graphs
from gtree.io.shards import Shards, holds_shards
from gtree.io.tables.columns import Columns, has_columns, read_table
from gtree.io.tables.examples import check_texts, phrase_trees, table_notation
from gtree.io.tables.problems import PROBLEM, check_problem, problem_rows
from gtree.io.text.spacy import check_text
from gtree.io.treebanks.brackets import read_brackets
from gtree.io.treebanks.conllu import has_heads, read_conllu
from gtree.support.files import (
    File,
    InputError,
    PathLike,
    as_file,
    read_lines,
    stream_lines,
    suffix_of,
)
from gtree.support.progress import note, quietly

__all__ = ["from_arguments", "from_file", "from_standard_input", "names_a_file", "row_ids"]

ID: Columns = {"id": ("id", "idx", "uid", "guid", "pair_id", "sentence_id", "sent_id")}


def from_arguments(texts: Sequence[str], columns: Columns) -> Iterator[Any]:
    """Yield command-line arguments as inputs: one by one, or two by two for pairs."""
    width = len(columns)
    if len(texts) % width:
        raise ValueError(f"This model takes {width} texts for each input, got {len(texts)}.")
    return iter(texts) if width == 1 else zip(*[iter(texts)] * width, strict=True)


def from_standard_input(columns: Columns, encoding: str = "utf-8") -> Iterator[Any]:
    """Yield one input for each line. The two texts of a pair are separated by a tab."""
    name = File("standard input", encoding)
    with open(sys.stdin.fileno(), "rb", closefd=False) as stream:
        yield from _from_lines(name, stream_lines(stream, name), columns)


def from_file(
    path: PathLike,
    columns: Columns,
    *,
    table: bool = False,
    whole_trees: bool = False,
    blank: bool = False,
    pipeline: str = "",
) -> Iterator[Any]:
    """Yield a file's inputs: the rows of a table, its trees or graphs, or else its lines.

    Args:
        path: A file, a folder of shards, or a folder of Python files.
        columns: The columns that hold the texts of one input.
        table: Read a file of no known format as a table.
        whole_trees: Keep the traces and the outer bracket of phrase trees.
        blank: Give an empty input for a table's blank row, so that answers line up with rows.
        pipeline: The model's pipeline. If that reads formulas, each line of a bracket file is one.
    """
    if holds_shards(path):
        return iter(Shards(path)) if len(columns) == 1 else map(_as_pair, Shards(path))
    if suffix_of(path) == ".py" and pipeline in ("", PYTHON):
        return iter([read_python(path)])
    if os.path.isdir(path) and pipeline == PYTHON and (files := python_files(path)):
        return map(read_python, files)
    match file_format(path, otherwise="table" if table else "lines"):
        case "graphs" if len(columns) == 1:
            return read_graphs(path)
        case "graphs":
            raise InputError(path, None, "holds single graphs, and this model takes pairs.")
        case "table" if not pipeline and (notation := table_notation(path, columns)):
            return (NOTATIONS[notation](text) for text in _from_table(path, columns, blank))
        case "table":
            return _from_table(path, columns, blank)
        case "conllu":
            return (t if has_heads(t) else t.words for t in read_conllu(path, headless=True))
        case "brackets" if pipeline not in NOTATIONS:
            return read_brackets(path) if whole_trees else (t for _, t in phrase_trees(path))
    return _from_lines(path, read_lines(path), columns)


def row_ids(path: PathLike, columns: Columns, *, table: bool = False) -> Iterator[str] | None:
    """The id of each input of :func:`from_file`, if the file is a table with a column of ids."""
    is_named = "id" in as_file(path).columns
    if os.path.isfile(path) and file_format(path, "table" if table else "lines") == "table":
        wanted = {**columns, **ID}
        if is_named or (has_columns(path, wanted) and _all_have_ids(path, wanted)):
            return (row["id"] for _, row in read_table(path, wanted, blank=True))
    if is_named:
        raise InputError(path, None, "is not a table, so it has no column of ids.")
    return None


def _all_have_ids(path: PathLike, wanted: Columns) -> bool:
    """Whether every row has an id. A JSON file may have ids in only some of its objects."""
    faults: list[InputError] = []
    with quietly():
        deque(read_table(path, wanted, faults), maxlen=0)
    if faults:
        note(f"the answers have no ids, because of {faults[0]}")
    return not faults


def _from_table(path: PathLike, columns: Columns, blank: bool) -> Iterator[Any]:
    rows = read_table(path, columns, blank=blank)
    if columns is not PROBLEM:
        return (_input(path, line, list(row.values())) for line, row in rows)
    problems = problem_rows(path, {})
    return _lined_up((line for line, _ in rows), problems)


def _lined_up(lines: Iterator[int], problems: Iterator[tuple[int, Any]]) -> Iterator[str]:
    for line, row in problems:
        yield from ("" for _ in takewhile(line.__gt__, lines))
        yield row["text"]


def _as_pair(pair: Data) -> tuple[Data, Data]:
    if "side" not in pair:
        raise ValueError("This model takes pairs, and these shards hold single texts.")
    return split_pair(pair)


def _from_lines(
    name: PathLike, lines: Iterable[tuple[int, str]], columns: Columns
) -> Iterator[Any]:
    width = len(columns)
    for number, line in lines:
        texts = [line] * width if width == 1 or not line.strip() else line.split("\t")
        if len(texts) != width:
            raise InputError(name, number, f"expected {width} texts with a tab between them.")
        yield _input(name, number, texts, check_problem if columns is PROBLEM else check_text)


def _input(
    name: PathLike, line: int, texts: list[str], check: Callable[[str], None] = check_text
) -> str | tuple[str, ...]:
    # The limits of a text are not those of a formula, which its reader checks.
    check_texts(
        name, line, [t for t in texts if check is check_problem or not is_formula(t)], check
    )
    return texts[0] if len(texts) == 1 else tuple(texts)
