"""Bracket scores by the rules of EVALB with Collins's parameters. docs/parsing.md states them."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from torch_geometric.data import Data

from gtree.graph import make_graph, ordered_children
from gtree.graph.levels import Ints
from gtree.graph.plain import where
from gtree.io.treebanks.brackets import to_brackets
from gtree.tasks.base import tokens
from gtree.tasks.metrics import precision_recall_f1
from gtree.tasks.parse.forest import ROOT, Category, Forest, members
from gtree.transforms import SimplifyTreebank
from gtree.transforms.require import require
from gtree.transforms.simplify import WRAPPERS

PUNCTUATION = frozenset({",", ":", ".", "``", "''"})
_SAME = {"PRT": "ADVP"}

Bracket = tuple[str, int, int]


def normal_form(given: Data) -> Data:
    """Return a phrase tree without traces and function tags, below one ``ROOT``."""
    simplify = SimplifyTreebank()
    require(simplify, given, "words", "tags", "edge_rank")
    tree = simplify(copy.copy(given))
    try:
        if not tree.num_nodes:
            raise ValueError("it has no word but traces.")
        to_brackets(tree)
        if not all(tree.words[: len(tokens(tree))]):
            raise ValueError("its words must be its first nodes.")
    except ValueError as error:
        cause = str(error).partition(" For a dependency")[0]
        raise ValueError(f"{where(given)}a parser needs a phrase tree, and {cause}") from None
    edges = list(zip(*tree.edge_index.tolist(), tree.edge_rank.tolist(), strict=True))
    top, words, tags = int(tree.root_mask.nonzero()), list(tree.words), list(tree.tags)
    if words[top] or tags[top].upper() not in WRAPPERS:
        edges.append((top, len(words), 0))
        top, words, tags = len(words), [*words, ""], [*tags, ""]
    tags[top] = ROOT
    return make_graph(edges, words, tags)


def phrase_spans(tree: Data) -> list[Bracket]:
    """The label, start and end of each phrase."""
    children, order = ordered_children(tree), [int(tree.root_mask.nonzero())]
    for node in order:
        order += children[node]
    spans = [(node, node + 1) for node in range(tree.num_nodes)]
    for node in reversed(order):
        if children[node]:
            spans[node] = spans[children[node][0]][0], spans[children[node][-1]][1]
    return [(tree.tags[node], *spans[node]) for node in order if children[node]]


class Gold:
    """What a sentence's parses are scored against: its words' tags, and its phrases."""

    def __init__(self, tags: list[str], spans: Iterable[Bracket], *, labelled: bool = True) -> None:
        self.tags, self.labelled = tags, labelled
        self._place = [0, *accumulate(tag not in PUNCTUATION for tag in self.tags)]
        self.brackets = self._counted(spans)

    @classmethod
    def of(cls, tree: Data, *, labelled: bool = True) -> "Gold":
        """From a tree in :func:`normal_form`."""
        return cls(tree.tags[: len(tokens(tree))], phrase_spans(tree), labelled=labelled)

    def count(self, spans: Iterable[Bracket], tags: Sequence[str] = ()) -> list[int]:
        """Count a parse's correct, predicted and gold brackets, its correct tags, and words."""
        predicted = self._counted(spans)
        pairs = zip(tags, self.tags, strict=False)
        right = sum(tag == gold and gold not in PUNCTUATION for tag, gold in pairs)
        sizes = (predicted & self.brackets).total(), predicted.total(), self.brackets.total()
        return [*sizes, right, self._place[-1]]

    def count_all(self, forest: Forest, categories: Sequence[Category]) -> Ints:
        """:meth:`count` for each candidate of a forest."""
        ids = {bracket: i for i, bracket in enumerate(self.brackets)}
        wrong, right_tag, other = range(len(ids), len(ids) + 3)

        def outcome(category: int, start: int, end: int) -> int:
            kind, label = categories[category]
            if kind == "tag":
                return right_tag if label == self.tags[start] not in PUNCTUATION else other
            bracket = self._bracket(label, start, end) if kind == "phrase" else None
            return other if bracket is None else ids.get(bracket, wrong)

        span = forest.nodes[:, [0, 3, 4]]
        size = len(self._place)
        _, first, same = np.unique(span @ [size * size, size, 1], True, True)
        outcomes = np.array([outcome(*row) for row in span[first].tolist()])[same]
        candidate, node = members(forest.children, forest.roots)
        shape = len(forest.roots), other + 1
        table = np.bincount(candidate * shape[1] + outcomes[node], minlength=np.prod(shape))
        table = table.reshape(shape)
        right = np.minimum(table[:, :wrong], list(self.brackets.values())).sum(1)
        columns: Any = right, table[:, :right_tag].sum(1), self.brackets.total()
        columns = np.broadcast_arrays(*columns, table[:, right_tag], self._place[-1])
        return np.stack(columns, 1).astype(np.int64)

    def _counted(self, spans: Iterable[Bracket]) -> Counter[Bracket]:
        return Counter(filter(None, (self._bracket(*span) for span in spans)))

    def _bracket(self, label: str, start: int, end: int) -> Bracket | None:
        start, end = self._place[start], self._place[end]
        if label == ROOT or start == end:
            return None
        return _SAME.get(label, label) if self.labelled else "", start, end


def summarise(counts: Any) -> dict[str, float]:
    """Return the scores of a corpus, given a row of :meth:`Gold.count` for each sentence."""
    right, predicted, gold, tags, words = (int(total) for total in counts.sum(0))
    exact = (counts[:, 0] == counts[:, 1]) & (counts[:, 0] == counts[:, 2])
    scores = precision_recall_f1(right, gold, predicted)
    return {name: scores[name] for name in ("f1", "precision", "recall")} | {
        "exact": int(exact.sum()) / len(counts),
        "tag_accuracy": tags / words if words else 1.0,
    }


def bracket_scores(
    gold: Iterable[Data], predicted: Iterable[Data], *, labelled: bool = True
) -> dict[str, float]:
    """Score any parser's phrase trees, by the rules of EVALB.

    Args:
        gold: The gold trees.
        predicted: A parse of the same words for each gold tree.
        labelled: Whether a bracket must also have the right label.

    Returns:
        ``f1``, ``precision``, ``recall``, ``exact`` and ``tag_accuracy``, as fractions of 1.
    """
    gold, predicted = list(gold), list(predicted)
    if len(gold) != len(predicted) or not gold:
        raise ValueError(f"Each gold tree needs one parse, got {len(predicted)} for {len(gold)}.")
    rows = []
    for number, pair in enumerate(zip(gold, predicted, strict=True), 1):
        truth, parse = map(normal_form, pair)
        if tokens(truth) != tokens(parse):
            raise ValueError(f"Tree {number}: the parse has other words than the gold tree.")
        rows.append(Gold.of(truth, labelled=labelled).count(phrase_spans(parse), parse.tags))
    return summarise(np.array(rows))
