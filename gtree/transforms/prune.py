"""Cuts a tree down to the words around its marked spans."""

from torch_geometric.data import Data

from gtree.graph.marks import MarkedTree
from gtree.transforms.require import require
from gtree.transforms.resize import Resizing, keep_nodes


class PruneToPath(Resizing):
    """Keeps only the shortest path between two marked spans, and optionally the words near it.

    The spans are read from ``span_mask``; see :func:`gtree.from_marked`. The path joins their
    heads, where a span's head is its word nearest to the root. With one span, the path is just
    its head. Between two sentences, the path runs over both roots. The remaining nodes and edges
    keep their order and attributes.

    Args:
        k: Also keep the words within this many arcs of the path, above it or below.
        keep_spans: Also keep every word of the spans.

    Example::

        (graph,) = gtree.from_marked("The <e1>storm</e1> caused a huge <e2>flood</e2>.")
        print(gtree.transforms.PruneToPath()(graph).words)  # ['storm', 'caused', 'flood']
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
    """Keeps only the smallest subtree that holds all the words of the marked spans.

    The spans are read from ``span_mask``; see :func:`gtree.from_marked`. If they lie in two
    sentences, both sentences stay whole. The remaining nodes and edges keep their order and
    attributes.
    """

    def forward(self, data: Data) -> Data:
        require(self, data, "edge_rank")
        return keep_nodes(data, sorted(MarkedTree(data).subtree()))
