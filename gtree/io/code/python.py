"""Python's syntax trees. The code is never run."""

import ast
import warnings
from collections.abc import Iterator
from typing import Any

from torch_geometric.data import Data

from gtree.graph import make_graph
from gtree.graph.notation import PYTHON
from gtree.support.limits import MAX_NODES


class CodeError(ValueError):
    """The code cannot be parsed. ``line`` says where, if that is known."""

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
