"""Identical subtrees as one node each."""

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from gtree.graph import Schedule, root_mask
from gtree.transforms.resize import edge_keys

_DEFAULT_KEYS = ("x", "word_id", "tag_id")


class ShareSubtrees(BaseTransform):
    """Merges the identical subtrees of a batch, or of one graph, so that each is computed once.

    Two nodes are identical if they agree in ``keys``, and their children are identical and hang
    on edges with the same rank and attributes. The result is a DAG. Its ``shared_index`` maps each
    old node to a node of the DAG, so if a bottom-up layer gives ``h`` on the DAG, it would give
    ``h[shared_index]`` on the old graph.

    The DAG has only the attributes that were compared: take labels and ``batch`` from the old
    graph. Top-down layers and dropout give other results on the DAG, because a merged node has
    several parents and only one dropout mask.

    Args:
        keys: The node attributes that the model reads. By default, those of ``x``, ``word_id``
            and ``tag_id`` that the graph has, or else ``words`` and ``tags``.

    Example::

        tree = gtree.graph.from_heads([-1, 0, 0], ["+", "x", "x"])
        shared = gtree.transforms.ShareSubtrees()(tree)
        print(shared.words, shared.shared_index)  # ['x', '+'] tensor([1, 0, 0])
    """

    def __init__(self, keys: Sequence[str] | None = None) -> None:
        self.keys = [keys] if isinstance(keys, str) else keys

    def forward(self, data: Data) -> Data:
        nodes, size = self._node_attributes(data), data.num_nodes
        edges = {key: data[key] for key in ("edge_rank", *edge_keys(data)) if key in data}
        content, arcs = _rows(nodes, size), _rows(edges, data.num_edges)
        child, parent = data.edge_index.tolist()
        incoming: list[list[int]] = [[] for _ in range(size)]
        for edge, node in enumerate(parent):
            incoming[node].append(edge)

        place, seen = [0] * size, dict[Hashable, int]()
        kept_nodes, kept_edges = list[int](), list[int]()
        for node in Schedule(data.edge_index, size).order.tolist():
            below = sorted([(arcs[edge], place[child[edge]]) for edge in incoming[node]])
            place[node] = seen.setdefault((content[node], *below), len(seen))
            if place[node] == len(kept_nodes):
                kept_nodes.append(node)
                kept_edges += incoming[node]

        shared_index = data.edge_index.new_tensor(place)
        edge_index = shared_index[data.edge_index[:, kept_edges]]
        return Data(
            edge_index=edge_index,
            num_nodes=len(kept_nodes),
            root_mask=root_mask(edge_index, len(kept_nodes)),
            shared_index=shared_index,
            **_pick(nodes, kept_nodes),
            **_pick(edges, kept_edges),
        )

    def _node_attributes(self, data: Data) -> dict[str, Any]:
        keys = self.keys
        if keys is None:
            keys = [key for key in _DEFAULT_KEYS if key in data] or ["words", "tags"]
        attributes = {}
        for key in keys:
            value = getattr(data, key, None)
            if isinstance(data, Batch) and isinstance(value, list):
                value = list(chain.from_iterable(value))
            if value is None or len(value) != data.num_nodes:
                raise ValueError(
                    f"ShareSubtrees compares '{key}', which needs a row for each node."
                )
            attributes[key] = value
        return attributes

    def __repr__(self) -> str:
        return f"ShareSubtrees({self.keys})"


def _rows(attributes: dict[str, Any], count: int) -> list[tuple[Any, ...]]:
    """For each row, a value that is equal exactly where all the attributes are."""
    columns: list[list[Any]] = []
    for key, value in attributes.items():
        if not isinstance(value, Tensor):
            columns.append(value)
        elif value.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                f"'{key}' needs a gradient, and merged rows would get the wrong one. "
                "Share subtrees by 'word_id', before the embedding."
            )
        elif value.dim() == 1:
            columns.append(value.tolist())
        else:
            raw = value.detach().flatten(1).cpu()
            raw = raw.float() if raw.dtype == torch.bfloat16 else raw  # NumPy has no such type.
            columns.append([row.tobytes() for row in raw.numpy()])
    return list(zip(*columns, strict=True)) if columns else [()] * count


def _pick(attributes: dict[str, Any], rows: list[int]) -> dict[str, Any]:
    index = torch.tensor(rows, dtype=torch.long)
    return {
        key: value[index] if isinstance(value, Tensor) else [value[row] for row in rows]
        for key, value in attributes.items()
    }
