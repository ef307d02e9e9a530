"""Cuts a tree down to the words around its marked spans."""

from torch_geometric.data import Data

from gtree.graph.marks import MarkedTree
from gtree.transforms.require import require
from gtree.transforms.resize import Resizing, keep_nodes


class PruneToPath(Resizing):
    """Keeps the shortest path between the heads of two spans, and the words near it.

    It reads ``span_mask``; see :func:`gtree.from_marked`. With one span, the path is its head.
    Between two sentences, the path runs over both roots. The nodes that stay keep their order and
    attributes, as do the edges between them.

    Args:
        k: Also keep the words within this many arcs of the path, above it or below.
        keep_spans: Also keep every word of the spans.

    Example::

        (graph,) = gtree.from_marked("The <e1>storm</e1> caused a huge <e2>flood</e2>.")
        PruneToPath()(graph).words  # ['storm', 'caused', 'flood']
    """

    def __init__(self, k: int = 0, *, keep_spans: bool = False) -> None:
        if k < 0:
            raise ValueError(f"k must be at least 0, got {k}.")
        self.k, self.keep_spans = k, keep_spans

    def forward(self, data: Data) -> Data:
        require(self, data, "edge_rank")
        kept = MarkedTree(data).near_path(self.k, keep_spans=self.keep_spans)
        return keep_nodes(data, sorted(kept))

    def __repr__(self) -> str:
        return f"PruneToPath({self.k}, keep_spans={self.keep_spans})"


class PruneToSubtree(Resizing):
    """Keeps the lowest common ancestor of the spans' words, and all below it.

    If the spans lie in two sentences, both stay whole. Attributes are kept as by
    :class:`PruneToPath`.
    """

    def forward(self, data: Data) -> Data:
        require(self, data, "edge_rank")
        return keep_nodes(data, sorted(MarkedTree(data).subtree()))
