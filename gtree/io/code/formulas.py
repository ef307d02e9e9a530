"""Reads formulas whose brackets give their trees. No reader recurses, so any depth will do."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from torch_geometric.data import Data

from gtree.graph import make_graph
from gtree.graph.notation import BRACKETS, S_EXPRESSION
from gtree.support.limits import MAX_NODES

QUOTED = r'"(?:[^"\\]|\\.)*+"'

_ROUND = re.compile(rf"[()]|{QUOTED}|[^\s()]+")
_SQUARE = re.compile(rf"[\[\]]|{QUOTED}|[^\s()\[\],]+")
_CALL = re.compile(rf"[(),]|{QUOTED}|[^\s(),]+")


@dataclass
class Tree:
    """A formula's tree as it is being read. ``lengths`` holds Newick's branch lengths by node."""

    words: list[str] = field(default_factory=list)
    edges: list[tuple[int, int, int]] = field(default_factory=list)
    lengths: dict[int, float] = field(default_factory=dict)

    def add(self, word: str) -> int:
        """Add a node, and return its number."""
        self.words.append(word)
        return len(self.words) - 1

    def attach(self, parent: int, children: list[int]) -> int:
        """Give a node its children, in order, and return the node."""
        self.edges += ((child, parent, rank) for rank, child in enumerate(children))
        return parent

    def graph(self, notation: str) -> Data:
        """Return the finished graph."""
        return make_graph(self.edges, self.words).update({"notation": notation})


def tokens_of(text: str, pattern: re.Pattern[str]) -> list[str]:
    """Split a formula into symbols and punctuation."""
    if len(tokens := pattern.findall(text)) > 2 * MAX_NODES:
        raise ValueError(f"a formula may have {2 * MAX_NODES:,} symbols and brackets.")
    return tokens


def fault(cause: str, text: str) -> ValueError:
    """Return the error for a formula that cannot be read."""
    return ValueError(f"{cause} in the formula {text if len(text) <= 60 else text[:60] + '...'!r}.")


def read_formula(text: str, notation: str = BRACKETS) -> Data:
    """Turn a formula in ``"brackets"``, or an ``"s-expression"``, into a graph."""
    return (s_expression if notation == S_EXPRESSION else brackets)(text).graph(notation)


def brackets(text: str) -> Tree:
    """``( ( not c ) ( and b ) )``: each pair of brackets is a node without a word."""
    return _nested(text, _ROUND, ("(", ")"), has_operators=False)


def s_expression(text: str) -> Tree:
    """``(+ 1 (* 2 3))``: the first symbol in a pair of brackets is the parent of the rest."""
    return _nested(text, _ROUND, ("(", ")"), has_operators=True)


def listops(text: str) -> Tree:
    """``[MAX 2 9 [MIN 4 7 ] ]``: an S-expression in square brackets. Round ones are ignored."""
    return _nested(text, _SQUARE, ("[", "]"), has_operators=True)


def _nested(
    text: str, pattern: re.Pattern[str], marks: tuple[str, str], *, has_operators: bool
) -> Tree:
    tokens, (opening, closing) = tokens_of(text, pattern), marks
    tree = Tree([token for token in tokens if token not in marks])
    lists: list[list[int]] = [[]]
    opens_with_symbol, count = list[bool](), 0
    for token, following in pairwise([*tokens, closing]):
        if token == opening:
            lists.append([])
            opens_with_symbol.append(following not in marks)
        elif token != closing:
            lists[-1].append(count)
            count += 1
        elif len(lists) == 1:
            raise fault(f"a '{closing}' closes nothing", text)
        else:
            members = lists.pop()
            if opens_with_symbol.pop() and has_operators:
                parent = members.pop(0)
            else:
                parent = tree.add("" if members else opening + closing)
            lists[-1].append(tree.attach(parent, members))
    if len(lists) > 1:
        raise fault(f"a '{opening}' stays open", text)
    if len(lists[0]) > 1:
        raise fault("brackets are needed around everything", text)
    return tree


def calls(text: str) -> Tree:
    """``and(x, or(y, z))``: a function is the parent of its arguments."""
    tree = Tree()
    unclosed: list[tuple[int, list[int]]] = [(-1, [])]
    for before, token in pairwise([",", *tokens_of(text, _CALL)]):
        is_in_place = (before in ("(", ",")) != (token in ("(", ")", ","))
        if (not is_in_place and before + token != "()") or before + token == ")(":
            raise fault(f"{token[:20]!r} is out of place", text)
        if token in (")", ",") and len(unclosed) == 1:
            raise fault("a ')' closes nothing" if token == ")" else "a ',' is in no call", text)
        if token == "(":
            unclosed.append((unclosed[-1][1][-1], []))
        elif token == ")":
            tree.attach(*unclosed.pop())
        elif token != ",":
            unclosed[-1][1].append(tree.add(token))
    if len(unclosed) > 1:
        raise fault("a '(' stays open", text)
    return tree
