"""Carrying a graph's own attributes along when a transform adds or removes nodes and edges."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.graph import NO_LABEL

_STRUCTURE = ("edge_index", "edge_rank", "root_mask", "y")


def node_keys(data: Data) -> list[str]:
    """The attributes with one entry for each node, other than ``root_mask``."""
    size = data.num_nodes
    return [
        key
        for key, value in data.items()
        if key not in _STRUCTURE
        and not key.startswith(("edge_", "gnn_edge_"))
        and (isinstance(value, list) or (isinstance(value, Tensor) and value.dim() > 0))
        and len(value) == size
    ]


def edge_keys(data: Data) -> list[str]:
    """The attributes with one row for each edge, other than the structure itself."""
    return [key for key, _ in data.items() if key.startswith("edge_") and key not in _STRUCTURE]


def pad(data: Data, keys: list[str], count: int) -> None:
    """Append ``count`` blanks to these attributes: zeros, empty strings, or "no label"."""
    for key in keys:
        value = data[key]
        if isinstance(value, list):
            data[key] = value + [""] * count
        else:
            blank = value.new_full((count, *value.shape[1:]), NO_LABEL if key == "node_y" else 0)
            data[key] = torch.cat([value, blank])
