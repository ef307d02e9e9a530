"""How far a model's learned trees agree with the trees that the data has."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch_geometric.data import Data

from gtree.encoders.learned import learned_trees
from gtree.graph.spans import token_spans, upward_edges
from gtree.tasks.metrics import precision_recall_f1

Span = tuple[int, int]


def tree_agreement(model: Any, graphs: Sequence[Data]) -> dict[str, float] | None:
    """Return the unlabelled F1 of the learned trees, and of left- and right-branching ones.

    A phrase is the stretch of words below a node. Single words and whole texts do not count, nor
    do the brackets that a formula was written out with. The result is ``None`` if the data has no
    phrases, or only the chains of unparsed texts.
    """
    if are_chains(graphs):
        return None
    texts = [text for data in graphs for text in _given_phrases(model.encoder, data)]
    right, predicted, gold = Counter[str](), Counter[str](), 0
    for (given, before), tree in zip(texts, learned_trees(model, graphs), strict=True):
        size = before[-1]
        guesses = {
            "learned": {(before[start], before[end]) for start, end in token_spans(tree)},
            "left": {(0, end) for end in range(size)},
            "right": {(start, size) for start in range(size)},
        }
        given = _proper(given, size)
        gold += len(given)
        for name, spans in guesses.items():
            spans = _proper(spans, size)
            right[name] += len(spans & given)
            predicted[name] += len(spans)
    if not gold:
        return None
    return {name: precision_recall_f1(right[name], gold, predicted[name])["f1"] for name in right}


def are_chains(graphs: Sequence[Data]) -> bool:
    """Whether every edge leads from a node to the next, as in texts that were only split."""
    return all(torch.equal(data.edge_index[0] + 1, data.edge_index[1]) for data in graphs)


def _proper(spans: set[Span], size: int) -> set[Span]:
    return {(start, end) for start, end in spans if 1 < end - start < size}


def _given_phrases(encoder: Any, data: Data) -> Iterator[tuple[set[Span], list[int]]]:
    """For each text of a graph: its phrases, and how many words precede each token of its chain."""
    data = copy.copy(encoder.read(data))
    data.node_number = torch.arange(1, data.num_nodes + 1)  # A bracket gets 0.
    chain = encoder.reshape(data)
    sides = chain.side if "side" in chain else torch.zeros(chain.num_nodes)
    edges = upward_edges(data)
    for side in sides.unique():
        numbers = chain.node_number[sides == side].tolist()
        before = [0, *accumulate(number > 0 for number in numbers)]
        spans = {n - 1: (before[i], before[i + 1]) for i, n in enumerate(numbers) if n}
        for child, parent in (edge for edge in edges if edge[0] in spans):
            ends = *spans[child], *spans.get(parent, ())
            spans[parent] = min(ends), max(ends)
        yield set(spans.values()), before
