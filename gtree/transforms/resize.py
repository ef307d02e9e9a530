"""Carrying a graph's own attributes along when a transform adds or removes nodes and edges."""

import copy
import warnings
from collections.abc import Container, Sequence

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gtree.graph import NO_LABEL, root_mask
from gtree.graph.spans import upward_edges

_STRUCTURE = ("edge_index", "edge_rank", "root_mask")
_GRAPH_LEVEL = ("y", "u", "label")
_NO_NODE_PREFIXES = ("edge_", "gnn_edge_", "graph_")

DERIVED_KEYS = ("origin", "origin_index", "edge_old_rank", "gnn_edge_index", "gnn_edge_type")
"""Attributes that other transforms add, and that become wrong when nodes are renumbered."""


class Resizing(BaseTransform):
    """The base of transforms that add or remove nodes. It protects graph-level tensors.

    A tensor with one row for each node is resized along with the nodes. But a tensor that describes
    the whole graph may have that many rows by chance. It is still left alone if it is named ``y``,
    ``u``, ``label`` or ``graph_...``, or had the same shape in an earlier graph of another size.
    """

    def __call__(self, data: Data) -> Data:
        data = copy.copy(data)
        graph_tensors = {key: data.pop(key) for key in self._graph_tensors(data)}
        return self.forward(data).update(graph_tensors)

    def _graph_tensors(self, data: Data) -> list[str]:
        # By name and shape: whether it has always had a row for each node.
        fitted = self.__dict__.setdefault("_fitted", {})
        size, keys = data.num_nodes, []
        for key, value in data.items():
            if not (isinstance(value, Tensor) and value.dim() and _may_be_of_nodes(key)):
                continue
            fits, kind = len(value) == size, (key, value.shape)
            if not fits and fitted.get(kind):
                warnings.warn(
                    f"'{key}' describes a whole graph, but {type(self).__name__} took it for a "
                    f"node attribute in earlier graphs of {len(value)} nodes. Name it "
                    f"'graph_{key}'.",
                    stacklevel=3,
                )
            fitted[kind] = fits and fitted.get(kind, True)
            if not fitted[kind]:
                keys.append(key)
        return keys


def _may_be_of_nodes(key: str) -> bool:
    return key not in (*_STRUCTURE, *_GRAPH_LEVEL) and not key.startswith(_NO_NODE_PREFIXES)


def node_keys(data: Data) -> list[str]:
    """The attributes with one entry for each node, other than ``root_mask``."""
    size = data.num_nodes
    return [
        key
        for key, value in data.items()
        if _may_be_of_nodes(key)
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


def keep_nodes(data: Data, kept: Sequence[int]) -> Data:
    """Keep only these nodes, in this order, and the edges between them.

    The remaining siblings are ranked again from 0.
    """
    place = data.edge_index.new_full((data.num_nodes,), -1)
    place[list(kept)] = torch.arange(len(kept), device=place.device)
    for key in DERIVED_KEYS:
        data.pop(key, None)
    for key in node_keys(data):
        value = data[key]
        data[key] = [value[i] for i in kept] if isinstance(value, list) else value[list(kept)]
    edges = (place[data.edge_index] >= 0).all(0)
    for key in ("edge_rank", *edge_keys(data)):
        data[key] = data[key][edges]
    data.edge_index, data.num_nodes = place[data.edge_index[:, edges]], len(kept)

    parents, ranks, seen = data.edge_index[1].tolist(), data.edge_rank.tolist(), [0] * len(kept)
    for edge in data.edge_rank.argsort(stable=True).tolist():
        ranks[edge] = seen[parents[edge]]
        seen[parents[edge]] += 1
    data.edge_rank = data.edge_rank.new_tensor(ranks)
    data.root_mask = root_mask(data.edge_index, len(kept))
    return data


def prune(data: Data, kept: Container[int]) -> Data:
    """Keep only these nodes, and of those drop the phrases that are left without a word."""
    alive = [node in kept and bool(word) for node, word in enumerate(data.words)]
    for child, parent in upward_edges(data):
        alive[parent] |= alive[child] and parent in kept
    return keep_nodes(data, [node for node, keep in enumerate(alive) if keep])
