"""One of networkx's node-link objects as a graph, with all its attributes."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.graph import NO_LABEL, CycleError, make_graph, validate
from gtree.graph.levels import format_cycle
from gtree.graph.limits import MAX_NODES
from gtree.graph.notation import GRAPH

Record = Mapping[str, Any]

_SYMBOLS = "word", "symbol", "op", "token", "text", "type", "kind", "label", "name"
_RELATIONS = "relation", "type", "edge_type", "label", "kind"
_STRUCTURE = {"id", "source", "target", "key", "rank", "relation_place"}
_RENAMED = {"tag": "tags", "relation": "relations"}
_TAKEN = {"words", "tags", "relations", "label", "source", "notation", "pos", "side", "batch"}
_TAKEN |= {"ptr", "num_nodes", "root_mask", "wordless", "feature_names", "origin", "u", "y"}


@dataclass
class Schema:
    """The attributes of a file's graphs, so that each graph gets all of them.

    Attributes:
        nodes, edges: The width of each attribute of numbers, and 0 for one of strings.
        target: The node attribute to be learned, which is then no feature.
    """

    nodes: dict[str, int] = field(default_factory=dict)
    edges: dict[str, int] = field(default_factory=dict)
    target: str | None = None

    def extend(self, record: Record) -> None:
        for known, members in zip((self.nodes, self.edges), parts_of(record), strict=True):
            for name, value in (item for member in members for item in member.items()):
                if value is None or name in _STRUCTURE:
                    continue
                width = (
                    0 if isinstance(value, str) else len(value) if isinstance(value, list) else 1
                )
                if {width, known.setdefault(name, width)} == {0, 1}:
                    known[name] = 0  # Symbols such as "+" and 2.
                elif width != known[name]:
                    raise ValueError(
                        f"'{name}' is ragged: it has {width} numbers here, and {known[name]} above."
                    )

    @property
    def symbol(self) -> str | None:
        """The node attribute that gives the words."""
        named = (n for n in _SYMBOLS if self.nodes.get(n, 2) <= 1 and n != self.target)
        return next(named, None)

    @property
    def relation(self) -> str | None:
        return next((name for name in _RELATIONS if self.edges.get(name, 2) <= 1), None)


def parts_of(record: Record) -> tuple[list[Record], list[Record]]:
    """Its nodes and its edges."""
    nodes, edges = record.get("nodes"), record.get("edges", record.get("links"))
    for members in (nodes, edges):
        if not isinstance(members, list) or not all(isinstance(m, dict) for m in members):
            raise ValueError("a graph needs 'nodes', and 'edges' or 'links': lists of objects.")
    if not nodes or len(nodes) > MAX_NODES:
        raise ValueError(f"a graph has from 1 to {MAX_NODES:,} nodes, got {len(nodes or ()):,}.")
    return nodes, edges or []


def about(record: Record) -> dict[str, Any]:
    """The attributes of the whole graph, which stand in ``graph`` or beside it."""
    inner = record.get("graph")
    outer = record.keys() - {"graph", "nodes", "edges", "links", "directed", "multigraph"}
    return {key: record[key] for key in sorted(outer)} | (inner if isinstance(inner, dict) else {})


def from_node_link(record: Record, schema: Schema) -> Data:
    """``feature_names`` lists the attributes that a model reads beside the words."""
    nodes, links = parts_of(record)
    names = [_name(node.get("id", number)) for number, node in enumerate(nodes)]
    if len(ids := {name: number for number, name in enumerate(names)}) < len(names):
        raise ValueError(f"two nodes have the id {Counter(names).most_common(1)[0][0]}.")
    for end in (_name(link.get(key)) for link in links for key in ("source", "target")):
        if end not in ids:
            raise ValueError(f"an edge names the node {end}, which is missing from 'nodes'.")
    ends = [(ids[_name(link["source"])], ids[_name(link["target"])]) for link in links]
    edges, seen = [], Counter[int]()
    for (child, parent), link in zip(_upwards(ends, record, ids), links, strict=True):
        rank = link.get("rank", seen[parent])
        if not isinstance(rank, int) or abs(rank) > MAX_NODES:
            raise ValueError(f"an edge's 'rank' is its child's place, from 0; got {rank!r}.")
        edges.append((child, parent, rank))
        seen[parent] += 1
    try:
        data = make_graph(edges, _strings(nodes, schema.symbol))
    except CycleError as error:
        cycle = format_cycle([names[node] for node in error.nodes])
        raise ValueError(f"the graph has a cycle: {cycle}.") from None
    validate(data)
    if schema.symbol is None:
        data.words, data.wordless = names, True

    read = _add_node_attributes(data, nodes, schema) + _add_edge_attributes(data, links, schema)
    return data.update({"notation": GRAPH, "feature_names": ",".join(dict.fromkeys(read))})


def _add_node_attributes(data: Data, nodes: list[Record], schema: Schema) -> list[str]:
    read = []
    for name, width in schema.nodes.items():
        if name == schema.target:
            labels = _strings(nodes, name)
            data.node_labels = ["" if label == str(NO_LABEL) else label for label in labels]
        elif name not in (schema.symbol, "y", "name"):
            is_taken = name in _TAKEN or name.startswith(("edge_", "graph_")) or hasattr(Data, name)
            key = (
                "x"
                if name == "x"
                else _RENAMED.get(name, f"node_attr_{name}" if is_taken else name)
            )
            is_text = not width or name in _RENAMED
            data[key] = _strings(nodes, name) if is_text else _numbers(nodes, name, width, "node")
            read.append(key)
    return read


def _add_edge_attributes(data: Data, links: list[Record], schema: Schema) -> list[str]:
    """All strings of an edge make its relation, and all its numbers ``edge_attr``."""
    strings = [n for n, width in schema.edges.items() if not width or n == schema.relation]
    numbers = sorted(schema.edges.keys() - strings)
    if numbers:
        columns = [_numbers(links, name, schema.edges[name], "edge") for name in numbers]
        data.edge_attr = torch.cat(columns, dim=1)
    if strings:
        kinds = zip(*(_strings(links, name) for name in sorted(strings)), strict=True)
        relations: list[list[str]] = [[] for _ in range(data.num_nodes)]
        places = []
        for child, kind in zip(data.edge_index[0].tolist(), kinds, strict=True):
            places.append(len(relations[child]))
            relations[child].append(":".join(kind).replace("|", "\N{BROKEN BAR}"))
        data.relations = ["|".join(own) for own in relations]
        data.edge_relation = torch.tensor(places, dtype=torch.long)
    return ["edge_attr"] * bool(numbers) + ["relations"] * bool(strings)


def _upwards(ends: list[tuple[int, int]], record: Record, ids: Mapping[str, int]) -> list[Any]:
    whole = about(record)
    if record.get("directed", True):
        direction = whole.get("direction", "child_to_parent")
        if direction not in ("child_to_parent", "parent_to_child"):
            raise ValueError(f"direction is child_to_parent or parent_to_child, got {direction!r}.")
        return ends if direction == "child_to_parent" else [end[::-1] for end in ends]
    graph = nx.MultiGraph(ends)
    graph.add_nodes_from(ids.values())
    if _name(whole.get("root")) not in ids or not nx.is_tree(graph):
        raise ValueError("an undirected graph must be a tree whose attribute 'root' names a node.")
    depths = nx.shortest_path_length(graph, ids[_name(whole["root"])])
    return [sorted(end, key=depths.get, reverse=True) for end in ends]


def _name(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _strings(members: Sequence[Record], name: str | None) -> list[str]:
    return ["" if own.get(name or "") is None else _name(own[name or ""]) for own in members]


def _numbers(members: Sequence[Record], name: str, width: int, what: str) -> Tensor:
    """A single number that a node or edge lacks is 0. Every one needs ``x`` or a list."""
    if (width > 1 or name == "x") and any(own.get(name) is None for own in members):
        raise ValueError(f"'{name}' is ragged: one {what} lacks it, or has a number that is NaN.")
    rows = (own.get(name) or 0 for own in members)
    try:
        found = torch.tensor([row if isinstance(row, list) else [row] for row in rows])
        found = found.float().view(len(members), width)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        raise ValueError(
            f"'{name}' must be a string, a number or a flat list of numbers."
        ) from None
    if not found.isfinite().all():
        raise ValueError(f"'{name}' holds a number that is not finite.")
    return found
