"""Python's syntax trees, and folders of Python files. The code is never run."""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from gtree.graph import make_graph
from gtree.graph.notation import PYTHON
from gtree.io.formats import FORMATS
from gtree.support.files import InputError, PathLike, suffix_of
from gtree.support.limits import MAX_LINE_CHARACTERS, MAX_NODES
from gtree.support.progress import note


class CodeError(ValueError):
    """Python cannot parse the code. ``line`` says where, if that is known."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause if line is None else f"line {line}: {cause}")
        self.cause, self.line = cause, line


def from_ast(source: str | bytes | ast.AST) -> Data:
    """Turn Python code into its syntax tree, as a graph whose root is node 0. The code is not run.

    An :mod:`ast` node has its class name, such as ``BinOp``, as both word and tag. Each identifier
    or constant is a leaf: its text is the word, and its type the tag. A node's relation is the name
    of the parent's field that holds it, and :class:`gtree.transforms.Vocabulary` turns relations
    into ``edge_type``.

    Args:
        source: Python code, or a node from :mod:`ast`.

    Example::

        tree = gtree.from_ast("x + 1")
        print(tree.words[2:5])  # ['BinOp', 'Name', 'x']
        print(tree.relations[2:5])  # ['value', 'left', 'id']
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
    """Read a Python file, in the encoding that it declares, as a syntax tree."""
    try:
        if os.path.getsize(path) > MAX_LINE_CHARACTERS:
            raise CodeError(f"a Python file may have {MAX_LINE_CHARACTERS:,} bytes.")
        return from_ast(Path(path).read_bytes()).update({"source": os.fspath(path)})
    except CodeError as error:
        raise InputError(path, error.line, error.cause) from None
    except OSError as error:
        raise InputError(path, None, f"cannot be read: {error.strerror}.") from None


def python_files(folder: PathLike) -> list[Path]:
    """List the ``.py`` files at any depth below a folder, in order of name, except hidden ones."""
    return [file for file in _visible(Path(folder)) if file.suffix.lower() == ".py"]


def holds_classes(folder: PathLike) -> bool:
    """Whether the folder has one subfolder of Python files for each class.

    A folder that is divided into splits is not such a folder. Nor is one that directly holds a
    table or treebank, since its Python files are more likely scripts than data.
    """
    if not os.path.isdir(folder):
        return False
    entries = [entry for entry in Path(folder).iterdir() if not entry.name.startswith(".")]
    if any(suffix_of(entry) in FORMATS or _is_training_split(entry) for entry in entries):
        return False
    return any(python_files(entry) for entry in entries if entry.is_dir())


def _is_training_split(entry: Path) -> bool:
    """A folder named ``train`` that directly holds programs is a class of that name."""
    is_named_so = bool({"train", "training"} & set(re.findall("[a-z]+", entry.stem.lower())))
    return is_named_so and all(file.name == "__init__.py" for file in entry.glob("*.py"))


def python_classes(folder: PathLike, skipped: list[InputError] | None = None) -> Iterator[Data]:
    """Yield the syntax tree of each file below a subfolder, labelled with that subfolder's name."""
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
        note(
            "only Python files in a class's folder are read. That leaves out "
            f"{len(others):,}, such as {others[0]}."
        )


def _visible(folder: Path) -> Iterator[Path]:
    """Yield all files but hidden ones. Links are followed, unless they lead back up."""
    for place, folders, names in os.walk(folder, followlinks=True):
        above = {parent.resolve() for parent in (Path(place), *Path(place).parents)}
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__pycache__"))
            and Path(place, name).resolve() not in above
        )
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
