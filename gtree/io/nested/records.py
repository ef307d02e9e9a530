"""A JSON value as a tree that keeps its fields as they were written, for a schema to read."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from torch_geometric.data import Data

from gtree.graph import make_graph
from gtree.graph.direction import UP
from gtree.graph.notation import JSON
from gtree.io.graphs.fields import Fields, as_string, count_fields, likeliest_symbol
from gtree.io.tables.records import is_nested
from gtree.support.limits import MAX_NODES

_ID_AS_KEY = re.compile(r"^[0-9]+$|[0-9]{3}|.@|^[0-9a-f-]{20,}$", re.IGNORECASE)

_Child = tuple[str, Any]
"""A relation, and the value that it leads to."""


class Tree:
    """The nodes of a tree, added from the root down."""

    def __init__(self) -> None:
        self.fields = Fields([], [], [])
        self._edges: list[tuple[int, int, int]] = []

    def add(self, row: dict[str, Any], relation: str, parent: int, rank: int) -> int:
        """Add a node with these fields, and return its number. The root's ``parent`` is -1."""
        node = len(self.fields.nodes)
        if node == MAX_NODES:
            raise ValueError(f"a tree may have {MAX_NODES:,} nodes.")
        self.fields.nodes.append(row)
        self.fields.names.append(relation or ("item" if node else "record"))
        if parent >= 0:
            self._edges.append((node, parent, rank))
            self.fields.edges.append({"relation": relation, "rank": rank})
        return node

    def graph(self, notation: str) -> Data:
        """Return the graph. Until a schema reads it, its words are a guess."""
        rows, words = self.fields.nodes, self.fields.names
        if (symbol := likeliest_symbol(count_fields(rows))) is not None:
            words = [as_string(row.get(symbol)) for row in rows]
        data = make_graph(self._edges, words)
        data.update({"notation": notation, "direction": UP, "ordered": True})
        return self.fields.attach(data, ["edge_rank", "words", "tags", "relations", "notation"])


def record_tree(value: Any, whole: Collection[str] = (), everywhere: str = "y") -> Tree:
    """Make a node of each object, and of each member of a list.

    ``whole`` names top-level fields that stay fields even if they hold a list, such as the labels.
    The field ``everywhere`` does so in every node.
    """
    tree = Tree()
    waiting = [("", value, -1, 0)]
    while waiting:
        key, value, parent, rank = waiting.pop()
        row, children = _parts(key, value, (*whole, everywhere) if parent < 0 else [everywhere])
        if parent < 0:  # The record's own id names the example.
            row = {name: member for name, member in row.items() if name.lower() != "id"}
        node = tree.add(row, key, parent, rank)
        waiting += reversed([(*child, node, place) for place, child in enumerate(children)])
    return tree


def _parts(key: str, value: Any, whole: Collection[str]) -> tuple[dict[str, Any], list[_Child]]:
    """The fields and children of the node for a value, which stands under ``key``."""
    if isinstance(value, list | tuple):
        return {}, [(key, member) for member in value]
    row, children = dict[str, Any](), list[_Child]()
    members = _sorted(value) if isinstance(value, Mapping) else [(key or "value", value)]
    for name, member in members:
        if name in whole and isinstance(member, list | tuple) and not is_nested(member):
            row[name] = member
        elif isinstance(member, list | tuple | Mapping):
            children += ((name, child) for child in _members(member))
        elif member is not None and member == member:  # NaN is a missing value too.
            row["relation_field" if name == "relation" else name] = member
    return row, children


def _sorted(value: Mapping[Any, Any]) -> list[_Child]:
    """The order of an object's keys means nothing in JSON, so it must not change an answer."""
    return sorted(((str(name), member) for name, member in value.items()), key=lambda p: p[0])


def _members(value: Sequence[Any] | Mapping[Any, Any]) -> Sequence[Any]:
    """An object whose keys are all identifiers is a list in disguise."""
    if not isinstance(value, Mapping):
        return value
    is_list = value and all(_ID_AS_KEY.search(str(name)) for name in value)
    return [member for _, member in _sorted(value)] if is_list else [value]


def is_recursive(record: Any) -> bool:
    """Whether an object or list stands again below its own key, as ``children`` do in a tree."""
    return any(key and key == above for above, key in _nested_keys(record))


def _nested_keys(record: Any) -> Iterator[tuple[str, str]]:
    waiting = [("", record)]
    while waiting:
        above, value = waiting.pop()
        if isinstance(value, list):
            waiting += ((above, member) for member in value)
        elif isinstance(value, dict):
            below = [(key, member) for key, member in value.items() if is_nested(member)]
            yield from ((above, key) for key, _ in below)
            waiting += below


def record_graph(value: Any, targets: Sequence[str], whole: Collection[str]) -> Data:
    """Return a record's graph. ``targets`` names the top-level fields that no model may read."""
    tree = record_tree(value, whole)
    tree.fields.targets = list(targets)
    return tree.graph(JSON)
