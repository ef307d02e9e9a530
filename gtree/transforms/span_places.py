"""Where each word stands with respect to the marked spans."""

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gtree.graph.marks import MarkedTree, span_nodes
from gtree.transforms.require import require


class AddSpanPlaces(BaseTransform):
    """Adds three node attributes. Apply it before pruning, while the sentence is whole.

    - ``span_offset [nodes, spans]``: words after the span, negative before it, and 0 inside.
    - ``tree_distance [nodes, spans]``: arcs to the span's nearest word; -1 in another sentence.
    - ``on_path [nodes]``: true on the shortest path between the spans' heads.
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
    """``span_offset``, for which no tree is needed. A phrase node has 0."""
    first, last = data.edge_index.new_tensor([(own[0], own[-1]) for own in span_nodes(data)]).T
    nodes = torch.arange(data.num_nodes, device=first.device).unsqueeze(1)
    offsets = nodes - nodes.clamp(first, last)
    if "words" in data and not all(data.words):
        offsets[[not word for word in data.words]] = 0
    return offsets
