"""What a file of brackets holds besides trees: indentation, comments, and escaped brackets."""

import re
from collections.abc import Iterable, Iterator

BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u180e\u200b\u2060\ufeff"
"""White space of every kind, with the spaces that have no width."""

COMMENT_MARKS = ("#", "%%", ";;", "*x*")

_NAMES = {"LRB": "(", "RRB": ")", "LSB": "[", "RSB": "]", "LCB": "{", "RCB": "}"}
_NAMED = re.compile("-([LR][RSC]B|[lr][rsc]b)-")

Lines = Iterable[tuple[int, str]]


def unescape(word: str) -> str:
    """Turn ``-LRB-``, ``-RSB-`` and the like into the brackets that they stand for."""
    return _NAMED.sub(lambda match: _NAMES[match[1].upper()], word) if "-" in word else word


def escape(text: str) -> str:
    """Write round brackets as ``-LRB-`` and ``-RRB-``."""
    return text.replace("(", "-LRB-").replace(")", "-RRB-")


def tree_lines(lines: Lines) -> Iterator[tuple[int, str]]:
    r"""Yield the numbered lines, without the comments that stand between trees.

    nltk escapes a bracket with a backslash, and such a bracket becomes ``-LRB-`` or ``-RRB-`` here.
    But in ``(SYM \)`` the backslash is a word. So a backslash counts as an escape only if the
    tree's other brackets then match, and the tree's lines are held back until that is known.
    """
    held: list[tuple[int, str]] = []
    depth = escaped = 0  # Opening minus closing brackets: all, and those after a backslash.
    for number, line in lines:
        is_comment = line.lstrip(BLANKS).startswith(COMMENT_MARKS)
        if held and (is_comment or line.startswith("(")) and depth in (0, escaped):
            yield from _renamed(held) if depth == escaped else held
            held, depth, escaped = [], 0, 0
        if is_comment and depth == 0 and not held:
            continue
        depth += line.count("(") - line.count(")")
        opening, closing = line.count("\\("), line.count("\\)")
        escaped += opening - closing
        if held or opening or closing:
            held.append((number, line))
        else:
            yield number, line
    yield from _renamed(held) if depth == escaped else held


def _renamed(lines: Lines) -> Lines:
    return ((n, line.replace("\\(", "-LRB-").replace("\\)", "-RRB-")) for n, line in lines)
