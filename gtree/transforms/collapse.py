"""Phrase trees without unary phrases."""

from collections import Counter

from torch_geometric.data import Data

from gtree.graph.spans import upward_edges
from gtree.transforms.require import require
from gtree.transforms.resize import Resizing, keep_nodes


class CollapseUnaries(Resizing):
    """Replaces every phrase that has only one child by that child.

    A model that was trained on trees without such phrases, as are those of the Stanford Sentiment
    Treebank, does this to its input by itself.
    """

    def forward(self, data: Data) -> Data:
        require(self, data, "words", "edge_rank")
        edges, stand_in = upward_edges(data), list(range(data.num_nodes))
        fan_out = Counter(parent for _, parent in edges)
        for child, parent in edges:
            if fan_out[parent] == 1 and not data.words[parent]:
                stand_in[parent] = stand_in[child]
        data.edge_index = data.edge_index.clone()
        data.edge_index[0] = data.edge_index.new_tensor(stand_in)[data.edge_index[0]]
        return keep_nodes(data, [node for node, other in enumerate(stand_in) if node == other])


def has_unary_phrase(data: Data) -> bool:
    """Whether a node without a word has exactly one child."""
    fan_out = Counter(data.edge_index[1].tolist())
    return any(count == 1 and not data.words[parent] for parent, count in fan_out.items())
