"""Files of graphs: JSON Lines of networkx's node-link objects, and GraphML."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import torch
from torch_geometric.data import Data

from gtree.graph.notation import is_forest
from gtree.io.header import Faults
from gtree.io.node_link import Record, Schema, about, from_node_link
from gtree.io.progress import say
from gtree.io.records import json_objects
from gtree.io.text import InputError, PathLike, as_file, read_lines, report, suffix_of

TARGETS = "label", "y", "score"
"""The attributes that may hold a graph's label or score."""

_KNOWN = {"id", "name", "direction", "root", "node_default", "edge_default"}


def read_graphs(path: PathLike) -> Iterator[Data]:
    """Yield the graphs of a JSON Lines file of node-link objects, or of a GraphML file.

    A graph's ``label`` is kept as a string, and its ``y`` or ``score`` as ``y``. docs/formulas.md
    says what becomes of the attributes of nodes and edges.
    """
    for line, data, whole in numbered_graphs(path):
        if whole.get("label") is not None:
            data.label = str(whole["label"])
        if isinstance(y := whole.get("y", whole.get("score")), int | float):
            data.y = torch.tensor(y)
        name = whole.get("id", whole.get("name"))
        yield data.update(
            {"source": f"{os.fspath(path)}:{line}"}
            | ({"id": str(name)} if name not in (None, "") else {})
        )


def graphs_with_targets(
    path: PathLike, key: str, skipped: Faults = None
) -> Iterator[tuple[int, Data, str]]:
    """Each graph with its line, and its ``"label"`` or ``"score"`` as a table's cell has it."""
    usual = TARGETS if key == "label" else TARGETS[::-1]
    names, unused = as_file(path).columns.get(key, usual), dict[str, None]()
    for line, data, whole in numbered_graphs(path, skipped):
        name = next((name for name in names if whole.get(name) not in (None, "")), None)
        if name is None or isinstance(whole[name], list | dict):
            cause = f"the graph needs one '{names[0]}'. Name another with --label-column."
            report(InputError(path, line, cause), skipped)
            continue
        unused |= dict.fromkeys(sorted(whole.keys() - _KNOWN - {name}))
        yield line, data, str(whole[name])
    if unused:
        say(f"Note: these attributes of the graphs in {path} are not used: {str([*unused])[1:-1]}.")


def graphs_with_node_labels(path: PathLike) -> Iterator[tuple[int, Data]]:
    """With ``node_labels``, from the nodes' attribute ``y`` or ``label``."""
    names = as_file(path).columns.get("label", ("y", "label"))
    return ((line, data) for line, data, _ in numbered_graphs(path, node_targets=names))


def numbered_graphs(
    path: PathLike, skipped: Faults = None, *, node_targets: Sequence[str] = ()
) -> Iterator[tuple[int, Data, dict[str, Any]]]:
    """Each graph with its line and its own attributes. The file is read twice."""
    schema, faulty, downwards = Schema(), set(), []
    for number, (line, record) in enumerate(_records(path, None if skipped is None else [])):
        try:
            schema.extend(record)
        except ValueError as error:
            faulty.add(number)
            report(InputError(path, line, str(error)), skipped)
    schema.target = next((name for name in node_targets if name in schema.nodes), None)
    if node_targets and schema.target is None:
        cause = f"no node has a label in '{node_targets[0]}'. Name another with --label-column."
        raise InputError(path, None, cause)
    for name in sorted({"y", "name"} & schema.nodes.keys() - {schema.target, schema.symbol}):
        say(f"Note: the nodes' attribute '{name}' in {path} is not used.")

    for number, (line, record) in enumerate(_records(path, skipped)):
        if number not in faulty:
            try:
                data = from_node_link(record, schema)
            except ValueError as error:
                report(InputError(path, line, str(error)), skipped)
                continue
            if not is_forest(data):
                is_tree = len(set(data.edge_index[1].tolist())) == data.num_edges
                downwards.append(is_tree and "direction" not in about(record))
            yield line, data, about(record)
    if downwards and all(downwards):
        say(
            f"Note: the graphs in {path} look like trees whose edges point from parent to child, "
            'but are read from child to parent. If so, give each "direction": "parent_to_child".'
        )


def _records(path: PathLike, skipped: Faults) -> Iterator[tuple[int, Record]]:
    return _graphml(path) if suffix_of(path) == ".graphml" else json_objects(path, skipped)


def _graphml(path: PathLike) -> Iterator[tuple[int, Record]]:
    text = "\n".join(line for _, line in read_lines(path))
    lines = [
        n for n, row in enumerate(text.split("\n"), 1) for _ in re.findall(r"<graph[\s>]", row)
    ]
    declared, line = set(re.findall(r"""<node\s[^>]*?\bid=["']([^"']*)""", text)), None
    try:
        for number, graph in enumerate(nx.GraphMLReader()(string=text.lstrip())):
            line = lines[number] if number < len(lines) else None
            usual = graph.graph.get("node_default", {}), graph.graph.get("edge_default", {})
            # networkx makes up a node that only an edge names.
            nodes = [
                usual[0] | own | {"id": name}
                for name, own in graph.nodes(data=True)
                if own or name in declared or any("&" in known for known in declared)
            ]
            edges = [
                usual[1] | own | {"source": a, "target": b} for a, b, own in graph.edges(data=True)
            ]
            record = {"directed": graph.is_directed(), "graph": graph.graph}
            yield line or 1, record | {"nodes": nodes, "edges": edges}
    except (ParseError, nx.NetworkXError, KeyError, ValueError) as error:
        line = error.position[0] if isinstance(error, ParseError) else line
        raise InputError(path, line, f"this is not GraphML: {error}.") from None
