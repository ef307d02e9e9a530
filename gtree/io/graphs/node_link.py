"""One of networkx's node-link objects as a graph, with all its attributes."""

import json
import re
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
from gtree.graph.notation import GRAPH
from gtree.support.limits import MAX_NODES

Record = Mapping[str, Any]

_NUMBER = re.compile(r"\s*[+-]?[0-9]+([.,][0-9]+)?\s*")
_SYMBOLS = "word", "symbol", "op", "token", "text", "type", "kind", "label", "name"
_RELATIONS = "relation", "type", "edge_type", "label", "kind"
_STRUCTURE = {"id", "source", "target", "key", "rank", "relation_place"}
_RENAMED = {"tag": "tags", "relation": "relations"}
_TAKEN = {"words", "tags", "relations", "label", "source", "notation", "pos", "side", "batch"}
_TAKEN |= {"ptr", "num_nodes", "root_mask", "wordless", "feature_names", "origin", "u", "y"}
_TAKEN |= {"node_y", "node_labels", "span_mask", "image", "conllu", "text"}
"""Names with a meaning of their own on a graph. Such a node attribute gets a prefix."""

_GRAPH_NAMES = {"graph", "nodes", "edges", "links", "directed", "multigraph", "direction", "root"}
_GRAPH_NAMES |= {"id", "name", "label", "y", "score"}
_MEMBER_NAMES = {*_SYMBOLS, *_RELATIONS, *_STRUCTURE, *_RENAMED}


@dataclass
class Schema:
    """The attributes of a file's graphs, so that each graph gets all of them.

    Attributes:
        nodes: For each node attribute, how many numbers it holds, or 0 if it holds a string.
        edges: The same for each edge attribute.
        target: The node attribute that is to be learned. It is not used as a feature.
        mixed: The attributes that hold both strings and numbers. They are read as strings.
        worded: The attributes that hold a string which is not just a number in quotes.
    """

    nodes: dict[str, int] = field(default_factory=dict)
    edges: dict[str, int] = field(default_factory=dict)
    target: str | None = None
    mixed: set[str] = field(default_factory=set)
    worded: set[str] = field(default_factory=set)

    def extend(self, record: Record) -> None:
        """Add the attributes of one more graph."""
        for known, members in zip((self.nodes, self.edges), parts_of(record), strict=True):
            for name, value in (item for member in members for item in member.items()):
                if value is None or name in _STRUCTURE:
                    continue
                if isinstance(value, str) and not _NUMBER.fullmatch(value):
                    self.worded.add(name)
                width = (
                    0 if isinstance(value, str) else len(value) if isinstance(value, list) else 1
                )
                if {width, known.setdefault(name, width)} == {0, 1}:
                    known[name] = 0  # Symbols such as "+" and 2.
                    self.mixed.add(name)
                elif width != known[name]:
                    raise ValueError(
                        f"'{name}' is ragged: it has {width} numbers here, and {known[name]} above."
                    )

    def numbers_read_as_strings(self) -> list[str]:
        """List the features whose numbers will be embedded like words, and lose their size."""
        strings = {name for name, width in (*self.nodes.items(), *self.edges.items()) if not width}
        strings -= {self.target, self.symbol, self.relation, "y", "name", *_RENAMED}
        return sorted(name for name in strings if name in self.mixed or name not in self.worded)

    @property
    def symbol(self) -> str | None:
        """The node attribute that gives the words."""
        named = (n for n in _SYMBOLS if self.nodes.get(n, 2) <= 1 and n != self.target)
        return next(named, None)

    @property
    def relation(self) -> str | None:
        """The edge attribute that names the kind of edge."""
        return next((name for name in _RELATIONS if self.edges.get(name, 2) <= 1), None)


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


def parts_of(record: Record) -> tuple[list[Record], list[Record]]:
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


def from_node_link(record: Record, schema: Schema) -> Data:
    """Turn one node-link object into a graph.

    The graph's ``feature_names`` lists the attributes that a model reads besides the words.
    """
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

    features = _add_node_attributes(data, nodes, schema) + _add_edge_attributes(data, links, schema)
    return data.update({"notation": GRAPH, "feature_names": ",".join(dict.fromkeys(features))})


def _add_node_attributes(data: Data, nodes: list[Record], schema: Schema) -> list[str]:
    """Store the nodes' labels and features on ``data``, and return the features' names."""
    features = []
    for name, width in schema.nodes.items():
        if name == schema.target:
            labels = _strings(nodes, name)
            data.node_labels = ["" if label == str(NO_LABEL) else label for label in labels]
        elif name not in (schema.symbol, "y", "name"):
            is_text = not width or name in _RENAMED
            key = _feature_key(name, is_text=is_text)
            data[key] = _strings(nodes, name) if is_text else _numbers(nodes, name, width, "node")
            features.append(key)
    return features


def _feature_key(name: str, *, is_text: bool) -> str:
    if name == "x":
        return "node_attr_x" if is_text else "x"
    is_taken = name in _TAKEN or name.startswith(("edge_", "graph_")) or hasattr(Data, name)
    return _RENAMED.get(name, f"node_attr_{name}" if is_taken else name)


def _add_edge_attributes(data: Data, links: list[Record], schema: Schema) -> list[str]:
    """Join an edge's strings into its relation, and its numbers into ``edge_attr``."""
    strings = [n for n, width in schema.edges.items() if not width or n == schema.relation]
    numbers = sorted(schema.edges.keys() - strings)
    features = []
    if numbers:
        columns = [_numbers(links, name, schema.edges[name], "edge") for name in numbers]
        data.edge_attr = torch.cat(columns, dim=1)
        features.append("edge_attr")
    if strings:
        kinds = zip(*(_strings(links, name) for name in sorted(strings)), strict=True)
        relations: list[list[str]] = [[] for _ in range(data.num_nodes)]
        places = []
        for child, kind in zip(data.edge_index[0].tolist(), kinds, strict=True):
            places.append(len(relations[child]))
            relations[child].append(":".join(kind).replace("|", "\N{BROKEN BAR}"))
        data.relations = ["|".join(of_node) for of_node in relations]
        data.edge_relation = torch.tensor(places, dtype=torch.long)
        features.append("relations")
    return features


def _upwards(ends: list[tuple[int, int]], record: Record, ids: Mapping[str, int]) -> list[Any]:
    """Turn each edge's two ends into ``(child, parent)``."""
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
    values = (member.get(name or "") for member in members)
    texts = ("" if value is None else _name(value) for value in values)
    return [text.strip() or text for text in texts]  # A symbol may itself be a space.


def _numbers(members: Sequence[Record], name: str, width: int, what: str) -> Tensor:
    """Stack an attribute's values. A missing number is 0; a missing ``x`` or list is an error."""
    if (width > 1 or name == "x") and any(member.get(name) is None for member in members):
        raise ValueError(f"'{name}' is ragged: one {what} lacks it, or has a number that is NaN.")
    rows = (member.get(name) or 0 for member in members)
    try:
        values = torch.tensor([row if isinstance(row, list) else [row] for row in rows])
        values = values.float().view(len(members), width)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        raise ValueError(
            f"'{name}' must be a string, a number or a flat list of numbers."
        ) from None
    if not values.isfinite().all():
        raise ValueError(f"'{name}' holds a number that is not finite.")
    return values
