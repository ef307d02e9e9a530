"""Any tree as a tree with at most two children a node, and back."""

import copy

import torch
from torch_geometric.data import Data

from gtree.graph import root_mask
from gtree.graph.convention import sentence_places
from gtree.transforms.require import require
from gtree.transforms.resize import Resizing, edge_keys, node_keys, pad


class Binarize(Resizing):
    """Makes a tree binary: every token becomes a leaf, and no node has more than two children.

    A token with dependents is joined first to those on its right, then to those on its left,
    the nearest first; each join is a new phrase node. A phrase with more than two children is
    split so that it branches to the right. Phrases with one child stay.

    The old nodes and edges keep their numbers, and new ones follow. A new node has no word, no
    label and zeros for features. Its tag is ``@`` and the tag of the old node that it was made for.
    A token's relation, and the edge to its old head, move up to the token's last join.

    It adds three attributes, with which :meth:`inverse` restores the old tree:

    - ``origin``: for a new node, the old node that it was made for; for an old node, itself.
    - ``origin_index``: the same, but shifted by PyG's batching, so it indexes a batch's nodes.
    - ``edge_old_rank``: the ``edge_rank`` that each edge had, or -1 for a new edge.

    Example::

        tree = gtree.graph.from_heads([1, -1, 1], ["Dogs", "chase", "cats"], ["N", "V", "N"])
        binary = gtree.transforms.Binarize()(tree)
        print(binary.tags)  # ['N', 'V', 'N', '@V', '@V']
        print(gtree.graph.ordered_children(binary))  # [[], [], [], [1, 2], [0, 3]]
    """

    def forward(self, data: Data) -> Data:
        require(self, data, "edge_rank")
        if "edge_old_rank" in data:
            return data
        for key in ("origin", "origin_index"):
            if key in data:
                raise ValueError(f"Binarize writes the attribute '{key}'. Give yours another name.")
        size, num_edges = data.num_nodes, data.num_edges
        child, parent = data.edge_index.tolist()
        words = data.words if "words" in data else [""] * size
        incoming: list[list[int]] = [[] for _ in range(size)]
        for edge in data.edge_rank.argsort(stable=True).tolist():
            incoming[parent[edge]].append(edge)

        rank = data.edge_rank.tolist()
        place = sentence_places(list(zip(child, parent, strict=True)), words)
        origin, top = list(range(size)), list(range(size))

        def new_edge(node: int) -> int:
            child.append(node)
            parent.append(-1)
            rank.append(-1)
            return len(child) - 1

        def join(left: int, right: int, node: int) -> int:
            parent[left] = parent[right] = node
            rank[left], rank[right] = 0, 1
            return node

        def new_node(old_node: int) -> int:
            origin.append(old_node)
            return len(origin) - 1

        for node, edges in enumerate(incoming):
            if words[node]:
                before = sum(place[child[edge]] < node for edge in edges)
                for edge in edges[before:]:
                    top[node] = join(new_edge(top[node]), edge, new_node(node))
                for edge in reversed(edges[:before]):
                    top[node] = join(edge, new_edge(top[node]), new_node(node))
            elif len(edges) > 2:
                rest = edges[-1]
                for edge in reversed(edges[1:-1]):
                    rest = new_edge(join(edge, rest, new_node(node)))
                join(edges[0], rest, node)
        child[:num_edges] = [top[node] for node in child[:num_edges]]

        data.edge_old_rank = data.edge_rank
        pad(data, edge_keys(data), len(child) - num_edges)
        pad(data, node_keys(data), len(origin) - size)
        data.edge_old_rank[num_edges:] = -1
        data.num_nodes = len(origin)
        data.edge_index = data.edge_index.new_tensor([child, parent])
        data.edge_rank = data.edge_rank.new_tensor(rank)
        data.origin = data.edge_index.new_tensor(origin)
        data.origin_index = data.origin.clone()
        data.root_mask = root_mask(data.edge_index, data.num_nodes)
        if "side" in data:
            data.side = data.side[data.origin]
        if (tags := data.get("tags")) is not None:
            tags[size:] = [f"@{tags[node]}" for node in origin[size:]]
        if (relations := data.get("relations")) is not None:
            for node in range(size):
                relations[node], relations[top[node]] = "", relations[node]
        return data

    @staticmethod
    def inverse(data: Data) -> Data:
        """Undo the transform: return the tree from which :class:`Binarize` made ``data``."""
        if "origin" not in data or "edge_old_rank" not in data:
            raise ValueError("Binarize.inverse takes a graph that Binarize made.")
        require(Binarize(), data)
        data = copy.copy(data)
        del data.origin_index
        origin, old = data.pop("origin"), data.edge_old_rank >= 0
        size = int((origin == torch.arange(len(origin), device=origin.device)).sum())
        if "relations" in data:
            moved = {node: r for node, r in zip(origin.tolist(), data.relations, strict=True) if r}
            data.relations = [moved.get(node, "") for node in range(len(origin))]
        for key in node_keys(data):
            data[key] = data[key][:size]
        for key in edge_keys(data):
            data[key] = data[key][old]
        data.num_nodes = size
        data.edge_index = origin[data.edge_index[:, old]]
        data.edge_rank = data.pop("edge_old_rank")
        data.root_mask = root_mask(data.edge_index, size)
        return data
