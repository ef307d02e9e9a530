"""The control tree that has word order and no syntax."""

import torch
from torch_geometric.data import Data

from gtree.graph import root_mask
from gtree.transforms.require import require
from gtree.transforms.resize import DERIVED_KEYS, Resizing, edge_keys, node_keys


class Chain(Resizing):
    """Keeps only the tokens, and makes each the child of the next.

    Child-Sum on the result is a left-to-right LSTM. The two sides of a pair stay apart.
    Phrase labels and edge attributes are removed with the tree that they describe.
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
