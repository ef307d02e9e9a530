"""Where each node of a tree stands, for the readouts that take coordinates."""

import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gtree.graph import Schedule
from gtree.graph.spans import token_spans
from gtree.transforms.require import require


class AddCoordinates(BaseTransform):
    """Adds ``pos [N, 2]``, the coordinates that readouts such as :class:`gtree.nn.PrediNet` take.

    The first column is the node's position in the sentence, divided by the number of tokens; a
    phrase stands at the middle of its words. The second is its depth, divided by the number of
    levels. So both start at 0 and stay below 1. Each sentence of a pair
    (:func:`gtree.graph.join_pair`) is measured separately.
    """

    def forward(self, data: Data) -> Data:
        require(self, data, "words")
        depth = Schedule(data.edge_index, data.num_nodes).reverse.level.float()
        is_token = depth.new_tensor([bool(word) for word in data.words], dtype=torch.bool)
        spans = data.edge_index.new_tensor(token_spans(data)).view(-1, 2)
        side = data.get("side", torch.zeros_like(is_token))
        pos = depth.new_zeros(data.num_nodes, 2)
        for in_side in (side == value for value in side.unique()):
            before = torch.cat([spans.new_zeros(1), (is_token & in_side).cumsum(0)])
            middle = (before[spans].sum(1) - 1).clamp(min=0) / 2
            place = torch.where(is_token, before[:-1], middle) / before[-1].clamp(min=1)
            pos[in_side] = torch.stack([place, depth / (depth[in_side].max() + 1)], dim=1)[in_side]
        data.pos = pos
        return data
