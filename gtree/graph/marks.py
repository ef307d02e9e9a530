"""Marked spans of words, such as two entities or one aspect, and where they lie in the tree."""

import copy
from collections.abc import Iterable

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.graph.plain import where


def mark_spans(data: Data, *spans: tuple[int, int]) -> Data:
    """Return a copy of a graph in which one or two spans of words are marked.

    The copy has ``span_mask``, a boolean ``[nodes, spans]`` tensor with a column for each span.

    Args:
        data: A graph.
        *spans: One or two ``(start, end)`` ranges of nodes. As in a slice, ``end`` is excluded.

    Example::

        tree = gtree.graph.from_heads([1, -1, 1], ["Storms", "cause", "floods"])
        marked = gtree.graph.mark_spans(tree, (0, 1), (2, 3))
        print(marked.span_mask.int().tolist())  # [[1, 0], [0, 0], [0, 1]]
    """
    if not 1 <= len(spans) <= 2:
        raise ValueError(f"A graph has one marked span or two, got {len(spans)}.")
    mask = data.edge_index.new_zeros(data.num_nodes, len(spans), dtype=torch.bool)
    for column, (start, end) in enumerate(spans):
        if not 0 <= start < end <= data.num_nodes:
            raise ValueError(
                f"A span needs 0 <= start < end <= {data.num_nodes}, got ({start}, {end})."
            )
        mask[start:end, column] = True
    return copy.copy(data).update({"span_mask": mask})


def span_nodes(data: Data) -> list[list[int]]:
    """The nodes of each span."""
    mask = data.get("span_mask")
    if not isinstance(mask, Tensor) or mask.shape not in [(data.num_nodes, n) for n in (1, 2)]:
        raise ValueError(
            f"{where(data)}the graph needs 'span_mask', which is [nodes, 1 or 2] and true in each "
            "span. gtree.from_marked and gtree.graph.mark_spans make it."
        )
    spans = [[node for node, inside in enumerate(column) if inside] for column in mask.T.tolist()]
    if not all(spans):
        raise ValueError(f"{where(data)}a span of 'span_mask' has no node.")
    return spans


class MarkedTree:
    """Finds paths and distances around the marked spans of a tree or forest.

    The roots of a forest count as siblings.

    Attributes:
        parents: The parent of each node, or -1 for a root.
        spans: The nodes of each span.
        heads: For each span, its node that is nearest to the root. In a tie, the last such node.
    """

    def __init__(self, data: Data) -> None:
        self.spans, self.parents = span_nodes(data), [-1] * data.num_nodes
        self._neighbours: list[list[int]] = [[] for _ in self.parents]
        for child, parent in zip(*data.edge_index.tolist(), strict=True):
            if self.parents[child] >= 0:
                raise ValueError(
                    f"{where(data)}paths between spans need a tree, but node {child} has two "
                    "parents."
                )
            self.parents[child] = parent
            self._neighbours[child].append(parent)
            self._neighbours[parent].append(child)
        self.roots = [node for node, parent in enumerate(self.parents) if parent < 0]
        self.depths = self.distances(self.roots)
        if -1 in self.depths:
            raise ValueError(f"{where(data)}node {self.depths.index(-1)} lies on or below a cycle.")
        self.heads = [min(reversed(span), key=self.depths.__getitem__) for span in self.spans]

    def joining(self, nodes: Iterable[int]) -> set[int]:
        """These nodes and the paths between them. Between two trees, a path runs over the roots."""
        by_depth: dict[int, set[int]] = {}
        for node in nodes:
            by_depth.setdefault(self.depths[node], set()).add(node)
        joined, front = set[int](), set[int]()
        for depth in range(max(by_depth), -1, -1):
            front = {self.parents[node] for node in front} | by_depth.pop(depth, set())
            joined |= front
            if len(front) == 1 and not by_depth:
                break
        return joined

    def path(self) -> set[int]:
        """The nodes on the path between the spans' heads, both included; for one span, its head."""
        return self.joining(self.heads)

    def near_path(self, k: int, *, keep_spans: bool = False) -> set[int]:
        """The nodes within ``k`` arcs of :meth:`path`.

        ``keep_spans`` adds every word of the spans, and the nodes that connect those words.
        """
        near = {node for node, arcs in enumerate(self.distances(self.path())) if 0 <= arcs <= k}
        return near | self._joined_spans() if keep_spans else near

    def subtree(self) -> set[int]:
        """The lowest node above all words of the spans, and the nodes below it."""
        queue = list(self._joined_spans())
        seen = set(queue)
        for node in queue:  # The loop appends to the queue.
            below = [other for other in self._neighbours[node] if other != self.parents[node]]
            queue += (child for child in below if child not in seen)
            seen.update(below)
        return seen

    def distances(self, sources: Iterable[int]) -> list[int]:
        """Arcs from each node to the nearest source, in either direction; -1 in another tree."""
        arcs, queue = [-1] * len(self.parents), list(sources)
        for node in queue:
            arcs[node] = 0
        for node in queue:  # The loop appends to the queue.
            for other in self._neighbours[node]:
                if arcs[other] < 0:
                    arcs[other] = arcs[node] + 1
                    queue.append(other)
        return arcs

    def _joined_spans(self) -> set[int]:
        return self.joining(node for span in self.spans for node in span)
