"""Unlabelled inputs for prediction, one at a time. ``columns`` names the texts of one input."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gtree.io.brackets import read_brackets
from gtree.io.conllu import read_conllu
from gtree.io.examples import CONLLU_SUFFIXES, TABLE_SUFFIXES, check_texts
from gtree.io.tables import Columns, read_table
from gtree.io.text import InputError, PathLike, first_line, number_lines, read_lines

_BRACKET_SUFFIXES = (".ptb", ".mrg", ".tree", ".trees")
_TREE_START = re.compile(r"\([^\s()]*\s*\(")


def names_a_file(argument: str) -> bool:
    """Whether an argument is meant as a file, so that a mistyped name is not taken for a text."""
    suffix = os.path.splitext(argument)[1].lower()
    if os.path.exists(argument) and argument.strip("./"):
        return bool(suffix) or os.sep in argument
    known = (".txt", *TABLE_SUFFIXES, *CONLLU_SUFFIXES, *_BRACKET_SUFFIXES)
    return suffix in known and " " not in argument


def from_arguments(texts: Sequence[str], columns: Columns) -> Iterator[Any]:
    width = len(columns)
    if len(texts) % width:
        raise ValueError(f"This model takes {width} texts for each input, got {len(texts)}.")
    return iter(texts) if width == 1 else zip(*[iter(texts)] * width, strict=True)


def from_standard_input(columns: Columns) -> Iterator[Any]:
    """One input on each line; the texts of a pair are separated by a tab."""
    with open(sys.stdin.fileno(), encoding="utf-8", errors="surrogateescape", closefd=False) as f:
        yield from _from_lines("standard input", number_lines(f, "standard input"), columns)


def from_file(path: PathLike, columns: Columns) -> Iterator[Any]:
    """The rows of a table, the trees of a treebank, or else the lines of the file."""
    suffix = Path(path).suffix.lower()
    if suffix in TABLE_SUFFIXES:
        rows = read_table(path, columns)
        return (_input(path, line, list(row.values())) for line, row in rows)
    if suffix in CONLLU_SUFFIXES:
        return read_conllu(path)
    if suffix in _BRACKET_SUFFIXES or (os.path.isfile(path) and _starts_with_a_tree(path)):
        return read_brackets(path)
    return _from_lines(path, read_lines(path), columns)


def _starts_with_a_tree(path: PathLike) -> bool:
    first = first_line(path)
    return bool(_TREE_START.match(first)) and first.endswith(")")


def _from_lines(
    name: PathLike, lines: Iterable[tuple[int, str]], columns: Columns
) -> Iterator[Any]:
    width = len(columns)
    for number, line in lines:
        texts = [line] * width if width == 1 or not line.strip() else line.split("\t")
        if len(texts) != width:
            raise InputError(name, number, f"expected {width} texts with a tab between them.")
        yield _input(name, number, texts)


def _input(name: PathLike, line: int, texts: list[str]) -> str | tuple[str, ...]:
    check_texts(name, line, texts)
    return texts[0] if len(texts) == 1 else tuple(texts)
