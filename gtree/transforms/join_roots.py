"""A forest as one tree."""

import torch
from torch_geometric.data import Data

from gtree.graph import root_mask
from gtree.graph.convention import sentence_places
from gtree.transforms.require import require
from gtree.transforms.resize import Resizing, edge_keys, node_keys, pad


class JoinRoots(Resizing):
    """Turns a forest into one tree, by putting its roots, in order, under a new node.

    The new node comes last. It has the tag ``ROOT``, no word, no label and zeros for features. A
    single tree stays as it is, and the two sentences of a pair (:func:`gtree.graph.join_pair`) are
    not joined to each other.
    """

    def forward(self, data: Data) -> Data:
        require(self, data)
        for side in (0, 1) if "side" in data else (None,):
            mask = root_mask(data.edge_index, data.num_nodes)
            roots = (mask if side is None else mask & (data.side == side)).nonzero().flatten()
            if len(roots) > 1:
                _join(data, roots)
                if side is not None:
                    data.side[-1] = side
        return data


def _join(data: Data, roots: torch.Tensor) -> None:
    if "edge_old_rank" in data:
        raise ValueError(
            "Apply JoinRoots before Binarize, since the new root may have more than two children."
        )
    top = data.num_nodes
    if "words" in data:
        place = sentence_places(data.edge_index.t().tolist(), data.words)
        roots = roots.new_tensor(sorted(roots.tolist(), key=place.__getitem__))
    pad(data, edge_keys(data), len(roots))
    pad(data, node_keys(data), 1)
    data.num_nodes = top + 1
    edges = torch.stack([roots, torch.full_like(roots, top)])
    data.edge_index = torch.cat([data.edge_index, edges], dim=1)
    if "edge_rank" in data:
        data.edge_rank = torch.cat([data.edge_rank, torch.arange(len(roots), device=roots.device)])
    data.root_mask = root_mask(data.edge_index, data.num_nodes)
    if "tags" in data:
        data.tags[-1] = "ROOT"
