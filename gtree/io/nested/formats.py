"""Files of nested JSON and of query plans, as entries of the table of formats."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from torch_geometric.data import Data

from gtree.graph.notation import JSON, PLAN
from gtree.io.formats import FORMATS, Numbered, Reading
from gtree.io.graphs.fields import Fields, as_string
from gtree.io.graphs.files import Attributed, target_names
from gtree.io.graphs.format import GraphFiles
from gtree.io.graphs.inference import through_own_schema
from gtree.io.nested.plans import find_plan, plan_graph, run_time
from gtree.io.nested.psql import printed_objects
from gtree.io.nested.records import is_recursive, record_graph, record_tree
from gtree.io.nested.values import record_id, whole_fields
from gtree.io.tables.columns import has_columns, read_table
from gtree.io.tables.examples import PAIR, TEXT
from gtree.io.tables.problems import PROBLEM
from gtree.io.tables.records import first_records, is_nested, json_objects
from gtree.support.files import InputError, PathLike, as_file, first_lines, read_lines, suffix_of
from gtree.support.progress import note

_LINES_SEEN, _WIDEST = 200, 30
_JSON_STEP = re.compile(r'"Node Type\\?""?\s*:')
_OTHER_STEP = re.compile(r"\(cost=[0-9.]+ rows=[0-9]+ width|<Node-Type>|^\s*Node Type: \"")
_PLAN_COLUMN = {"plan": ("plan", "query plan", "explain")}


class _Trees(GraphFiles):
    """Trees whose direction is known, and whose model has their notation as its pipeline."""

    def inputs(self, path: PathLike, reading: Reading) -> Iterator[tuple[Any, ...]]:
        if reading.task and reading.pipeline not in self.pipelines:
            raise InputError(path, None, f"holds {self.holds}, and this model learned from none.")
        if os.path.isdir(path):
            raise InputError(path, None, "is a folder. Name one of its files.")
        return self.as_inputs(path, self.graphs(path, replace(reading, task="")), reading)

    def as_inputs(
        self, path: PathLike, graphs: Attributed, reading: Reading
    ) -> Iterator[tuple[Any, ...]]:
        for line, data, attributes in graphs:
            data = data if reading.task else _for_a_picture(data)
            if attributes.get("id") is not None:
                data.id = str(attributes["id"])
            yield line, data.update({"source": f"{os.fspath(path)}:{line}"})


def _for_a_picture(raw: Data) -> Data:
    """With no model, a graph is read by its own schema. A node without a word shows its fields."""
    (data,) = through_own_schema([raw], lambda *_: None)
    fields = Fields.of(raw)
    for node, row in enumerate(fields.nodes if fields else ()):
        if row and ("wordless" in data or not data.words[node]):
            text = ", ".join(f"{name}: {as_string(value)}" for name, value in row.items())
            data.words[node] = text if len(text) <= _WIDEST else f"{text[: _WIDEST - 3]}..."
    return data


class NestedFiles(_Trees):
    """JSON Lines or an array of records that hold objects or lists.

    Records with a text are the rows of a table, unless they are recursive.
    """

    holds = "nested JSON"
    suffixes = ()
    pipelines = (JSON,)
    gives_way = True  # Marked spans come with lists of tokens, and with an object for each span.

    def recognizes(self, path: PathLike) -> bool:
        if {"text", "left"} & as_file(path).columns.keys():
            return False
        records = first_records(path)
        if not any(_has_children(path, record) for record in records):
            return False
        if not any(has_columns(path, columns) for columns in (TEXT, PAIR, PROBLEM)):
            return FORMATS["table"].guess_task(path) != "spans"
        is_plain = FORMATS["table"].guess_task(path) in self.tasks
        return is_plain and any(map(is_recursive, records))

    def fits(self, path: PathLike) -> bool:
        """Any JSON does, even a single leaf, unless it is a table whose texts are JSON."""
        records = first_records(path)
        names = as_file(path).columns.get("text", TEXT["text"])
        texts = (record.get(name) for record in records[:1] for name in names)
        return bool(records) and not any(str(text).startswith(('{"', '[{"')) for text in texts)

    def inputs(self, path: PathLike, reading: Reading) -> Iterator[tuple[Any, ...]]:
        if reading.task and reading.pipeline != JSON and has_columns(path, reading.columns):
            return iter(FORMATS["table"].inputs(path, reading))  # The model learned from texts.
        return super().inputs(path, reading)

    def graphs(
        self, path: PathLike, reading: Reading, node_targets: Sequence[str] = ()
    ) -> Attributed:
        wanted = target_names(path, "score" if reading.task == "regress" else "label")
        of_nodes = _node_target(path, node_targets) if node_targets else None
        for line, record in json_objects(path, reading.faults):
            whole = whole_fields(record, wanted[0])
            attributes = {key: record[key] for key in whole if not is_nested(record[key])}
            usable = {key.casefold(): key for key in attributes if record[key] not in (None, "")}
            targets = [usable[name.casefold()] for name in wanted if name.casefold() in usable][:1]
            try:
                data = (
                    _with_node_labels(record, of_nodes)
                    if of_nodes
                    else record_graph(record, targets, whole)
                )
            except ValueError as error:
                reading.refuse(path, line, str(error))
                continue
            yield line, data, {key: record[key] for key in targets} | {"id": record_id(record)}


def _has_children(path: PathLike, record: dict[str, Any]) -> bool:
    whole = whole_fields(record, target_names(path)[0])
    return any(
        is_nested(value) or (isinstance(value, list) and key not in whole)
        for key, value in record.items()
    )


def _node_target(path: PathLike, names: Sequence[str]) -> str:
    """The first of these fields that a node of the first records has."""
    for name in names:
        trees = (record_tree(record, everywhere=name) for record in first_records(path))
        if any(name in row for tree in trees for row in tree.fields.nodes):
            return name
    cause = f"no node has a label in '{names[0]}'. Name another with --label-column."
    raise InputError(path, None, cause)


def _with_node_labels(record: dict[str, Any], name: str) -> Data:
    tree = record_tree(record, whole_fields(record, None), name)
    rows = tree.fields.nodes
    tree.fields.nodes = [{k: v for k, v in row.items() if k != name} for row in rows]
    return tree.graph(JSON).update({"node_labels": [as_string(row.get(name)) for row in rows]})


class PlanFiles(_Trees):
    """What ``EXPLAIN (FORMAT JSON)`` gives: as psql prints it, as JSON, or in a column of CSV."""

    holds = "query plans"
    suffixes = ()
    tasks = ("regress", "classify")
    pipelines = (PLAN,)

    def recognizes(self, path: PathLike) -> bool:
        if "text" in as_file(path).columns:
            return False
        start = [text for _, text in first_lines(path, _LINES_SEEN)]
        is_table = suffix_of(path) in FORMATS["table"].suffixes
        if not is_table and any(_OTHER_STEP.search(text) for text in start[:10]):
            return True  # So that the error can say which format is needed.
        return any(map(_JSON_STEP.search, start)) and any(
            "Plan Rows" in t or '"Plan"' in t for t in start
        )

    def fits(self, path: PathLike) -> bool:
        return not os.path.isdir(path) and suffix_of(path) not in (".xlsx", ".parquet")

    def guess_task(self, path: PathLike) -> str:
        named = "label" in as_file(path).columns
        return "classify" if named and super().guess_task(path) == "classify" else "regress"

    def check(self, path: PathLike, reading: Reading) -> Numbered:
        if "label" in as_file(path).columns:
            yield from super().check(path, reading)
            return
        untimed = []
        for line, data, attributes in self.graphs(path, replace(reading, task="")):
            untimed += [] if "score" in attributes else [line]
            yield line, data
        if untimed:
            note(
                f"plans without an execution time serve only for prediction: {len(untimed):,}, "
                f"from {path}:{untimed[0]} on. To train on them, run EXPLAIN with ANALYZE."
            )

    def piped(
        self, name: PathLike, lines: Iterable[tuple[int, str]], reading: Reading
    ) -> Iterator[tuple[Any, ...]]:
        objects = printed_objects(name, lines, reading.faults)
        return self.as_inputs(name, _plans(name, objects, replace(reading, task="")), reading)

    def graphs(
        self, path: PathLike, reading: Reading, node_targets: Sequence[str] = ()
    ) -> Attributed:
        start = [text.strip() for _, text in first_lines(path, _LINES_SEEN)]
        lines: Iterable[tuple[int, str]] = read_lines(path, reading.faults)
        if '"[' in start[:2]:  # From psql --csv, which repeats its header, or has none.
            lines = ((number, _unquoted(text)) for number, text in lines)
        elif any('""Node Type""' in text for text in start):
            return _plans(path, _table_records(path, reading), reading)
        return _plans(path, printed_objects(path, lines, reading.faults), reading)


def _unquoted(line: str) -> str:
    return line.strip('"') if line in ('"[', ']"') else line.replace('""', '"')


def _table_records(path: PathLike, reading: Reading) -> Iterator[tuple[int, dict[str, Any]]]:
    label = {"label": ("label",)}
    has_label = has_columns(path, _PLAN_COLUMN | label)
    columns = _PLAN_COLUMN | label if has_label else _PLAN_COLUMN
    for line, row in read_table(path, columns, reading.faults, note_unused=True):
        yield line, {target_names(path)[0] if k == "label" else k: cell for k, cell in row.items()}


def _plans(
    path: PathLike, records: Iterable[tuple[int, dict[str, Any]]], reading: Reading
) -> Attributed:
    needs_time, line = reading.task == "regress" and "score" not in as_file(path).columns, None
    for line, record in records:
        try:
            if (plan := find_plan(record)) is None:
                raise ValueError("this is no query plan from EXPLAIN (FORMAT JSON).")
            data = plan_graph(plan)
            if (time := run_time(plan)) is None and needs_time:
                raise ValueError("the plan has no 'Execution Time'. Run EXPLAIN with ANALYZE.")
        except ValueError as error:
            reading.refuse(path, line, str(error))
            continue
        beside = {**plan, **record}
        names = whole_fields(beside, target_names(path)[0])
        attributes = {key: beside[key] for key in names if beside[key] is not None}
        wrapping = (
            key for key in record if key not in plan and "Node Type" not in str(record[key])
        )
        attributes = dict.fromkeys(wrapping) | attributes  # So that a note names what is not used.
        if time is not None and reading.task != "classify":
            attributes = (
                attributes | {"score": time} if needs_time else {"score": time} | attributes
            )
        yield line, data, attributes | {"id": record_id(record)}
    if line is None and not reading.faults:
        cause = "holds no plan as JSON. Run EXPLAIN (ANALYZE, FORMAT JSON), with that format."
        raise InputError(path, None, cause)
