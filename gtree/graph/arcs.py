"""Dependency graphs in which a word may have several heads, each by its own relation.

PyG's transforms fail on a list of strings for each edge. So ``relations`` holds all of a word's
relations, as in ``"nsubj|obj"``, and ``edge_relation`` says which of them an edge has.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch_geometric.data import Data

from gtree.graph.convention import make_graph, ranked


class Arc(NamedTuple):
    """One labelled dependency between two words.

    Attributes:
        dependent: The node number of the child.
        head: The node number of the parent.
        relation: The label, such as ``"nsubj"``.
    """

    dependent: int
    head: int
    relation: str


def from_arcs(arcs: Sequence[Arc], words: Sequence[str], tags: Sequence[str] | None = None) -> Data:
    """Build a dependency graph in which a word may have several heads.

    Edge i is arc i, and siblings are ranked in sentence order. ``relations`` joins all the
    labels of a word, as in ``"nsubj|obj"``, and ``edge_relation`` is the position of each edge's
    label among those. :func:`to_arcs` reads the arcs back.

    Args:
        arcs: The dependencies. They must form no cycle.
        words: The word of each node.
        tags: The part of speech of each node.

    Example::

        from gtree.graph import Arc, from_arcs

        arcs = [Arc(0, 1, "nsubj"), Arc(0, 3, "nsubj"), Arc(2, 3, "cc"), Arc(3, 1, "conj")]
        graph = from_arcs(arcs, ["She", "sang", "and", "danced"])
        print(graph.relations)  # ['nsubj|nsubj', 'root', 'cc', 'conj']
    """
    relations: list[list[str]] = [[] for _ in words]
    places = []
    for dependent, _, relation in arcs:
        places.append(len(relations[dependent]))
        relations[dependent].append(relation)
    order = sorted(range(len(arcs)), key=arcs.__getitem__)  # Parallel arcs rank by relation.
    by_arc = dict(zip(order, ranked([arcs[edge][:2] for edge in order], words), strict=True))
    edges = [by_arc[edge] for edge in range(len(arcs))]
    data = make_graph(edges, words, tags, ["|".join(r) if r else "root" for r in relations])
    data.edge_relation = torch.tensor(places, dtype=torch.long)
    return data


def to_arcs(data: Data) -> list[Arc]:
    """Return an :class:`Arc` for each edge of a tree or DAG, in the order of ``edge_index``."""
    ends, relations = data.edge_index.t().tolist(), data.relations
    if "edge_relation" not in data:
        return [Arc(child, parent, relations[child]) for child, parent in ends]
    names = [dict(enumerate(joined.split("|"))) for joined in relations]
    return [
        Arc(child, parent, names[child].get(place, ""))
        for (child, parent), place in zip(ends, data.edge_relation.tolist(), strict=True)
    ]
