"""A sentence's candidate trees as one DAG, in which each distinct subtree stands once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from torch_geometric.data import Data

from gtree.graph import make_graph
from gtree.graph.levels import Ints

ROOT, FALLBACK = "ROOT", "FALLBACK"

Category = tuple[str, str]
"""A kind and a label. The kinds are ``tag``, ``phrase``, and ``rest`` for a binarised phrase's
children after the first."""


class Forest(NamedTuple):
    nodes: Ints
    """``[N, 5]``: category, left and right child or -1, start, end. Children come first."""
    roots: Ints
    log_prob: Any
    """Of each candidate, under the grammar."""

    @property
    def children(self) -> Ints:
        return self.nodes[:, 1:3]


def members(children: Ints, roots: Ints) -> tuple[Ints, Ints]:
    """List the nodes of each root's tree, as two arrays: the root's index, and the node."""
    from gtree.tasks.parse.shared_subtrees import count_nodes, list_nodes

    children, roots = (np.ascontiguousarray(values, np.int64) for values in (children, roots))
    sizes = np.ones(len(children), np.int64)
    count_nodes(children, sizes)
    nodes = np.empty(sizes[roots].sum(), np.int64)
    list_nodes(children, roots, nodes)
    return np.arange(len(roots)).repeat(sizes[roots]), nodes


def unpack(
    forest: Forest, candidate: int, words: Sequence[str], categories: Sequence[Category]
) -> tuple[Data, list[int]]:
    """One candidate as a phrase tree, no longer binarised, and the forest's row for each node."""
    rows, edges = [0] * len(words), list[tuple[int, int, int]]()
    finished: list[list[int]] = []  # For each subtree, what it adds to its parent's children.
    stack = [(int(forest.roots[candidate]), False)]
    while stack:
        row, closing = stack.pop()
        category, left, right, start, _ = forest.nodes[row].tolist()
        if left < 0:
            rows[start] = row
            finished.append([start])
        elif not closing:
            stack += [(row, True), *((child, False) for child in (right, left) if child >= 0)]
        else:
            last = finished.pop() if right >= 0 else []
            children = finished.pop() + last
            if categories[category][0] != "rest":
                edges += [(child, len(rows), rank) for rank, child in enumerate(children)]
                children = [len(rows)]
                rows.append(row)
            finished.append(children)
    tags = [categories[category][1] for category in forest.nodes[rows, 0].tolist()]
    return make_graph(edges, [*words, *[""] * (len(rows) - len(words))], tags), rows


def flat_tree(words: Sequence[str], tags: Sequence[str]) -> Data:
    """What a sentence gets in place of a parse."""
    n = len(words)
    edges = [*((word, n, word) for word in range(n)), (n, n + 1, 0)]
    return make_graph(edges, [*words, "", ""], [*tags, FALLBACK, ROOT])
