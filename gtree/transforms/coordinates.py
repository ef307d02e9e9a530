"""Where each node of a tree stands, for the readouts that take coordinates."""

import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gtree.graph import Schedule
from gtree.graph.spans import token_spans
from gtree.transforms.require import require


class AddCoordinates(BaseTransform):
    """Adds ``pos``, ``[N, 2]``: each node's place among the tokens, and its depth.

    Both start at 0 and stay below 1, like a grid's column and row: they are divided by the number
    of tokens, and of levels. A phrase stands at the middle of its span. The two sides of a pair
    are measured apart.
    """

    def forward(self, data: Data) -> Data:
        require(self, data, "words")
        depth = Schedule(data.edge_index, data.num_nodes).reverse.level.float()
        is_token = depth.new_tensor([bool(word) for word in data.words], dtype=torch.bool)
        spans = data.edge_index.new_tensor(token_spans(data)).view(-1, 2)
        side = data.get("side", torch.zeros_like(is_token))
        pos = depth.new_zeros(data.num_nodes, 2)
        for own in (side == value for value in side.unique()):
            before = torch.cat([spans.new_zeros(1), (is_token & own).cumsum(0)])
            middle = (before[spans].sum(1) - 1).clamp(min=0) / 2
            place = torch.where(is_token, before[:-1], middle) / before[-1].clamp(min=1)
            pos[own] = torch.stack([place, depth / (depth[own].max() + 1)], dim=1)[own]
        data.pos = pos
        return data
