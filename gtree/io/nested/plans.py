"""PostgreSQL's query plans as trees. Only what the planner knows before a run is read."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from torch_geometric.data import Data

from gtree.graph.notation import PLAN
from gtree.io.graphs.fields import as_numbers
from gtree.io.nested.records import Tree

ESTIMATES = "Startup Cost", "Total Cost", "Plan Rows", "Plan Width"
"""The planner's numbers, which every step must have."""

CHOICES = (
    *("Join Type", "Strategy", "Partial Mode", "Operation", "Command", "Scan Direction"),
    *("Relation Name", "Index Name", "Function Name"),
    *("Parallel Aware", "Inner Unique", "Workers Planned", "Planned Partitions"),
)
"""The planner's other decisions that are read as they stand."""

CONDITIONS = {
    "Filter Terms": ("Filter", "Join Filter", "One-Time Filter"),
    "Index Terms": ("Index Cond", "Recheck Cond", "TID Cond"),
    "Join Terms": ("Hash Cond", "Merge Cond"),
}
"""Conditions are free text, so only their terms are counted: for each count, its fields."""

KEYS = "Sort Key", "Group Key"

_LITERAL = re.compile(r"'[^']*'")
_CONNECTIVE = re.compile(r" (?:AND|OR) ")
_PATTERN_MATCH = re.compile(r" !?~~?\*? ")
_WRAPPED = 3
"""How deep a plan is looked for in a record of the user's."""

Explained = dict[str, Any]
"""The object that ``EXPLAIN`` gives: ``Plan``, and after a run ``Execution Time``."""


def find_plan(value: Any, depth: int = _WRAPPED) -> Explained | None:
    """Return the plan that a value is, or holds in a list or a field; ``None`` if there is none."""
    if isinstance(value, str) and "Node Type" in value:
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, Mapping):
        if "Node Type" in value and "Plan Rows" in value:
            return {"Plan": value}
        if isinstance(value.get("Plan"), Mapping) and "Node Type" in value["Plan"]:
            return dict(value)
        value = list(value.values())
    if not depth or not isinstance(value, list | tuple):
        return None
    plans = [plan for member in value if (plan := find_plan(member, depth - 1))]
    if len(plans) > 1:
        raise ValueError(f"this holds {len(plans):,} query plans. Give each one by itself.")
    return plans[0] if plans else None


def run_time(explained: Explained) -> Any:
    """The milliseconds that a plan took, or ``None``. ``auto_explain`` has only the top step's."""
    return explained.get("Execution Time", explained["Plan"].get("Actual Total Time"))


def plan_graph(explained: Explained) -> Data:
    """Return a plan's tree, for a schema to read. It is the same with and without ``ANALYZE``."""
    tree = Tree()
    waiting = [(_checked(explained["Plan"]), -1, 0)]
    while waiting:
        step, parent, rank = waiting.pop()
        children = list(map(_checked, step.get("Plans", ())))
        relation = str(step.get("Parent Relationship", ""))
        node = tree.add(_planned(step, children), relation, parent, rank)
        waiting += reversed([(child, node, place) for place, child in enumerate(children)])
    return tree.graph(PLAN)


def _checked(step: Any) -> Mapping[str, Any]:
    is_step = isinstance(step, Mapping) and isinstance(step.get("Node Type"), str)
    if not is_step or not isinstance(step.get("Plans", []), list):
        raise ValueError("each step of a plan needs a 'Node Type', and a list as its 'Plans'.")
    estimates = {name: as_numbers(step.get(name)) or [] for name in ESTIMATES}
    for name, numbers in estimates.items():
        if len(numbers) != 1:
            advice = "" if name in step else " Run EXPLAIN without COSTS OFF."
            raise ValueError(
                f"the step {step['Node Type'][:40]!r} has no number as its '{name}'.{advice}"
            )
    return {**step, **{name: numbers[0] for name, numbers in estimates.items()}}


def _planned(step: Mapping[str, Any], children: list[Mapping[str, Any]]) -> dict[str, Any]:
    """A step's fields. They are named one by one, so that no measurement can slip in."""
    row = {"type": step["Node Type"]}
    row |= {name: step[name] for name in (*ESTIMATES, *CHOICES) if step.get(name) is not None}
    below = sum(child["Total Cost"] for child in children)
    row["Own Cost"] = round(max(0.0, step["Total Cost"] - below), 2)
    row["Pattern Matches"] = 0
    for count, names in CONDITIONS.items():
        texts = [_LITERAL.sub("", str(step[name])) for name in names if name in step]
        row[count] = sum(1 + len(_CONNECTIVE.findall(text)) for text in texts)
        row["Pattern Matches"] += sum(len(_PATTERN_MATCH.findall(text)) for text in texts)
    row["Keys"] = sum(len(step[name]) for name in KEYS if isinstance(step.get(name), list))
    return row
