"""Converts between networkx graphs and gtree's."""

import warnings
from collections.abc import Hashable
from typing import Any, Literal

import networkx as nx
import numpy as np
import torch
from torch_geometric.data import Data

from gtree.graph import NO_LABEL, CycleError, make_graph, validate
from gtree.graph.levels import format_cycle

Direction = Literal["child_to_parent", "parent_to_child"]

_STRINGS = {"words": "word", "tags": "tag", "relations": "relation"}
_EDGE_NUMBERS = {"edge_rank": "rank", "edge_relation": "relation_place"}


def from_networkx(
    graph: nx.Graph, *, direction: Direction | None = None, root: Hashable | None = None
) -> Data:
    """Turn a networkx tree, forest or DAG into a gtree graph. The nodes keep their order.

    The node attributes ``word``, ``tag``, ``relation``, ``x`` and ``y`` become ``words``, ``tags``,
    ``relations``, ``x`` and ``node_y``. The graph's ``y`` and ``label`` are kept. Siblings are
    ordered by the edge attribute ``rank``, or else as their edges were added.

    Args:
        graph: A directed graph, or an undirected tree together with ``root``.
        direction: How the edges point. The default is ``"child_to_parent"``, as in gtree.
            networkx's own tree functions give ``"parent_to_child"``.
        root: The root of an undirected tree.

    Example::

        import networkx as nx

        tree = gtree.from_networkx(nx.DiGraph([(0, 1), (0, 2)]), direction="parent_to_child")
        print(tree.edge_index.tolist())  # [[1, 2], [0, 0]]
    """
    upward = _upward(graph, direction or graph.graph.get("direction"), root)
    names = list(graph)
    ids = {name: i for i, name in enumerate(names)}
    edges = [
        (ids[child], ids[parent], attributes.get("rank", place))
        for parent in names
        for place, (child, _, attributes) in enumerate(upward.in_edges(parent, data=True))
    ]
    places = [place for v in names for *_, place in upward.in_edges(v, data="relation_place")]
    nodes = [graph.nodes[name] for name in names]
    try:
        data = make_graph(edges, *([str(n.get(k, "")) for n in nodes] for k in _STRINGS.values()))
    except CycleError as error:
        cycle = format_cycle([names[node] for node in error.nodes])
        raise CycleError(f"The graph has a cycle: {cycle}.", error.nodes) from None

    if any(place is not None for place in places):
        data.edge_relation = torch.tensor([place or 0 for place in places])
    if any("x" in node for node in nodes):
        lacking = [name for name, node in zip(names, nodes, strict=True) if "x" not in node]
        if lacking:
            raise ValueError(f"Either every node has 'x' or none, but {lacking[0]!r} lacks it.")
        x = np.stack([np.atleast_1d(node["x"]) for node in nodes])
        data.x = torch.as_tensor(x, dtype=torch.get_default_dtype())
    if any("y" in node for node in nodes):
        data.node_y = _numbers([node.get("y", NO_LABEL) for node in nodes])
    if "y" in graph.graph:
        data.y = _numbers(graph.graph["y"])
    if isinstance(graph.graph.get("label"), str):
        data.label = graph.graph["label"]
    validate(data)
    return data


def to_networkx(data: Data, *, direction: Direction = "child_to_parent") -> nx.DiGraph:
    """Turn a gtree graph into a ``DiGraph``, with the attributes that :func:`from_networkx` reads.

    Args:
        data: The graph. If it has parallel edges, the result is a ``MultiDiGraph``.
        direction: How the result's edges point: ``"child_to_parent"`` or ``"parent_to_child"``.
    """
    _check_direction(direction)
    edges = data.edge_index if direction == "child_to_parent" else data.edge_index.flip(0)
    pairs = [tuple(pair) for pair in edges.t().tolist()]
    graph = (nx.DiGraph if len(set(pairs)) == len(pairs) else nx.MultiDiGraph)(direction=direction)
    if "y" in data:
        graph.graph["y"] = data.y.tolist()
    if isinstance(data.get("label"), str):
        graph.graph["label"] = data.label
    columns = {name: data[key] for key, name in _STRINGS.items() if key in data}
    columns |= {name: data[k].tolist() for k, name in (("x", "x"), ("node_y", "y")) if k in data}
    for node in range(data.num_nodes):
        graph.add_node(node, **{name: column[node] for name, column in columns.items()})
    columns = {name: data[key].tolist() for key, name in _EDGE_NUMBERS.items() if key in data}
    for edge, pair in enumerate(pairs):
        graph.add_edge(*pair, **{name: column[edge] for name, column in columns.items()})
    return graph


def _upward(graph: nx.Graph, direction: str | None, root: Hashable | None) -> nx.DiGraph:
    if not graph.is_directed():
        if root not in graph or not nx.is_tree(graph):
            raise ValueError("An undirected graph must be a tree, with root= naming a node of it.")
        down = nx.DiGraph((u, v, graph.edges[u, v]) for u, v in nx.bfs_edges(graph, root))
        down.add_node(root)
        return down.reverse(copy=False)
    if root is not None:
        raise ValueError("root= is for undirected trees; a directed graph takes direction=.")
    if direction is not None:
        _check_direction(direction)
    elif all(n <= 1 for _, n in graph.in_degree) and any(n > 1 for _, n in graph.out_degree):
        warnings.warn(
            "This looks like a tree whose edges point parent -> child, but it is read as "
            "child -> parent. Pass direction='parent_to_child' or direction='child_to_parent'.",
            stacklevel=3,
        )
    return graph.reverse(copy=False) if direction == "parent_to_child" else graph


def _check_direction(direction: str) -> None:
    if direction not in ("child_to_parent", "parent_to_child"):
        raise ValueError(f"direction is 'child_to_parent' or 'parent_to_child', got {direction!r}.")


def _numbers(labels: Any) -> torch.Tensor:
    try:
        return torch.as_tensor(labels)
    except (TypeError, ValueError, RuntimeError):
        raise ValueError("The attribute 'y' must hold numbers; put strings in 'tag'.") from None
