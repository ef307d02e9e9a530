"""The attributes that make a plain PyG ``Data`` a gtree graph: building and checking them."""

import operator
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.graph.levels import CycleError, sort_by_level
from gtree.graph.schedule import Schedule

NO_LABEL = -100
"""The value of ``node_y`` at a node without a label."""

STRING_KEYS = ("words", "tags", "relations")
"""The attributes that hold one string for each node."""


def make_graph(
    edges: Sequence[tuple[int, int, int]],
    words: Sequence[str],
    tags: Sequence[str] | None = None,
    relations: Sequence[str] | None = None,
) -> Data:
    """Build a graph from its edges, with all the attributes that gtree's transforms need.

    Args:
        edges: A ``(child, parent, rank)`` for each edge. The rank is the child's position among
            its siblings, from 0.
        words: The word of each node. Tokens come first, in sentence order; a phrase has ``""``.
        tags: The part of speech or phrase label of each node.
        relations: The relation of each node to its parent.

    Raises:
        CycleError: If the edges form a cycle.

    Example::

        tree = gtree.graph.make_graph([(0, 2, 0), (1, 2, 1)], ["Dogs", "bark", ""])
        print(tree.root_mask)  # tensor([False, False,  True])
    """
    size = len(words)
    for name, strings in (("tags", tags), ("relations", relations)):
        if strings is not None and len(strings) != size:
            raise ValueError(
                f"Each word needs one of the {name}, got {len(strings)} for {size} words."
            )
    child, parent, rank = np.array(edges, dtype=np.int64).reshape(-1, 3).T
    sort_by_level(child, parent, size)
    return Data(
        edge_index=torch.from_numpy(np.stack([child, parent])),
        edge_rank=torch.from_numpy(rank.copy()),
        num_nodes=size,
        words=list(words),
        tags=[""] * size if tags is None else list(tags),
        relations=[""] * size if relations is None else list(relations),
        root_mask=torch.from_numpy(np.bincount(child, minlength=size) == 0),
    )


def from_heads(
    heads: Sequence[int],
    words: Sequence[str],
    tags: Sequence[str] | None = None,
    relations: Sequence[str] | None = None,
) -> Data:
    """Build a tree or forest from the head, or parent, of each node.

    Siblings are ranked in sentence order. A phrase counts as standing at its first word.

    Args:
        heads: The number of each node's parent, counted from 0. A root has -1.
        words: The word of each node; ``""`` for a phrase.
        tags: The part of speech or phrase label of each node.
        relations: The relation of each node to its head.

    Example::

        tree = gtree.graph.from_heads([1, 2, -1], ["The", "dog", "barks"])
        print(tree.edge_index.tolist())  # [[0, 1], [1, 2]]
    """
    if len(heads) != len(words):
        raise ValueError(f"Each word needs one head, got {len(heads)} for {len(words)} words.")
    heads = [_whole_number(node, head) for node, head in enumerate(heads)]
    hint = ""
    if -1 not in heads and 0 in heads:
        hint = (
            " No head is -1: if the heads are counted from 1, with 0 for a root, "
            "subtract 1 from each."
        )
    for node, head in enumerate(heads):
        if not -1 <= head < len(heads):
            raise ValueError(
                f"Heads run from -1 to {len(heads) - 1}, but word {node} has {head}.{hint}"
            )
    pairs = [(node, head) for node, head in enumerate(heads) if head >= 0]
    try:
        return make_graph(ranked(pairs, words), words, tags, relations)
    except CycleError as error:
        raise CycleError(f"{error}{hint}", error.nodes) from None


def _whole_number(node: int, head: int) -> int:
    try:
        return operator.index(head)
    except TypeError:
        kind = "a string" if isinstance(head, str) else f"of type {type(head).__name__}"
        raise ValueError(
            f"Heads must be integers, but that of word {node} is {kind}: {head!r}."
        ) from None


def sentence_places(pairs: Sequence[Sequence[int]], words: Sequence[str]) -> list[int]:
    """Return a key for each node that sorts the nodes into sentence order.

    ``pairs`` holds the ``(child, parent)`` edges. The key of a token is its node number, and that
    of a phrase is the number of its first word. A phrase without words sorts last.
    """
    size = len(words)
    first = [node if word else size + node for node, word in enumerate(words)]
    if all(words) or not any(words):
        return first
    ends = np.array(pairs, dtype=np.int64).reshape(-1, 2)
    _, level = sort_by_level(ends[:, 0], ends[:, 1], size)
    for child, parent in sorted(pairs, key=lambda pair: level[pair[0]]):
        if first[child] < size:
            first[parent] = min(first[parent], first[child])
    return [node if word else first[node] for node, word in enumerate(words)]


def ranked(pairs: Sequence[Sequence[int]], words: Sequence[str]) -> list[tuple[int, int, int]]:
    """Give each ``(child, parent)`` its rank, so that siblings follow the order of the sentence."""
    place, seen, ranks = sentence_places(pairs, words), [0] * len(words), [0] * len(pairs)
    children = [(place[child], child) for child, _ in pairs]
    for edge in sorted(range(len(pairs)), key=children.__getitem__):
        ranks[edge] = seen[pairs[edge][1]]
        seen[pairs[edge][1]] += 1
    return [(child, parent, rank) for (child, parent), rank in zip(pairs, ranks, strict=True)]


def root_mask(edge_index: Tensor, num_nodes: int) -> Tensor:
    """Return a boolean tensor ``[num_nodes]`` that is true where a node has no parent."""
    mask = torch.ones(num_nodes, dtype=torch.bool, device=edge_index.device)
    return mask.index_fill_(0, edge_index[0].long(), False)


def heads_of(tree: Data) -> list[int]:
    """Return the parent of each node of a tree or forest, with -1 for a root."""
    heads = dict(tree.edge_index.t().tolist())
    return [heads.get(node, -1) for node in range(tree.num_nodes)]


def ordered_children(data: Data) -> list[list[int]]:
    """Return the list of each node's children, sorted by ``edge_rank``."""
    children: list[list[int]] = [[] for _ in range(data.num_nodes)]
    for child, parent in data.edge_index[:, data.edge_rank.argsort(stable=True)].t().tolist():
        children[parent].append(child)
    return children


def validate(data: Data) -> None:
    """Check that one graph has all the attributes that gtree needs, and that they agree.

    The attributes are ``edge_index``, ``edge_rank``, ``num_nodes``, ``root_mask``, ``words``,
    ``tags`` and ``relations``.

    Raises:
        ValueError: For the first fault, such as a missing attribute or a cycle.
    """
    for key in ("edge_index", "edge_rank", "num_nodes", "root_mask", *STRING_KEYS):
        if key not in data:
            raise ValueError(f"A gtree graph needs the attribute '{key}'.")
    size = data.num_nodes
    Schedule(data.edge_index, size)
    for key in ("root_mask", "node_y", *STRING_KEYS):
        if key in data and len(data[key]) != size:
            raise ValueError(f"'{key}' has {len(data[key])} entries for {size} nodes.")
    if data.edge_rank.shape != (data.num_edges,):
        raise ValueError(f"'edge_rank' needs one entry for each of the {data.num_edges} edges.")
    places = torch.stack([data.edge_index[1], data.edge_rank]).t().tolist()
    if len(set(map(tuple, places))) < len(places) or (data.edge_rank < 0).any():
        raise ValueError("'edge_rank' must give siblings different places, counted from 0.")
    if not torch.equal(data.root_mask, root_mask(data.edge_index, size)):
        raise ValueError("'root_mask' must be true exactly where a node has no parent.")
