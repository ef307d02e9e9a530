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
from gtree.io.formats import Format, Numbered, Reading, has_data_suffix
from gtree.support.files import InputError, PathLike, report
from gtree.support.limits import MAX_LINE_CHARACTERS, MAX_NODES
from gtree.support.progress import note

_NOT_OWN_CODE = re.compile(
    r"venv|virtualenv|site-packages|node_modules|__MACOSX|.*\.(egg|dist)-info"
)
_ENVIRONMENT_MARKS = "pyvenv.cfg", "conda-meta"


class PythonFiles(Format):
    """A folder for each class. One file, or any folder, serves as input to a trained model."""

    holds = "Python code, in a folder with one subfolder for each class"
    suffixes = (".py",)
    tasks = ("classify",)
    in_folders = False  # Beside a table, such a file is a script.
    pipelines = (PYTHON,)

    def recognizes(self, path: PathLike) -> bool:
        return holds_classes(path) or super().recognizes(path)

    def examples(self, path: PathLike, reading: Reading) -> Numbered:
        if not os.path.isdir(path):
            cause = "to learn from Python files, give a folder with one subfolder for each class."
            raise InputError(path, None, cause)
        files = list(_visible(Path(path)))
        in_classes = [f for f in files if _is_python(f) and f.parent != Path(path)]
        for file, tree in _trees(in_classes, reading):
            yield None, tree.update({"label": file.relative_to(path).parts[0]})
        if others := sorted(set(files) - set(in_classes)):
            note(
                "only Python files in a class's folder are read. That leaves out "
                f"{len(others):,}, such as {others[0]}."
            )

    def inputs(self, path: PathLike, reading: Reading) -> Numbered:
        if reading.task and reading.pipeline != PYTHON:
            raise InputError(path, None, "holds Python code, and this model learned from none.")
        files = [*filter(_is_python, _visible(Path(path)))] if os.path.isdir(path) else [Path(path)]
        if not files:
            raise InputError(path, None, "holds no Python files.")
        return ((None, tree) for _, tree in _trees(files, reading))

    def check(self, path: PathLike, reading: Reading) -> Numbered:
        if os.path.isdir(path):
            return self.examples(path, reading)
        return [(None, read_python(path))]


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


def holds_classes(folder: PathLike) -> bool:
    """Whether the folder has one subfolder of Python files for each class.

    A folder that is divided into splits is not such a folder. Nor is one that directly holds a
    table or treebank, since its Python files are more likely scripts than data.
    """
    if not os.path.isdir(folder):
        return False
    entries = [entry for entry in Path(folder).iterdir() if not entry.name.startswith(".")]
    if any(has_data_suffix(entry) or _is_training_split(entry) for entry in entries):
        return False
    return any(_is_python(file) and file.parent != Path(folder) for file in _visible(Path(folder)))


def _is_training_split(entry: Path) -> bool:
    """A folder named ``train`` that directly holds programs is a class of that name."""
    is_named_so = bool({"train", "training"} & set(re.findall("[a-z]+", entry.stem.lower())))
    return is_named_so and all(file.name == "__init__.py" for file in entry.glob("*.py"))


def _is_python(file: Path) -> bool:
    return file.suffix.lower() == ".py"


def _trees(files: list[Path], reading: Reading) -> Iterator[tuple[Path, Data]]:
    for file in files:
        try:
            yield file, read_python(file)
        except InputError as error:
            report(error, reading.faults)


def _visible(folder: Path) -> Iterator[Path]:
    """Yield the files at any depth, in order of name, but none that is hidden or installed.

    Links are followed, unless they lead back up.
    """
    for place, folders, names in os.walk(folder, followlinks=True):
        above = {parent.resolve() for parent in (Path(place), *Path(place).parents)}
        below = [Path(place, n) for n in sorted(folders) if not n.startswith((".", "__pycache__"))]
        installed = list(filter(_is_installed, below))
        for path in installed:
            note(f"{path} is left out, since it holds installed packages or other programs' files.")
        folders[:] = [p.name for p in below if p not in installed and p.resolve() not in above]
        yield from (Path(place, name) for name in sorted(names) if not name.startswith("."))


def _is_installed(folder: Path) -> bool:
    is_environment = any((folder / mark).exists() for mark in _ENVIRONMENT_MARKS)
    has_packages = any(folder.glob("[Ll]ib/site-packages")) or any(
        folder.glob("lib/*/site-packages")
    )
    return is_environment or has_packages or bool(_NOT_OWN_CODE.fullmatch(folder.name))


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
