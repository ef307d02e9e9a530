"""Replaces a tree by the chain of its words: a baseline with word order and no syntax."""

import torch
from torch_geometric.data import Data

from gtree.graph import root_mask
from gtree.transforms.require import require
from gtree.transforms.resize import DERIVED_KEYS, Resizing, edge_keys, node_keys


class Chain(Resizing):
    """Replaces the tree by a chain, in which each token is the child of the next.

    A Child-Sum Tree-LSTM on the result is a left-to-right LSTM. Phrase nodes, ``node_y`` and edge
    attributes are removed. Each sentence of a pair (:func:`gtree.graph.join_pair`) gets its own
    chain.

    Example::

        tree = gtree.graph.from_heads([1, -1, 1], ["Dogs", "chase", "cats"])
        print(gtree.transforms.Chain()(tree).edge_index.tolist())  # [[0, 1], [1, 2]]
    """

    def forward(self, data: Data) -> Data:
        require(self, data, "words")
        tokens = [node for node, word in enumerate(data.words) if word]
        if data.num_nodes and not tokens:
            raise ValueError("Chain links the words of a graph, but this one has none.")
        for key in ("node_y", *DERIVED_KEYS, *edge_keys(data)):
            data.pop(key, None)
        for key in node_keys(data):
            value = data[key]
            data[key] = [value[i] for i in tokens] if isinstance(value, list) else value[tokens]

        child = torch.arange(max(len(tokens) - 1, 0), device=data.edge_index.device)
        if "side" in data:
            child = child[data.side[:-1] == data.side[1:]]
        data.num_nodes = len(tokens)
        data.edge_index = torch.stack([child, child + 1])
        data.edge_rank = torch.zeros_like(child)
        data.root_mask = root_mask(data.edge_index, data.num_nodes)
        return data
