"""``gtree.from_json``, and the same for JSON that comes as text."""

import json
from collections.abc import Mapping
from typing import Any

from torch_geometric.data import Data

from gtree.graph import make_graph
from gtree.graph.notation import JSON, PLAN
from gtree.io.graphs.fields import TARGETS
from gtree.io.graphs.files import set_targets
from gtree.io.graphs.inference import through_own_schema
from gtree.io.nested.plans import find_plan, plan_graph, run_time
from gtree.io.nested.psql import printed_objects
from gtree.io.nested.records import record_graph
from gtree.io.tables.records import is_nested
from gtree.support.files import InputError


def from_json(value: Any, *, label: str | None = None) -> Data:
    """Turn nested dictionaries and lists into a tree, whose root is node 0.

    A dictionary is a node, and its plain values are its fields. Its dictionaries, and the members
    of its lists, are its children, with the key as their relation. A query plan of PostgreSQL is
    read as one: without what was measured in a run, and with its execution time as ``y``.

    Args:
        value: What ``json.load`` returns.
        label: The top-level field that a model shall learn, and so never reads. By default those
            are ``label``, which stays a string, and ``y`` or ``score``, which becomes ``y``.

    Example::

        tree = gtree.from_json({"op": "not", "args": [{"op": "x"}], "label": "false"})
        print(tree.words, tree.relations, tree.label)  # ['not', 'x'] ['', 'args'] false
    """
    if not isinstance(value, Mapping | list | tuple):
        hint = " Call json.loads on it first." if isinstance(value, str | bytes) else ""
        raise ValueError(f"from_json takes a dict or list, got {type(value).__name__}.{hint}")
    top = value if isinstance(value, Mapping) else {}
    found = {key: target for key, target in top.items() if str(key).lower() in TARGETS}
    found = {key: target for key, target in found.items() if not is_nested(target)}
    targets = {key.lower(): target for key, target in found.items()}
    if label is not None:
        if label not in top:
            raise ValueError(f"The record has no top-level field '{label}'.")
        targets = {"label": top[label], "y": top[label]}
    if plan := find_plan(value):
        raw, time = plan_graph(plan), run_time(plan)
        targets |= {} if label or time is None else {"y": float(time)}
    else:
        raw = record_graph(value, [label] if label else list(found), whole_fields(top, label))
    (data,) = through_own_schema([raw], lambda *_: None)  # A model says what it leaves unread.
    set_targets(data, targets)
    return data.update({} if (name := record_id(top)) is None else {"id": str(name)})


def whole_fields(record: Mapping[Any, Any], target: str | None) -> list[str]:
    """The top-level fields that may hold labels, so that a list in them makes no children."""
    names = {*TARGETS, (target or "label").casefold()}
    return [key for key in map(str, record) if key.casefold() in names]


def record_id(record: Mapping[Any, Any]) -> Any:
    """The record's own id, or ``None``."""
    ids = (value for key, value in record.items() if str(key).lower() == "id")
    return next((value for value in ids if isinstance(value, str | int)), None)


def from_json_text(text: str) -> Data:
    """Read one record from its JSON text."""
    if not text.strip():
        return make_graph([], []).update({"notation": JSON})
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"this is not JSON: {error}.") from None
    if not isinstance(value, dict | list):
        raise ValueError("expected a JSON object or array.")
    return from_json(value)


def from_plan_text(text: str) -> Data:
    """Read one query plan, as JSON or as psql prints it."""
    if not text.strip():
        return make_graph([], []).update({"notation": PLAN})
    try:
        found = [value for _, value in printed_objects("", enumerate(text.split("\n"), 1), None)]
    except InputError as error:
        raise ValueError(error.cause) from None
    if len(found) != 1 or not find_plan(found[0]):
        raise ValueError("expected one query plan, from EXPLAIN (FORMAT JSON).")
    return from_json(found[0])
