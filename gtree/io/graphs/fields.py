"""The fields of a graph's nodes and edges, kept as they were written until a schema reads them.

A reader stores them in the attribute ``fields``, as one string of JSON. So graphs with different
fields have the same attributes, and can share a batch or a file of shards.
"""

import json
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from torch import Tensor
from torch_geometric.data import Data

from gtree.support.limits import MAX_NODES

Row = Mapping[str, Any]
"""The fields of one node or edge, such as ``{"op": "not", "delay": 3}``."""

SYMBOLS = "word", "symbol", "op", "token", "text", "type", "kind", "label", "name"
"""The fields that may give a node its word, the likeliest first."""

RELATIONS = "relation", "type", "edge_type", "label", "kind"
"""The fields that name the kind of an edge, even if they hold numbers."""

TARGETS = "label", "y", "score"
"""The attributes that may hold a graph's label or score."""

EDGE_STRUCTURE = "rank", "relation_place", "rank_as_added"
"""The fields that say where an edge belongs, and are no features."""

_NUMERAL = re.compile(r"[+-]?((0|[1-9][0-9]*)([.,][0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_TRUTHS = {"true": 1.0, "false": 0.0}


@dataclass
class Fields:
    """What a reader found in one graph.

    Attributes:
        names: The id of each node.
        nodes: The fields of each node.
        edges: The fields of each edge.
        made: A checksum of each attribute that gtree made from these, by which it tells whether
            the user has changed that attribute since.
        targets: The fields of node 0 that hold what a model shall learn, as in a nested record.
    """

    names: list[str]
    nodes: list[Row]
    edges: list[Row]
    made: dict[str, int] = field(default_factory=dict)
    targets: list[str] = field(default_factory=list)

    @staticmethod
    def of(data: Data) -> "Fields | None":
        """Return a graph's fields; ``None`` if it has none, or its nodes or edges have changed."""
        if not isinstance(data.get("fields"), str):
            return None
        fields = Fields(**json.loads(data.fields))
        is_same = fields.is_untouched(data, "edge_index") and len(fields.nodes) == data.num_nodes
        return fields if is_same else None

    def nodes_without(self, names: Sequence[str]) -> list[Row]:
        """The fields of each node, less these of node 0, in any letter case."""
        if not names:
            return self.nodes
        hidden = {name.casefold() for name in names}
        top = {k: v for k, v in self.nodes[0].items() if k.casefold() not in hidden}
        return [top, *self.nodes[1:]]

    def is_untouched(self, data: Data, key: str) -> bool:
        """Whether gtree made this attribute, and the user has not changed or deleted it."""
        return key in self.made and key in data and _checksum(data[key]) == self.made[key]

    def attach(self, data: Data, made: Sequence[str]) -> Data:
        """Store the fields on a graph. ``made`` names the attributes that were made from them."""
        self.made = {key: _checksum(data[key]) for key in ("edge_index", *made)}
        data.fields = json.dumps(vars(self), separators=(",", ":"), default=_plain)
        return data


def _checksum(value: Any) -> int:
    is_tensor = isinstance(value, Tensor)
    return zlib.crc32(
        value.double().numpy(force=True).tobytes() if is_tensor else ascii(value).encode()
    )


def _plain(value: Any) -> Any:
    """A networkx graph may hold tensors, numpy's numbers or any other object."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def as_string(value: Any) -> str:
    """A value as a word or category. A missing one is ``""``."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    text = value if isinstance(value, str) else json.dumps(value, default=_plain)
    return text.strip() or text  # A symbol may itself be a space.


def as_numbers(value: Any) -> list[float] | None:
    """A number, a number in quotes or a list of those as finite floats; ``None`` for all else."""
    members = value if isinstance(value, list) else [value]
    numbers = [_number(member) for member in members]
    return numbers if numbers and all(map(math.isfinite, numbers)) else None


def _number(value: Any) -> float:
    if isinstance(value, str):
        text = value.strip().lower()
        is_number = _NUMERAL.fullmatch(text) and not _THOUSANDS.fullmatch(text)
        return float(text.replace(",", ".")) if is_number else _TRUTHS.get(text, math.nan)
    return float(value) if isinstance(value, int | float) and abs(value) < 1e308 else math.nan


def likeliest_symbol(counts: Mapping[str, int], candidates: Sequence[str] = SYMBOLS) -> str | None:
    """Choose the field that gives the words, given how many nodes have each field.

    A field that few nodes have loses to one that most have. ``name`` is the last resort, since it
    often differs at every node.
    """
    present = [name for name in candidates if counts.get(name)]
    present = [name for name in present if name != "name"] or present
    most = max((counts[name] for name in present), default=0)
    return next((name for name in present if 2 * counts[name] >= most), None)


def count_fields(rows: Sequence[Row]) -> Counter[str]:
    """How many of these nodes or edges have each field."""
    return Counter(name for row in rows for name in row)


def sibling_ranks(parents: Sequence[int], edges: Sequence[Row], key: str = "rank") -> list[int]:
    """Each edge's ``rank``. Edges without one take the free places, in the order of their list."""
    given = [_rank(edge[key]) if key in edge else None for edge in edges]
    places = [place for place in zip(parents, given, strict=True) if place[1] is not None]
    if len(taken := set(places)) < len(places):
        raise ValueError("two edges to one parent have the same 'rank'.")
    counters = defaultdict[int, Any](count)
    return [
        next(free for free in counters[parent] if (parent, free) not in taken)
        if rank is None
        else rank
        for parent, rank in zip(parents, given, strict=True)
    ]


def _rank(value: Any) -> int:
    rank = _number(value)
    if not (0 <= rank <= MAX_NODES and rank.is_integer()):
        raise ValueError(f"an edge's 'rank' is its child's place, from 0; got {value!r}.")
    return int(rank)
