"""Converts between networkx graphs and gtree's."""

from collections import Counter
from collections.abc import Hashable
from typing import Any, Literal

import networkx as nx
import torch
from torch_geometric.data import Data

from gtree.graph import NO_LABEL
from gtree.graph.direction import DOWN, UP, check_direction, is_ordered
from gtree.io.graphs.fields import EDGE_STRUCTURE
from gtree.io.graphs.files import set_targets
from gtree.io.graphs.inference import through_own_schema
from gtree.io.graphs.node_link import graph_with_fields, node_name, towards_root, with_usual_case
from gtree.io.graphs.schema import MISSING

Direction = Literal["child_to_parent", "parent_to_child"]

_STRINGS = {"words": "word", "tags": "tag", "relations": "relation"}
_EDGE_NUMBERS = {"edge_rank": "rank", "edge_relation": "relation_place"}


def from_networkx(
    graph: nx.Graph, *, direction: Direction | None = None, root: Hashable | None = None
) -> Data:
    """Turn a networkx tree, forest or DAG into a gtree graph. The nodes keep their order.

    It is the graph that :func:`gtree.read_graphs` gives for ``networkx.node_link_data(graph)``. The
    nodes' ``y`` becomes ``node_y``. A graph whose nodes have just ``word``, ``tag`` and
    ``relation``, as :func:`to_networkx` writes them, is a sentence.

    Args:
        graph: A directed graph, or an undirected tree together with ``root``.
        direction: How the edges point: ``"child_to_parent"`` or ``"parent_to_child"``. Without it,
            a tree whose edges point away from its root is turned round.
        root: The root of an undirected tree.

    Example::

        import networkx as nx

        tree = gtree.from_networkx(nx.DiGraph([(0, 1), (0, 2)]), direction="parent_to_child")
        print(tree.edge_index.tolist())  # [[1, 2], [0, 0]]
    """
    ids = {name: number for number, name in enumerate(graph)}
    ends = [(ids[source], ids[target]) for source, target in graph.edges()]
    record = with_usual_case(
        {
            "graph": _with_string_keys(graph.graph),
            "nodes": [_with_string_keys(fields) for _, fields in graph.nodes(data=True)],
            "edges": [_with_string_keys(fields) for *_, fields in graph.edges(data=True)],
        }
    )
    whole, nodes, edges = record["graph"], record["nodes"], record["edges"]
    stated: str | None = direction or whole.get("direction")
    if not graph.is_directed():
        rooted = towards_root(ends, len(ids), ids.get(whole.get("root") if root is None else root))
        if rooted is None:
            raise ValueError("An undirected graph must be a tree, with root= naming a node of it.")
        ends, stated = rooted, UP
    elif root is not None:
        raise ValueError("root= is for undirected trees; a directed graph takes direction=.")
    if stated != DOWN and not any("rank" in edge for edge in edges):
        for edge, rank in zip(edges, _ranks_as_added(graph, ends), strict=True):
            edge["rank_as_added"] = rank

    raw = graph_with_fields(list(map(node_name, graph)), nodes, ends, edges, stated, "y")
    (data,) = through_own_schema([raw], lambda *_: None)  # A model says what it leaves unread.
    if any("y" in node for node in nodes):
        data.node_y = _node_targets([node.get("y") for node in nodes])
    set_targets(data, whole)
    return _as_sentence(data, nodes, whole) if _is_sentence(nodes, edges) else data


def _with_string_keys(fields: dict[Any, Any]) -> dict[str, Any]:
    return {str(name): value for name, value in fields.items()}


def _ranks_as_added(graph: nx.Graph, ends: list[tuple[int, int]]) -> list[int]:
    """Rank siblings as their edges were added, which is how models of format 2 read them."""
    names, neighbours = list(graph), graph.pred if graph.is_directed() else graph.adj
    place = {(a, b): i for b in names for i, a in enumerate(neighbours[b])}
    ranks, seen = [0] * len(ends), Counter[int]()
    for edge in sorted(range(len(ends)), key=lambda e: place[names[ends[e][0]], names[ends[e][1]]]):
        ranks[edge] = seen[ends[edge][1]]
        seen[ends[edge][1]] += 1
    return ranks


def _is_sentence(nodes: list[dict[str, Any]], edges: list[dict[str, Any]]) -> bool:
    has_strings = all(node.keys() - {"x", "y"} == {*_STRINGS.values()} for node in nodes)
    return has_strings and all(edge.keys() <= {*EDGE_STRUCTURE} for edge in edges)


def _as_sentence(data: Data, nodes: list[dict[str, Any]], whole: dict[str, Any]) -> Data:
    """Remove the marks of a graph from outside, so that it is what :func:`to_networkx` got."""
    for key in ("fields", "notation", "feature_names", "direction", "wordless", "x" + MISSING):
        data.pop(key, None)
    if isinstance(whole.get("notation"), str):
        data.notation = whole["notation"]
    if "notation" not in data or data.ordered == is_ordered(Data(notation=data.notation)):
        del data.ordered
    return data.update({key: [str(node[name]) for node in nodes] for key, name in _STRINGS.items()})


def to_networkx(data: Data, *, direction: Direction = "child_to_parent") -> nx.DiGraph:
    """Turn a gtree graph into a ``DiGraph``, with the attributes that :func:`from_networkx` reads.

    Args:
        data: The graph. If it has parallel edges, the result is a ``MultiDiGraph``.
        direction: How the result's edges point: ``"child_to_parent"`` or ``"parent_to_child"``.
    """
    check_direction(direction)
    edges = data.edge_index if direction == "child_to_parent" else data.edge_index.flip(0)
    pairs = [tuple(pair) for pair in edges.t().tolist()]
    graph = (nx.DiGraph if len(set(pairs)) == len(pairs) else nx.MultiDiGraph)(direction=direction)
    if "y" in data:
        graph.graph["y"] = data.y.tolist()
    graph.graph |= {k: data[k] for k in ("label", "notation") if isinstance(data.get(k), str)}
    columns = {name: data[key] for key, name in _STRINGS.items() if key in data}
    columns |= {name: data[k].tolist() for k, name in (("x", "x"), ("node_y", "y")) if k in data}
    for node in range(data.num_nodes):
        graph.add_node(node, **{name: column[node] for name, column in columns.items()})
    columns = {name: data[key].tolist() for key, name in _EDGE_NUMBERS.items() if key in data}
    if data.get("ordered") is False:
        columns.pop("rank", None)
    for edge, pair in enumerate(pairs):
        graph.add_edge(*pair, **{name: column[edge] for name, column in columns.items()})
    return graph


def _node_targets(given: list[Any]) -> torch.Tensor:
    try:
        rows = [y.tolist() if hasattr(y, "tolist") else y for y in given]
        width = next((len(row) for row in rows if isinstance(row, list | tuple)), None)
        blank = NO_LABEL if width is None else [NO_LABEL] * width
        return torch.as_tensor([blank if row is None else row for row in rows])
    except (TypeError, ValueError, RuntimeError):
        raise ValueError("The attribute 'y' must hold numbers; put strings in 'tag'.") from None
