"""Files of graphs and folders of shards, as entries of the table of formats."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, ClassVar

from torch_geometric.data import Data

from gtree.graph.pairs import split_pair
from gtree.io.formats import Format, Numbered, Reading
from gtree.io.graphs.fields import as_numbers
from gtree.io.graphs.files import (
    Attributed,
    graphs_with_targets,
    missing_target,
    numbered_graphs,
    target_name,
    target_names,
)
from gtree.io.graphs.inference import infer_schema
from gtree.io.lists import as_cell, items_of
from gtree.io.shards import Shards, holds_shards
from gtree.io.tables.records import JSON_SUFFIXES, json_objects
from gtree.io.targets import with_node_scores, with_targets
from gtree.support.files import InputError, PathLike, as_file, first_lines, report, suffix_of
from gtree.support.progress import note, quietly

_GRAPHS_SEEN = 20


class GraphFiles(Format):
    """GraphML, and JSON of networkx's node-link objects."""

    holds = "single graphs"
    suffixes: ClassVar[tuple[str, ...]] = (".graphml",)
    tasks: ClassVar[tuple[str, ...]] = ("classify", "regress", "tag")

    def recognizes(self, path: PathLike) -> bool:
        if suffix_of(path) not in JSON_SUFFIXES:
            return super().recognizes(path)
        if not any('"nodes"' in line.lower() for _, line in first_lines(path, 500)):
            return False
        keys = [set(map(str.lower, record)) for _, record in islice(json_objects(path, []), 20)]
        has_edges = any({"edges", "links", "directed", "graph"} & of_record for of_record in keys)
        return has_edges and "nodes" in keys[0] and not {"text", "sentence"} & keys[0]

    def graphs(
        self, path: PathLike, reading: Reading, node_targets: Sequence[str] = ()
    ) -> Attributed:
        """Yield the graphs for a schema to read. One of ``node_targets`` gives ``node_labels``."""
        return numbered_graphs(path, reading.faults, node_targets=node_targets)

    def guess_task(self, path: PathLike) -> str:
        graphs = self.graphs(path, Reading("", "", faults=[]))
        attributes: dict[str, Any] = next((found for *_, found in graphs), {})
        if (name := target_name(path, attributes)) is None:
            return "regress" if any("." in y for y in self._node_scores(path)) else "tag"
        values = attributes[name] if isinstance(attributes[name], list) else [attributes[name]]
        is_score = any(isinstance(y, float) and (name != "label" or y % 1) for y in values)
        return "regress" if is_score else "classify"

    def examples(self, path: PathLike, reading: Reading) -> Numbered:
        if reading.task == "tag":
            names = as_file(path).columns.get("label", ("y", "label"))
            return ((line, data) for line, data, _ in self.graphs(path, reading, names))
        if reading.task == "regress" and self._node_scores(path):
            graphs = self.graphs(path, reading, _node_score_names(path))
            return with_node_scores(path, ((line, data) for line, data, _ in graphs), reading)
        key = "score" if reading.task == "regress" else "label"
        rows = graphs_with_targets(path, self.graphs(path, reading), key, reading.faults)
        return with_targets(path, rows, reading)

    def _node_scores(self, path: PathLike) -> list[str]:
        """The numbers and vectors on the first graphs' nodes, unless those graphs have a score."""
        reading = Reading("regress", "", faults=[])
        with quietly(), suppress(InputError):
            first = islice(self.graphs(path, reading), _GRAPHS_SEEN)
            if not any(target_name(path, attributes, "score") for *_, attributes in first):
                first = islice(self.graphs(path, reading, _node_score_names(path)), _GRAPHS_SEEN)
                cells = (cell for _, data, _ in first for cell in data.get("node_labels", ()))
                return [cell for cell in cells if as_numbers(items_of(cell) or cell)]
        return []

    def inputs(self, path: PathLike, reading: Reading) -> Iterator[tuple[Any, ...]]:
        if len(reading.columns) > 1:
            raise InputError(path, None, "holds single graphs, and this model takes pairs.")
        first_pass = (data for _, data, _ in numbered_graphs(path, []))
        schema = None if reading.task else infer_schema(first_pass)  # For a picture with no model.
        for line, raw, attributes in numbered_graphs(path, reading.faults):
            data = raw if schema is None else schema.read(raw, lambda *_: None, keep_fields=True)
            if (name := attributes.get("id", attributes.get("name"))) not in (None, ""):
                data.id = str(name)
            yield line, data.update({"source": f"{os.fspath(path)}:{line}"})

    def check(self, path: PathLike, reading: Reading) -> Numbered:
        """A graph without a label is a fault only if other graphs of the file have one."""
        unlabelled, any_labelled = [], False
        for line, data, attributes in self.graphs(path, reading):
            if (name := target_name(path, attributes)) is None:
                unlabelled.append(line)
            else:
                any_labelled = True
                if name == "label" or isinstance(attributes[name], str):
                    data.label = as_cell(attributes[name])
            yield line, data
        for line in unlabelled if any_labelled else ():
            report(missing_target(path, line), reading.faults)
        if unlabelled and not any_labelled:
            note(
                f"no graph in {path} has a '{target_names(path)[0]}', which classify and regress "
                "need. Name another attribute with --label-column."
            )


class ShardFolders(Format):
    """The folders that :func:`gtree.write_shards` writes. They serve any task."""

    holds = "shards"

    def recognizes(self, path: PathLike) -> bool:
        return holds_shards(path)

    def guess_task(self, path: PathLike) -> str:
        return "classify"

    def store(self, path: PathLike) -> Shards:
        return Shards(path)

    def examples(self, path: PathLike, reading: Reading) -> Numbered:
        return ((None, data) for data in Shards(path))

    def inputs(self, path: PathLike, reading: Reading) -> Iterator[tuple[Any, ...]]:
        takes_pairs = len(reading.columns) > 1
        return ((None, _as_pair(data) if takes_pairs else data) for data in Shards(path))


def _node_score_names(path: PathLike) -> Sequence[str]:
    return as_file(path).columns.get("score", ("y", "score"))


def _as_pair(pair: Data) -> tuple[Data, Data]:
    if "side" not in pair:
        raise ValueError("This model takes pairs, and these shards hold single texts.")
    return split_pair(pair)
