"""Edges for ordinary GNN layers, beside the tree."""

import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gtree.transforms.require import require


class AddGNNEdges(BaseTransform):
    """Adds a second set of edges for ordinary GNNs: ``gnn_edge_index`` and ``gnn_edge_type``.

    The set has the tree's edges in both directions, and links between neighbouring words.
    ``edge_index`` stays a tree, so that tree layers and GNN layers can run on one batch. Apply this
    after any transform that reshapes the tree. With R relations, the edge types are:

    | Edge | Type |
    |---|---|
    | child -> parent | its ``edge_type``, which is below R |
    | parent -> child | R + its ``edge_type`` |
    | word -> next word | 2 R |
    | word -> previous word | 2 R + 1 |

    Args:
        num_relations: R, such as ``Vocabulary.num_relations``. By default R is 1, and
            ``edge_type`` is not read.
        next_word: Link neighbouring words. The two sentences of a pair are never linked.

    Attributes:
        num_types: The number of edge types, as a layer such as ``RGCNConv`` needs it.

    Example::

        tree = gtree.graph.from_heads([1, -1], ["Dogs", "bark"])
        print(gtree.transforms.AddGNNEdges()(tree).gnn_edge_type)  # tensor([0, 1, 2, 3])
    """

    def __init__(self, num_relations: int | None = None, *, next_word: bool = True) -> None:
        self.num_relations, self.next_word = num_relations, next_word
        self.num_types = 2 * (num_relations or 1) + (2 if next_word else 0)

    def forward(self, data: Data) -> Data:
        require(self, data)
        count, kind = self.num_relations or 1, torch.zeros_like(data.edge_index[0])
        if self.num_relations is not None:
            if "edge_type" not in data or (data.edge_type >= count).any():
                raise ValueError(
                    f"{self} needs an edge_type below {count} for each edge. Apply a Vocabulary "
                    "first, and pass its num_relations."
                )
            kind = data.edge_type
        edges, kinds = [data.edge_index, data.edge_index.flip(0)], [kind, count + kind]

        if self.next_word:
            if "words" not in data:
                raise ValueError("A graph without 'words' has no word order: pass next_word=False.")
            tokens = kind.new_tensor([node for node, word in enumerate(data.words) if word])
            steps = torch.stack([tokens[:-1], tokens[1:]])
            if "side" in data:
                steps = steps[:, data.side[steps[0]] == data.side[steps[1]]]
            edges += [steps, steps.flip(0)]
            kinds += [torch.full_like(steps[0], 2 * count + back) for back in (0, 1)]
        data.gnn_edge_index, data.gnn_edge_type = torch.cat(edges, dim=1), torch.cat(kinds)
        return data

    def __repr__(self) -> str:
        return f"AddGNNEdges({self.num_relations}, next_word={self.next_word})"
