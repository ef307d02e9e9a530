"""Files of graphs: JSON Lines of networkx's node-link objects, and GraphML."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch_geometric.data import Data

from gtree.graph import NO_LABEL
from gtree.io.graphs.fields import TARGETS, Fields, as_numbers, as_string
from gtree.io.graphs.graphml import graphml_records
from gtree.io.graphs.inference import through_own_schema
from gtree.io.graphs.node_link import Record, about, from_node_link, parts_of, with_usual_case
from gtree.io.graphs.schema import NoteOnce
from gtree.io.lists import as_cell
from gtree.io.tables.header import Faults
from gtree.io.tables.records import json_objects
from gtree.support.files import InputError, PathLike, as_file, report, suffix_of
from gtree.support.progress import note

Attributed = Iterable[tuple[int, Data, dict[str, Any]]]
"""Graphs, each with its line and the attributes of the whole graph."""

_KNOWN = {"id", "name", "direction", "root"}


def read_graphs(path: PathLike) -> Iterator[Data]:
    """Read a file of trees or DAGs, and yield one ``Data`` for each.

    A graph's ``label`` is kept as a string, and its ``y`` or ``score`` as the tensor ``y``. A
    node's word comes from a field such as ``word``, ``op`` or ``type``. The other fields of nodes
    and edges become attributes, which all graphs of the file then have. A model does not depend on
    that: it reads each graph's own fields through its schema. docs/formulas.md lists the rules.

    Args:
        path: A GraphML file, or a JSON Lines file with one ``networkx.node_link_data(graph)`` on
            each line.

    Raises:
        InputError: With the file and line of the first fault.

    Example::

        circuit = next(gtree.read_graphs("datasets/samples/circuits.jsonl"))
        print(circuit.words[:3], circuit.y)  # ['input', 'input', 'or'] tensor(9)
    """
    yield from through_own_schema(RawGraphs(path), NoteOnce())


@dataclass
class RawGraphs:
    """The graphs of a file with their labels and ids, for a schema to read. Each pass reads it."""

    path: PathLike

    def __iter__(self) -> Iterator[Data]:
        for line, data, attributes in numbered_graphs(self.path):
            try:
                set_targets(data, attributes)
            except ValueError as error:
                raise InputError(self.path, line, str(error)) from None
            if "y" not in data and "label" not in data:
                _set_node_scores(data)
            if (name := attributes.get("id", attributes.get("name"))) not in (None, ""):
                data.id = str(name)
            yield data.update({"source": f"{os.fspath(self.path)}:{line}"})


def _set_node_scores(data: Data) -> None:
    """Set ``node_y``, with NaN where a node has none, if the nodes' ``y`` are floats or vectors."""
    fields = Fields.of(data)
    given = [node.get("y") for node in fields.nodes] if fields else []
    rows = [as_numbers(y) for y in given]
    widths = {len(row or ()) for row, y in zip(rows, given, strict=True) if y is not None}
    if len(widths) == 1 and any(widths) and any(isinstance(y, float | list) for y in given):
        data.node_y = torch.tensor([row or [math.nan] * min(widths) for row in rows]).squeeze(1)


def set_targets(data: Data, attributes: Record) -> None:
    """Set a graph's ``label`` and ``y``. A ``y`` that is a word names a class, and is the label."""
    if attributes.get("label") is not None:
        label = attributes["label"]
        data.label = list(map(as_cell, label)) if isinstance(label, list) else as_cell(label)
    if (y := attributes.get("y", attributes.get("score"))) is None:
        return
    try:
        data.y = torch.as_tensor(float(y) if isinstance(y, str) else y)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        if isinstance(y, list) and all(isinstance(label, str) for label in y):
            data.label = data.get("label", y)
            return
        if not isinstance(y, str):
            cause = "the graph's 'y' or 'score' must be a number, a list of numbers or a string."
            raise ValueError(cause) from None
        if y.strip() and "label" not in data:
            data.label = y.strip()


def target_name(path: PathLike, attributes: dict[str, Any], key: str = "label") -> str | None:
    """Return the attribute that holds a graph's ``"label"`` or ``"score"``, or ``None``."""
    usable = (name for name, value in attributes.items() if value not in (None, ""))
    name = _first_match(target_names(path, key), usable)
    return None if name is None or isinstance(attributes[name], dict) else name


def target_names(path: PathLike, key: str = "label") -> Sequence[str]:
    """Return the names under which a graph's ``"label"`` or ``"score"`` is looked for."""
    return as_file(path).columns.get(key, TARGETS if key == "label" else TARGETS[::-1])


def missing_target(path: PathLike, line: int, key: str = "label") -> InputError:
    """Return the error for a graph that lacks its ``"label"`` or ``"score"``."""
    cause = (
        f"the graph needs a string, a number or a list as its '{target_names(path, key)[0]}'. "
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
    path: PathLike, graphs: Attributed, key: str, skipped: Faults = None
) -> Iterator[tuple[int, Data, str]]:
    """Yield each graph's line, the graph, and its ``"label"`` or ``"score"`` as a string."""
    unused = dict[str, None]()
    for line, data, attributes in graphs:
        if (name := target_name(path, attributes, key)) is None:
            report(missing_target(path, line, key), skipped)
            continue
        unused |= dict.fromkeys(sorted(attributes.keys() - _KNOWN - {name}))
        yield line, data, as_cell(attributes[name])
    if unused:
        note(f"these attributes of the graphs in {path} are not used: {str([*unused])[1:-1]}.")


def numbered_graphs(
    path: PathLike, skipped: Faults = None, *, node_targets: Sequence[str] = ()
) -> Iterator[tuple[int, Data, dict[str, Any]]]:
    """Yield each graph's line, the graph, and the attributes of the whole graph.

    The graphs are for a schema to read. Of the fields ``node_targets``, the one that most nodes
    have becomes ``node_labels``.
    """
    target = _node_target(path, node_targets) if node_targets else None
    for line, record in _records(path, skipped):
        try:
            data = from_node_link(record, target)
        except ValueError as error:
            report(InputError(path, line, str(error)), skipped)
            continue
        if target is not None:
            labels = (as_string(node.get(target)) for node in parts_of(record)[0])
            data.node_labels = ["" if label == str(NO_LABEL) else label for label in labels]
        yield line, data, about(record)


def _node_target(path: PathLike, wanted: Sequence[str]) -> str:
    counts = Counter[str]()
    for _, record in _records(path, []):
        with suppress(ValueError):  # The second reading reports it.
            nodes = parts_of(record)[0]
            counts.update(name for node in nodes for name in node if node[name] is not None)
    if not (found := [match for name in wanted if (match := _first_match([name], counts))]):
        cause = f"no node has a label in '{wanted[0]}'. Name another with --label-column."
        raise InputError(path, None, cause)
    return max(found, key=counts.__getitem__)


def _records(path: PathLike, skipped: Faults) -> Iterator[tuple[int, Record]]:
    read = graphml_records if suffix_of(path) == ".graphml" else json_objects
    return ((line, with_usual_case(record)) for line, record in read(path, skipped))
