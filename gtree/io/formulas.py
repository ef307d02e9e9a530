"""Formulas such as ``( ( not c ) ( and b ) )``, and S-expressions such as ``(+ 1 (* 2 3))``."""

import re
from collections.abc import Iterable
from itertools import pairwise

from torch_geometric.data import Data

from gtree.graph import make_graph
from gtree.graph.limits import MAX_NODES
from gtree.graph.notation import BRACKETS, S_EXPRESSION

_TOKEN = re.compile(r'[()]|"(?:[^"\\]|\\.)*+"|[^\s()]+')


def read_formula(text: str, notation: str = BRACKETS) -> Data:
    """Turn a formula into a tree. A blank text gives one without nodes.

    Args:
        text: Symbols and round brackets. A symbol in double quotes may hold spaces and brackets.
        notation: With ``"brackets"``, each pair of brackets is a node without a word, above what
            it holds. With ``"s-expression"``, its first symbol is the parent of the rest.
    """
    tokens = _TOKEN.findall(text)
    if len(tokens) > 2 * MAX_NODES:
        raise ValueError(f"a formula may have {2 * MAX_NODES:,} symbols and brackets.")
    words = [token for token in tokens if token not in "()"]
    edges: list[tuple[int, int, int]] = []
    lists: list[list[int]] = [[]]
    opens_with_symbol, count = list[bool](), 0
    for token, following in pairwise([*tokens, ")"]):
        if token == "(":
            lists.append([])
            opens_with_symbol.append(following not in "()")
        elif token != ")":
            lists[-1].append(count)
            count += 1
        elif len(lists) == 1:
            raise ValueError(f"a ')' closes nothing in the formula {_start(text)}.")
        else:
            members = lists.pop()
            if opens_with_symbol.pop() and notation == S_EXPRESSION:
                parent = members.pop(0)
            else:
                parent = len(words)
                words.append("" if members else "()")
            edges += ((child, parent, rank) for rank, child in enumerate(members))
            lists[-1].append(parent)
    if len(lists) > 1:
        raise ValueError(f"a '(' stays open in the formula {_start(text)}.")
    if len(lists[0]) > 1:
        raise ValueError(f"a formula needs brackets around all of it, got {_start(text)}.")
    return make_graph(edges, words).update({"notation": notation})


def is_formula(text: str) -> bool:
    """Whether it begins and ends with a bracket."""
    return text.startswith("(") and text.endswith(")")


def notation_of(texts: Iterable[str]) -> str | None:
    """How these formulas are written, or ``None`` if they are texts.

    Nine in ten must be bracketed, or one symbol. They are S-expressions if nine brackets in ten
    open with a symbol, and not all of them with a space.
    """
    texts = [text for text in texts if text]
    formulas = [text for text in texts if is_formula(text) and len(_TOKEN.findall(text)) > 3]
    symbols = sum(len(text.split()) == 1 and not is_formula(text) for text in texts)
    if not formulas or len(formulas) + symbols < 0.9 * len(texts):
        return None
    joined = " ".join(formulas)
    headless = len(re.findall(r"\((?=\s*\()", joined))
    is_prefix = headless <= 0.1 * joined.count("(") and re.search(r"\(\S", joined)
    return S_EXPRESSION if is_prefix else BRACKETS


def _start(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "...")
