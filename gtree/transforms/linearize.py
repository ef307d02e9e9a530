"""A formula or a program as a sequence model reads it."""

import torch
from torch_geometric.data import Data

from gtree.graph import Schedule, root_mask
from gtree.graph.notation import is_forest, written_order
from gtree.transforms.require import require
from gtree.transforms.resize import DERIVED_KEYS, Resizing, edge_keys, node_keys, pad


class Linearize(Resizing):
    """Turns a formula or program into a chain of tokens with brackets, for a sequence baseline.

    The tree is written out as ``( word child child )``, and each token becomes the child of the
    next. A bracket has zeros for features. A DAG in which a node has two parents cannot be written
    so: its nodes are chained level by level, without brackets. Each half of a pair
    (:func:`gtree.graph.join_pair`) gets its own chain.

    Example::

        tree = gtree.graph.from_heads([-1, 0, 0], ["max", "2", "9"])
        print(*gtree.transforms.Linearize()(tree).words)  # ( max 2 9 )
    """

    def forward(self, data: Data) -> Data:
        require(self, data, "words", "edge_rank")
        if is_forest(data):
            tokens = written_order(data)
        else:
            order = Schedule(data.edge_index, data.num_nodes).order.tolist()
            tokens = [(node, "") for node in order]
            if "side" in data:
                tokens.sort(key=lambda token: int(data.side[token[0]]))
        side = data.side[[node for node, _ in tokens]] if "side" in data else None
        for key in ("node_y", "side", *DERIVED_KEYS, *edge_keys(data)):
            data.pop(key, None)
        blank = data.num_nodes  # The row that padding adds.
        rows = [blank if bracket else node for node, bracket in tokens]
        keys = node_keys(data)
        pad(data, keys, 1)
        for key in keys:
            value = data[key]
            data[key] = [value[row] for row in rows] if isinstance(value, list) else value[rows]
        data.words = [
            bracket or word for (_, bracket), word in zip(tokens, data.words, strict=True)
        ]

        child = torch.arange(max(len(tokens) - 1, 0), device=data.edge_index.device)
        if side is not None:
            data.side, child = side, child[side[:-1] == side[1:]]
        data.num_nodes, data.edge_index = len(tokens), torch.stack([child, child + 1])
        data.edge_rank = torch.zeros_like(child)
        data.root_mask = root_mask(data.edge_index, data.num_nodes)
        return data
