"""One of networkx's node-link objects as a graph that keeps its fields as they were written."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import networkx as nx
from torch_geometric.data import Data

from gtree.graph import CycleError, make_graph
from gtree.graph.direction import DOWN, UNSTATED, UP, check_direction
from gtree.graph.levels import format_cycle
from gtree.graph.notation import GRAPH
from gtree.io.graphs.fields import (
    RELATIONS,
    SYMBOLS,
    Fields,
    Row,
    as_string,
    count_fields,
    likeliest_symbol,
    sibling_ranks,
)
from gtree.support.limits import MAX_NODES

Record = Mapping[str, Any]

_ENDS = "id", "source", "target", "key"
_GRAPH_NAMES = {"graph", "nodes", "edges", "links", "directed", "multigraph", "direction", "root"}
_GRAPH_NAMES |= {"id", "name", "label", "y", "score"}
_MEMBER_NAMES = {*SYMBOLS, *RELATIONS, *_ENDS, "rank", "tag"}


def with_usual_case(record: Record) -> Record:
    """Put the keys that gtree knows, such as ``Label`` or ``Source``, into lower case."""

    def lowered(attributes: Any, known: set[str]) -> Any:
        if not isinstance(attributes, dict):
            return attributes
        missing = known - attributes.keys()
        return {k.lower() if k.lower() in missing else k: v for k, v in attributes.items()}

    result = lowered(record, _GRAPH_NAMES)
    result["graph"] = lowered(result.get("graph"), _GRAPH_NAMES)
    for key in ("nodes", "edges", "links"):
        if isinstance(result.get(key), list):
            result[key] = [lowered(member, _MEMBER_NAMES) for member in result[key]]
    return result


def parts_of(record: Record) -> tuple[list[Row], list[Row]]:
    """Return a graph's nodes and edges, or raise ``ValueError`` if either list is malformed."""
    nodes, edges = record.get("nodes"), record.get("edges", record.get("links"))
    for members in (nodes, edges):
        if not isinstance(members, list) or not all(isinstance(m, dict) for m in members):
            raise ValueError("a graph needs 'nodes', and 'edges' or 'links': lists of objects.")
    if not nodes or len(nodes) > MAX_NODES:
        raise ValueError(f"a graph has from 1 to {MAX_NODES:,} nodes, got {len(nodes or ()):,}.")
    return nodes, edges or []


def about(record: Record) -> dict[str, Any]:
    """Return the attributes of the whole graph, from the key ``graph`` and from the top level."""
    inner = record.get("graph")
    outer = record.keys() - {"graph", "nodes", "edges", "links", "directed", "multigraph"}
    return {key: record[key] for key in sorted(outer)} | (inner if isinstance(inner, dict) else {})


def from_node_link(record: Record, label: str | None = None) -> Data:
    """Turn one node-link object into a graph. The nodes' field ``label`` is left out of it."""
    nodes, links = parts_of(record)
    names = [node_name(node.get("id", number)) for number, node in enumerate(nodes)]
    if len(ids := {name: number for number, name in enumerate(names)}) < len(names):
        raise ValueError(f"two nodes have the id {Counter(names).most_common(1)[0][0]}.")
    for end in (node_name(link.get(key)) for link in links for key in ("source", "target")):
        if end not in ids:
            raise ValueError(f"an edge names the node {end}, which is missing from 'nodes'.")
    ends = [(ids[node_name(link["source"])], ids[node_name(link["target"])]) for link in links]
    whole = about(record)
    direction = whole.get("direction")
    if not record.get("directed", True):
        root = ids.get(node_name(whole.get("root")))
        if (rooted := towards_root(ends, len(nodes), root)) is None:
            raise ValueError(
                "an undirected graph must be a tree whose attribute 'root' names a node."
            )
        ends, direction = rooted, UP
    return graph_with_fields(names, nodes, ends, links, direction, label)


def graph_with_fields(
    names: list[str],
    nodes: Sequence[Row],
    ends: Sequence[tuple[int, int]],
    edges: Sequence[Row],
    direction: str | None,
    label: str | None = None,
) -> Data:
    """Build a graph for a schema to read. Until then its words are a guess, fit for a picture.

    Args:
        names: The id of each node.
        nodes: The fields of each node.
        ends: The numbers of each edge's source and target.
        edges: The fields of each edge.
        direction: How the edges run, if that was stated.
        label: A field of the nodes that a model must not see.
    """
    if direction is not None:
        check_direction(direction)
    if direction == DOWN:
        ends = [(target, source) for source, target in ends]
    fields = Fields(names, _rows(nodes, ("id", label)), _rows(edges, _ENDS))
    ranks = sibling_ranks([parent for _, parent in ends], fields.edges)
    symbol = likeliest_symbol(count_fields(fields.nodes))
    words = names if symbol is None else [as_string(node.get(symbol)) for node in fields.nodes]
    try:
        data = make_graph([(*pair, rank) for pair, rank in zip(ends, ranks, strict=True)], words)
    except CycleError as error:
        cycle = format_cycle([names[node] for node in error.nodes])
        raise CycleError(f"the graph has a cycle: {cycle}.", error.nodes) from None
    data.notation, data.direction = GRAPH, UNSTATED if direction is None else UP
    data.ordered = any("rank" in edge for edge in fields.edges)
    return fields.attach(data, ["edge_rank", "words", "tags", "relations", "notation"])


def towards_root(
    ends: Sequence[tuple[int, int]], size: int, root: int | None
) -> list[tuple[int, int]] | None:
    """Point an undirected tree's edges at its root. ``None`` if it is no tree, or has no root."""
    graph = nx.MultiGraph(ends)
    graph.add_nodes_from(range(size))
    if root is None or not nx.is_tree(graph):
        return None
    depths = nx.shortest_path_length(graph, root)
    return [(a, b) if depths[a] > depths[b] else (b, a) for a, b in ends]


def node_name(value: Any) -> str:
    """A node's id as a string."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _rows(members: Sequence[Row], left_out: Sequence[str | None]) -> list[Row]:
    """The members' fields, without those that are null or NaN."""
    return [
        {
            name: value
            for name, value in member.items()
            if name not in left_out and value is not None
            if not (isinstance(value, float) and value != value)
        }
        for member in members
    ]
