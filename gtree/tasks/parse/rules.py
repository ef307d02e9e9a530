"""A phrase tree as the rules of a binarised grammar, and their counts over a treebank.

A symbol is ``(kind, label, parent's label, *labels of the siblings before)``. Besides the kinds of
a category there is ``top``: a phrase as its parent sees it. A top's one rule leads down a whole
chain of unary phrases, perhaps empty, to a tag or to a phrase that branches. So no derivation has a
cycle, and each tree has exactly one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

from torch_geometric.data import Data

from gtree.graph import ordered_children
from gtree.tasks.parse.forest import ROOT

Symbol = tuple[str, ...]

START: Symbol = ("top", ROOT, "")
SIBLINGS = 2
"""The order of the horizontal Markov model."""


class Rule(NamedTuple):
    parent: Symbol
    children: tuple[Symbol, ...]
    """None for a tag."""
    chain: tuple[str, ...] = ()
    """The labels of the unary phrases, from the top down."""


def derivation(tree: Data) -> Iterator[Rule]:
    """The steps, in prefix order, that make a tree whose root is ``ROOT``."""
    children, labels = ordered_children(tree), tree.tags

    def as_child(node: int, parent: str) -> Symbol:
        return ("top" if children[node] else "tag", labels[node], parent)

    stack = [(START, int(tree.root_mask.nonzero()), 0)]  # With the place of the next child.
    while stack:
        symbol, node, place = stack.pop()
        kind, label, parent, *before = symbol
        if kind == "tag":
            yield Rule(symbol, ())
        elif kind == "top":
            chain = []
            while len(children[node]) == 1:
                chain.append(parent := labels[node])
                (node,) = children[node]
            below = ("phrase" if children[node] else "tag", labels[node], parent)
            yield Rule(symbol, (below,), tuple(chain))
            stack.append((below, node, 0))
        else:
            first, second = children[node][place : place + 2]
            left, right = (as_child(first, label), first, 0), (as_child(second, label), second, 0)
            if place + 2 < len(children[node]):
                right = (
                    ("rest", label, parent, *[*before, labels[first]][-SIBLINGS:]),
                    node,
                    place + 1,
                )
            yield Rule(symbol, (left[0], right[0]))
            stack += [right, left]


class Counts(NamedTuple):
    rules: Counter[Rule]
    words: Counter[tuple[str, Symbol]]

    @classmethod
    def of(cls, trees: Iterable[Data]) -> Self:
        counts = cls(Counter(), Counter())
        for tree in trees:
            steps = list(derivation(tree))
            counts.rules.update(rule for rule in steps if rule.children)
            tags = (rule.parent for rule in steps if not rule.children)
            counts.words.update(zip(filter(None, tree.words), tags, strict=True))
        return counts

    def without(self, part: "Counts") -> "Counts":
        return Counts(self.rules - part.rules, self.words - part.words)

    def symbols(self) -> set[Symbol]:
        return {symbol for rule in self.rules for symbol in (rule.parent, *rule.children)}

    def to_json(self) -> dict[str, Any]:
        ids = {symbol: i for i, symbol in enumerate(sorted(self.symbols()))}
        return {
            "symbols": [list(symbol) for symbol in ids],
            "rules": [
                [ids[parent], [ids[child] for child in children], list(chain), count]
                for (parent, children, chain), count in sorted(self.rules.items())
            ],
            "words": [[word, ids[tag], count] for (word, tag), count in sorted(self.words.items())],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        symbols = [tuple(symbol) for symbol in stored["symbols"]]
        rules = {
            Rule(symbols[parent], tuple(symbols[child] for child in children), tuple(chain)): count
            for parent, children, chain, count in stored["rules"]
        }
        words = {(word, symbols[tag]): count for word, tag, count in stored["words"]}
        return cls(Counter(rules), Counter(words))
