"""A pair of sentences as one plain graph, so that the stock loader batches it."""

import torch
from torch_geometric.data import Data

from gtree.graph.convention import STRING_KEYS


def join_pair(left: Data, right: Data) -> Data:
    """Put two graphs side by side. ``side`` is 0 at the left one's nodes and 1 at the right's."""
    sizes = torch.tensor([left.num_nodes, right.num_nodes])
    pair = Data(
        edge_index=torch.cat([left.edge_index, right.edge_index + left.num_nodes], dim=1),
        edge_rank=torch.cat([left.edge_rank, right.edge_rank]),
        num_nodes=left.num_nodes + right.num_nodes,
        root_mask=torch.cat([left.root_mask, right.root_mask]),
        side=torch.repeat_interleave(sizes),
        **{key: left[key] + right[key] for key in STRING_KEYS},
    )
    if "edge_relation" in left or "edge_relation" in right:
        pair.edge_relation = torch.cat(
            [getattr(g, "edge_relation", torch.zeros_like(g.edge_rank)) for g in (left, right)]
        )
    return pair
