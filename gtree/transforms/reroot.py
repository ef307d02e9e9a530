"""Hangs a tree from a marked word."""

import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gtree.graph import root_mask
from gtree.graph.marks import MarkedTree
from gtree.graph.plain import sentence_ranks
from gtree.transforms.require import require


class Reroot(BaseTransform):
    """Makes the head of a marked span the root of its sentence, by reversing the arcs above it.

    A span's head is its word nearest to the old root. Nodes and edges keep their numbers and
    attributes, and ``edge_reversed`` is true at the reversed arcs. A reversed arc keeps its label,
    so in ``relations`` that label moves to the arc's new child. Siblings are ranked in sentence
    order. Other sentences of the graph stay as they are.

    Args:
        span: Which span to use, as a column of ``span_mask``; see :func:`gtree.from_marked`.

    Example::

        (graph,) = gtree.from_marked("The [[soup]] was cold.")
        rerooted = gtree.transforms.Reroot()(graph)
        print(rerooted.words[rerooted.root_mask.nonzero().item()])  # soup
    """

    def __init__(self, span: int = 0) -> None:
        self.span = span

    def forward(self, data: Data) -> Data:
        require(self, data)
        tree = MarkedTree(data)
        if not 0 <= self.span < len(tree.heads):
            raise ValueError(f"The graph has {len(tree.heads)} spans, and no span {self.span}.")
        upwards = [tree.heads[self.span]]
        while tree.parents[upwards[-1]] >= 0:
            upwards.append(tree.parents[upwards[-1]])

        edges = data.edge_index
        turned = torch.isin(edges[0], edges.new_tensor(upwards))
        data.edge_index = torch.where(turned, edges.flip(0), edges)
        data.edge_reversed = turned ^ data.edge_reversed if "edge_reversed" in data else turned
        data.edge_rank = sentence_ranks(data)
        data.root_mask = root_mask(data.edge_index, data.num_nodes)
        if "relations" in data:
            old, data.relations = data.relations, list(data.relations)
            for node, former in zip(upwards, [upwards[-1], *upwards], strict=False):
                data.relations[node] = old[former]
        return data

    def __repr__(self) -> str:
        return f"Reroot({self.span})"
