"""Formulas such as ``( ( not c ) ( and b ) )``, and S-expressions such as ``(+ 1 (* 2 3))``."""

import re
from collections.abc import Iterable
from itertools import pairwise

from torch_geometric.data import Data

from gtree.graph import make_graph
from gtree.graph.notation import BRACKETS, S_EXPRESSION
from gtree.support.limits import MAX_NODES

_TOKEN = re.compile(r'[()]|"(?:[^"\\]|\\.)*+"|[^\s()]+')


def read_formula(text: str, notation: str = BRACKETS) -> Data:
    """Turn a formula into a tree. A blank text gives a graph without nodes.

    Args:
        text: Symbols and round brackets. A symbol in double quotes may hold spaces and brackets.
        notation: With ``"brackets"``, each pair of brackets becomes a node without a word, and is
            the parent of what the brackets hold. With ``"s-expression"``, the first symbol inside
            a pair of brackets is the parent of the rest.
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
    """Whether the text begins and ends with a round bracket."""
    return text.startswith("(") and text.endswith(")")


def notation_of(texts: Iterable[str]) -> str | None:
    """Return the notation of these formulas, or ``None`` if the texts are ordinary sentences.

    The texts count as formulas if nine in ten are in brackets or are a single symbol. They are
    S-expressions if nine in ten opening brackets are followed by a symbol, at least once without
    a space between.
    """
    texts = [text for text in texts if text]
    formulas = [text for text in texts if is_formula(text) and len(_TOKEN.findall(text)) > 3]
    others = [text for text in texts if not is_formula(text)]
    # A formula that lacks its last bracket must give an error, and not turn the table into prose.
    symbols_or_unclosed = sum(len(text.split()) == 1 or _is_unclosed(text) for text in others)
    if not formulas or len(formulas) + symbols_or_unclosed < 0.9 * len(texts):
        return None
    joined = " ".join(formulas)
    without_symbol = len(re.findall(r"\((?=\s*\()", joined))
    is_prefix = without_symbol <= 0.1 * joined.count("(") and re.search(r"\(\S", joined)
    return S_EXPRESSION if is_prefix else BRACKETS


def _is_unclosed(text: str) -> bool:
    return text.startswith("(") and text.count("(") > text.count(")")


def _start(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "...")
