"""Files of graphs: JSON Lines of networkx's node-link objects, and GraphML."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch_geometric.data import Data

from gtree.graph.notation import is_forest
from gtree.io.graphs.graphml import graphml_records
from gtree.io.graphs.node_link import Record, Schema, about, from_node_link, with_usual_case
from gtree.io.tables.header import Faults
from gtree.io.tables.records import json_objects
from gtree.support.files import InputError, PathLike, as_file, report, suffix_of
from gtree.support.progress import note

TARGETS = "label", "y", "score"
"""The attributes that may hold a graph's label or score."""

_KNOWN = {"id", "name", "direction", "root"}


def read_graphs(path: PathLike) -> Iterator[Data]:
    """Read a file of trees or DAGs, and yield one ``Data`` for each.

    Edges point from child to parent, unless a graph has ``"direction": "parent_to_child"``.
    A graph's ``label`` is kept as a string, and its ``y`` or ``score`` as the tensor ``y``. A
    node's word comes from an attribute such as ``word``, ``op`` or ``type``. The other attributes
    of nodes and edges become features, in which a missing number counts as 0. docs/formulas.md
    lists all the rules.

    Args:
        path: A GraphML file, or a JSON Lines file with one ``networkx.node_link_data(graph)`` on
            each line.

    Raises:
        InputError: With the file and line of the first fault.

    Example::

        circuit = next(gtree.read_graphs("datasets/samples/circuits.jsonl"))
        print(circuit.words[:3], circuit.y)  # ['input', 'input', 'or'] tensor(9)
    """
    for line, data, attributes in numbered_graphs(path):
        if attributes.get("label") is not None:
            data.label = str(attributes["label"]).strip()
        if (y := attributes.get("y", attributes.get("score"))) is not None:
            _set_y(data, y, path, line)
        if (name := attributes.get("id", attributes.get("name"))) not in (None, ""):
            data.id = str(name)
        data.source = f"{os.fspath(path)}:{line}"
        yield data


def _set_y(data: Data, y: Any, path: PathLike, line: int) -> None:
    """A ``y`` that is a word, and not a number in quotes, names a class and becomes the label."""
    try:
        data.y = torch.tensor(float(y) if isinstance(y, str) else y)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        if not isinstance(y, str):
            cause = "the graph's 'y' or 'score' must be a number, a list of numbers or a string."
            raise InputError(path, line, cause) from None
        if y.strip() and "label" not in data:
            data.label = y.strip()


def target_name(path: PathLike, attributes: dict[str, Any], key: str = "label") -> str | None:
    """Return the attribute that holds a graph's ``"label"`` or ``"score"``, or ``None``."""
    usable = (name for name, value in attributes.items() if value not in (None, ""))
    name = _first_match(target_names(path, key), usable)
    return None if name is None or isinstance(attributes[name], list | dict) else name


def target_names(path: PathLike, key: str = "label") -> Sequence[str]:
    """Return the names under which a graph's ``"label"`` or ``"score"`` is looked for."""
    return as_file(path).columns.get(key, TARGETS if key == "label" else TARGETS[::-1])


def missing_target(path: PathLike, line: int, key: str = "label") -> InputError:
    """Return the error for a graph that lacks its ``"label"`` or ``"score"``."""
    cause = (
        f"the graph needs a single string or number as its '{target_names(path, key)[0]}'. "
        "Name another attribute with --label-column."
    )
    return InputError(path, line, cause)


def _first_match(wanted: Sequence[str], present: Iterable[str]) -> str | None:
    """Find the first wanted name that is present, as it is written or else in any letter case."""
    names = list(present)
    for name in wanted:
        if matches := [other for other in names if other.casefold() == name.casefold()]:
            return name if name in matches else matches[0]
    return None


def graphs_with_targets(
    path: PathLike, key: str, skipped: Faults = None
) -> Iterator[tuple[int, Data, str]]:
    """Yield each graph's line, the graph, and its ``"label"`` or ``"score"`` as a string."""
    unused = dict[str, None]()
    for line, data, attributes in numbered_graphs(path, skipped):
        if (name := target_name(path, attributes, key)) is None:
            report(missing_target(path, line, key), skipped)
            continue
        unused |= dict.fromkeys(sorted(attributes.keys() - _KNOWN - {name}))
        yield line, data, str(attributes[name]).strip()
    if unused:
        note(f"these attributes of the graphs in {path} are not used: {str([*unused])[1:-1]}.")


def graphs_with_node_labels(path: PathLike) -> Iterator[tuple[int, Data]]:
    """Yield each line and graph, with its nodes' ``y`` or ``label`` as ``node_labels``."""
    names = as_file(path).columns.get("label", ("y", "label"))
    return ((line, data) for line, data, _ in numbered_graphs(path, node_targets=names))


def numbered_graphs(
    path: PathLike, skipped: Faults = None, *, node_targets: Sequence[str] = ()
) -> Iterator[tuple[int, Data, dict[str, Any]]]:
    """Yield each graph's line, the graph, and the attributes of the whole graph.

    The file is read twice: first to collect the attributes that any graph has.
    """
    schema, faulty, downwards = Schema(), set(), []
    for number, (line, record) in enumerate(_records(path, None if skipped is None else [])):
        try:
            schema.extend(record)
        except ValueError as error:
            faulty.add(number)
            report(InputError(path, line, str(error)), skipped)
    schema.target = _first_match(node_targets, schema.nodes)
    if node_targets and schema.target is None:
        cause = f"no node has a label in '{node_targets[0]}'. Name another with --label-column."
        raise InputError(path, None, cause)
    for name in sorted({"y", "name"} & schema.nodes.keys() - {schema.target, schema.symbol}):
        note(f"the nodes' attribute '{name}' in {path} is not used.")
    for name in schema.numbers_read_as_strings():
        note(
            f"'{name}' in {path} has numbers in quotes or among words, so its values are "
            "read as categories, and not as numbers."
        )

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
        note(
            f"the graphs in {path} look like trees whose edges point from parent to child, "
            'but are read from child to parent. If so, give each "direction": "parent_to_child".'
        )


def _records(path: PathLike, skipped: Faults) -> Iterator[tuple[int, Record]]:
    read = graphml_records if suffix_of(path) == ".graphml" else json_objects
    return ((line, with_usual_case(record)) for line, record in read(path, skipped))
