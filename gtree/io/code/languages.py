"""Syntax trees of C, C++, Go, Java and JavaScript, by tree-sitter. The code is never run."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from torch_geometric.data import Data

from gtree.graph import make_graph
from gtree.graph.notation import PYTHON
from gtree.io.code.python import CodeError, from_ast
from gtree.support.limits import MAX_NODES

LANGUAGES = {
    PYTHON: ("Python", (".py",)),
    "c": ("C", (".c", ".h")),
    "cpp": ("C++", (".cpp", ".cc", ".cxx", ".hpp", ".hh", ".h")),
    "go": ("Go", (".go",)),
    "java": ("Java", (".java",)),
    "javascript": ("JavaScript", (".js", ".mjs", ".cjs", ".jsx")),
}
"""For each language, its name in messages and the suffixes of its files."""

_ALIASES = {"c++": "cpp", "golang": "go", "js": "javascript"}
_PUNCTUATION = {"", *"()[]{},;\"'`\0"}
"""Tokens that say nothing beyond the shape of the tree."""


def from_code(source: str | bytes, language: str = "java") -> Data:
    """Turn a program into its syntax tree, as a graph whose root is node 0. The code is not run.

    A construct has its type in the grammar, such as ``binary_expression``, as both word and tag.
    Names, literals, operators and keywords are leaves, with their text as the word. A node's
    relation is its role in its parent, such as ``left``. Comments and punctuation are left out.

    It needs gtree's extra ``code``.

    Args:
        source: The program. Bytes are read as UTF-8.
        language: ``"c"``, ``"cpp"``, ``"go"``, ``"java"`` or ``"javascript"``. ``"python"`` calls
            :func:`gtree.from_ast`.

    Raises:
        ValueError: With the line of the first syntax error.

    Example::

        tree = gtree.from_code("x - 1;", language="javascript")
        print(tree.words[2:])  # ['binary_expression', 'x', '-', '1']
    """
    name = _ALIASES.get(str(language).lower(), str(language).lower())
    if name not in LANGUAGES:
        raise ValueError(f"The languages are {', '.join(LANGUAGES)}; got {language!r}.")
    if not isinstance(source, str | bytes):
        raise ValueError(f"from_code takes the text of a program, got {type(source).__name__}.")
    if name == PYTHON:
        return from_ast(source)
    text = source if isinstance(source, str) else source.decode()
    code = text.removeprefix("\ufeff").replace("\r\n", "\n").encode() + b"\n"
    root = _parser(name).parse(code).root_node
    if root.has_error:
        raise _syntax_error(root, code, LANGUAGES[name][0])

    words, tags, relations, edges = list[str](), list[str](), list[str](), []
    waiting = [(root, "", -1, 0)]
    while waiting:
        syntax, role, parent, rank = waiting.pop()
        node = len(words)
        if node == MAX_NODES:
            raise CodeError(f"a syntax tree may have {MAX_NODES:,} nodes.")
        if parent >= 0:
            edges.append((node, parent, rank))
        is_token = node and syntax.is_named and not syntax.child_count
        token = code[syntax.start_byte : syntax.end_byte].decode() if is_token else ""
        words.append(token.strip() or token or syntax.type)
        tags.append(syntax.type)
        relations.append(role)
        waiting += reversed([(*child, node, i) for i, child in enumerate(_children(syntax))])
    return make_graph(edges, words, tags, relations).update({"notation": name})


def _children(syntax: Any) -> Iterator[tuple[Any, str]]:
    cursor = syntax.walk()
    has_child = cursor.goto_first_child()
    while has_child:
        child = cursor.node
        is_punctuation = not child.is_named and child.type.strip() in _PUNCTUATION
        if not is_punctuation and not child.type.endswith("comment"):
            yield child, cursor.field_name or ""
        has_child = cursor.goto_next_sibling()


def _syntax_error(syntax: Any, code: bytes, language: str) -> CodeError:
    """tree-sitter reads on after a fault, and marks the nodes above it."""
    while faulty := next((child for child in syntax.children if child.has_error), None):
        syntax = faulty
    start = min(syntax.start_byte, len(code.rstrip()))
    found = code[start : syntax.end_byte][:40].decode(errors="ignore").partition("\n")[0]
    cause = f"{syntax.type!r} is missing" if syntax.is_missing else f"cannot parse {found!r}"
    return CodeError(f"this is not {language} code: {cause}.", code.count(b"\n", 0, start) + 1)


def _parser(language: str) -> Any:
    """A parser has state, so threads must not share one."""
    grammar = _grammar(language)
    return import_module("tree_sitter").Parser(grammar)


@cache
def _grammar(language: str) -> Any:
    try:
        grammar = import_module(f"tree_sitter_{language}").language()
        return import_module("tree_sitter").Language(grammar)
    except ImportError:
        raise ValueError(
            f"Reading {LANGUAGES[language][0]} needs gtree's extra 'code', or: "
            f"pip install tree-sitter tree-sitter-{language}"
        ) from None
