"""Where each word stands with respect to the marked spans."""

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gtree.graph.marks import MarkedTree, span_nodes
from gtree.transforms.require import require


class AddSpanPlaces(BaseTransform):
    """Adds node attributes that say where each word lies relative to the marked spans.

    - ``span_offset [nodes, spans]``: how many words the node stands after the span. It is negative
      before the span, and 0 inside.
    - ``tree_distance [nodes, spans]``: the number of arcs to the span's nearest word, or -1 if the
      span is in another sentence.
    - ``on_path [nodes]``: true on the shortest path between the spans, as in :class:`PruneToPath`.

    The spans are read from ``span_mask``; see :func:`gtree.from_marked`. Apply this before pruning,
    while the sentence is whole.
    """

    def forward(self, data: Data) -> Data:
        require(self, data)
        tree, device = MarkedTree(data), data.edge_index.device
        data.span_offset = span_offsets(data)
        data.tree_distance = torch.tensor(list(map(tree.distances, tree.spans)), device=device).T
        data.on_path = torch.zeros(data.num_nodes, dtype=torch.bool, device=device)
        data.on_path[list(tree.path())] = True
        return data


def span_offsets(data: Data) -> Tensor:
    """Compute only the ``span_offset`` of :class:`AddSpanPlaces`. A phrase node has 0."""
    first, last = data.edge_index.new_tensor([(span[0], span[-1]) for span in span_nodes(data)]).T
    nodes = torch.arange(data.num_nodes, device=first.device).unsqueeze(1)
    offsets = nodes - nodes.clamp(first, last)
    if "words" in data and not all(data.words):
        offsets[[not word for word in data.words]] = 0
    return offsets
