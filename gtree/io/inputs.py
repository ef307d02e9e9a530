"""Unlabelled inputs for prediction, one at a time. ``columns`` names the texts of one input."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from gtree.io.brackets import read_brackets
from gtree.io.conllu import read_conllu
from gtree.io.examples import check_texts, phrase_trees
from gtree.io.formats import FORMATS, file_format
from gtree.io.problems import PROBLEM, check_problem, problem_rows
from gtree.io.spacy import check_text
from gtree.io.tables import Columns, read_table
from gtree.io.text import File, InputError, PathLike, number_lines, read_lines


def names_a_file(argument: str) -> bool:
    """Whether an argument is meant as a file, so that a mistyped name is not taken for a text."""
    suffix = os.path.splitext(argument)[1].lower()
    if os.path.exists(argument) and argument.strip("./"):
        return bool(suffix) or os.sep in argument
    return suffix in (".txt", *FORMATS) and " " not in argument


def from_arguments(texts: Sequence[str], columns: Columns) -> Iterator[Any]:
    width = len(columns)
    if len(texts) % width:
        raise ValueError(f"This model takes {width} texts for each input, got {len(texts)}.")
    return iter(texts) if width == 1 else zip(*[iter(texts)] * width, strict=True)


def from_standard_input(columns: Columns, encoding: str = "utf-8") -> Iterator[Any]:
    """One input on each line; the texts of a pair are separated by a tab."""
    name = File("standard input", encoding)
    with open(sys.stdin.fileno(), encoding=encoding, errors="surrogateescape", closefd=False) as f:
        yield from _from_lines(name, number_lines(f, name), columns)


def from_file(
    path: PathLike, columns: Columns, *, table: bool = False, whole_trees: bool = False
) -> Iterator[Any]:
    """The rows of a table, the trees of a treebank, or else the lines of the file.

    Args:
        path, columns: The file, and the texts of one input.
        table: Take a file of no known format for a table.
        whole_trees: Keep the traces and wrappers of phrase trees.
    """
    match file_format(path, otherwise="table" if table else "lines"):
        case "table" if columns is PROBLEM:
            return (row["text"] for _, row in problem_rows(path, {}))
        case "table":
            rows = read_table(path, columns)
            return (_input(path, line, list(row.values())) for line, row in rows)
        case "conllu":
            return read_conllu(path)
        case "brackets":
            return read_brackets(path) if whole_trees else (t for _, t in phrase_trees(path))
    return _from_lines(path, read_lines(path), columns)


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
    check_texts(name, line, texts, check)
    return texts[0] if len(texts) == 1 else tuple(texts)
