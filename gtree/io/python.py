"""Python's syntax trees, and folders of Python files. The code is never run."""

import ast
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from gtree.graph import make_graph
from gtree.graph.limits import MAX_LINE_CHARACTERS, MAX_NODES
from gtree.graph.notation import PYTHON
from gtree.io.progress import say
from gtree.io.text import InputError, PathLike


class CodeError(ValueError):
    """Python cannot parse the code. ``line`` says where, if that is known."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause if line is None else f"line {line}: {cause}")
        self.cause, self.line = cause, line


def from_ast(source: str | bytes | ast.AST) -> Data:
    """Turn Python code, or a node from :mod:`ast`, into a tree. The root is node 0.

    A node's word and tag are its class, such as ``BinOp``. Each name or constant is a leaf with
    itself for a word and its type for a tag. A node's relation, which
    :class:`gtree.transforms.Vocabulary` turns into ``edge_type``, is the field that holds it.

    Example::

        tree = gtree.from_ast("x + 1")
        tree.words[2:5], tree.relations[2:5]  # ['BinOp', 'Name', 'x'], ['value', 'left', 'id']
    """
    root = source if isinstance(source, ast.AST) else _parse(source)
    words, tags, relations, edges = list[str](), list[str](), list[str](), []
    waiting: list[tuple[Any, str, int, int]] = [(root, "", -1, 0)]
    while waiting:
        value, field, parent, rank = waiting.pop()
        node = len(words)
        if node == MAX_NODES:
            raise CodeError(f"a syntax tree may have {MAX_NODES:,} nodes.")
        if parent >= 0:
            edges.append((node, parent, rank))
        tags.append(type(value).__name__)
        words.append(tags[-1] if isinstance(value, ast.AST) else _word(value, field))
        relations.append(field)
        below = list(enumerate(_fields(value))) if isinstance(value, ast.AST) else []
        waiting += ((child, name, node, place) for place, (name, child) in reversed(below))
    return make_graph(edges, words, tags, relations).update({"notation": PYTHON})


def read_python(path: PathLike) -> Data:
    """One file, in the encoding that it declares."""
    try:
        if os.path.getsize(path) > MAX_LINE_CHARACTERS:
            raise CodeError(f"a Python file may have {MAX_LINE_CHARACTERS:,} bytes.")
        return from_ast(Path(path).read_bytes()).update({"source": os.fspath(path)})
    except CodeError as error:
        raise InputError(path, error.line, error.cause) from None
    except OSError as error:
        raise InputError(path, None, f"cannot be read: {error.strerror}.") from None


def python_files(folder: PathLike) -> list[Path]:
    """At any depth, in order of name. Hidden ones are left out."""
    return [file for file in _visible(Path(folder)) if file.suffix.lower() == ".py"]


def holds_classes(folder: PathLike) -> bool:
    """Whether it has a folder of Python files for each class, and not a folder for each split."""
    if not os.path.isdir(folder):
        return False
    entries = [entry for entry in Path(folder).iterdir() if not entry.name.startswith(".")]
    if any(
        entry.stem.lower().startswith("train") and not any(entry.glob("*.py")) for entry in entries
    ):
        return False
    return any(python_files(entry) for entry in entries if entry.is_dir())


def python_classes(folder: PathLike, skipped: list[InputError] | None = None) -> Iterator[Data]:
    """Each Python file below a subfolder, with that subfolder's name as its ``label``."""
    others = []
    for file in _visible(Path(folder)):
        label, *rest = file.relative_to(folder).parts
        if not rest or file.suffix.lower() != ".py":
            others.append(file)
            continue
        try:
            yield read_python(file).update({"label": label})
        except InputError as error:
            if skipped is None:
                raise
            skipped.append(error)
    if others:
        say(
            "Note: only Python files in a class's folder are read. That leaves out "
            f"{len(others):,}, such as {others[0]}."
        )


def _visible(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        yield from (Path(place, name) for name in sorted(names) if not name.startswith("."))


def _parse(source: str | bytes) -> ast.AST:
    if not isinstance(source, str | bytes):
        raise ValueError(f"from_ast takes code or an ast node, got {type(source).__name__}.")
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as of escapes in its strings.
            return ast.parse(source.removeprefix("\ufeff") if isinstance(source, str) else source)
    except (SyntaxError, ValueError) as error:
        cause = f"this is not Python code: {getattr(error, 'msg', error)}."
        raise CodeError(cause, getattr(error, "lineno", None) or None) from None
    except (RecursionError, MemoryError):
        raise CodeError("the code is nested too deeply for Python's parser.") from None


def _fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    is_constant = isinstance(node, ast.Constant | ast.MatchSingleton)
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            yield from ((name, member) for member in value)
        elif value is not None or (is_constant and name == "value"):
            yield name, value


def _word(value: Any, field: str) -> str:
    if isinstance(value, str) and field != "value":
        return value
    return hex(value) if isinstance(value, int) and value.bit_length() > 1000 else repr(value)
