"""A schema says how a model reads graphs. It reads each graph alone, whatever else its file has."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch_geometric.data import Data

from gtree.graph.direction import DOWN, TURNED, UNSTATED, UP, direction_of, shape_of
from gtree.graph.notation import GRAPH
from gtree.graph.plain import relations_of_edges, turned, where
from gtree.io.graphs.fields import (
    EDGE_STRUCTURE,
    RELATIONS,
    SYMBOLS,
    Fields,
    Row,
    as_numbers,
    as_string,
    count_fields,
    likeliest_symbol,
    sibling_ranks,
)
from gtree.support.progress import note

NUMBER, CATEGORY, RELATION = "number", "category", "relation"

MISSING = ":missing"
"""Ends the name of the attribute that is true where a number is missing: ``delay:missing``."""

WORDS = ":words"
"""Ends the name of the attribute with the words that stand in place of numbers."""

Complain = Callable[[str, str], None]
"""Takes a field's name, and a sentence that says why a value of it is not used."""

RENAMED = {"tag": "tags", "relation": "relations"}
"""The fields of nodes that become attributes of the graph convention."""

_PREFIX = "node_attr_"
_TAKEN = {"words", "tags", "relations", "label", "source", "notation", "pos", "side", "batch"}
_TAKEN |= {"ptr", "num_nodes", "root_mask", "wordless", "feature_names", "origin", "u", "y"}
_TAKEN |= {"node_y", "node_labels", "span_mask", "image", "conllu", "text"}
_TAKEN |= {"id", "fields", "direction", "ordered", "word_labels", "feature_id", "feature_x"}
"""Names with a meaning of their own on a graph. Such a field's attribute gets a prefix."""

_LARGEST = 1e38
_MOST_NOTES = 10


@dataclass(frozen=True)
class Field:
    """One field of the nodes or of the edges.

    Attributes:
        name: Its name. For an edge, ``""`` stands for whichever field of this role a graph has.
        role: ``"number"``, ``"category"`` or, for an edge, ``"relation"``.
        width: How many numbers it holds.
        large: Whether its numbers are kept as float64, since float32 would merge neighbours.
        has_words: Whether words stand among its numbers. They are read as categories.
    """

    name: str
    role: str
    width: int = 1
    large: bool = False
    has_words: bool = False

    @property
    def key(self) -> str:
        """The attribute of the graph that a node's field becomes."""
        name = self.name.replace(",", ";")  # Commas separate the names of features.
        if name == "x":
            return "x" if self.role == NUMBER else f"{_PREFIX}x"
        is_taken = name in _TAKEN or name.startswith(("edge_", "graph_")) or hasattr(Data, name)
        is_taken = is_taken or not name or name.endswith((MISSING, WORDS))
        return RENAMED.get(name, _PREFIX + name if is_taken else name)


@dataclass(frozen=True)
class Schema:
    """What the fields of graphs mean, which way their edges run, and whether siblings are ordered.

    Attributes:
        symbols: The field that gives a node its word. Of several, a graph's commonest counts.
        nodes: The other fields of the nodes that are read.
        edges: The fields of the edges that are read.
        ignored: The fields of the training graphs that are not read.
        direction: How the edges run in a graph that does not say so.
        trees: Whether the graphs are trees, so that one which branches shows its own direction.
        ordered: Whether the order of siblings carries meaning.
        rank_field: The field of the edges that gives that order.
        targets: The top-level fields of a nested record that hold its label, and are never read.
    """

    symbols: Sequence[str] = ()
    nodes: Sequence[Field] = ()
    edges: Sequence[Field] = ()
    ignored: Sequence[str] = ()
    direction: str = UP
    trees: bool = False
    ordered: bool = False
    rank_field: str = "rank"
    targets: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        """The schema as JSON values."""
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """The reverse of :meth:`to_dict`."""
        fields = {key: [Field(**entry) for entry in values[key]] for key in ("nodes", "edges")}
        return cls(**{**values, **fields})

    @property
    def features(self) -> list[str]:
        """The attributes that :meth:`read` makes for a model to read beside the words."""
        roles = {field.role for field in self.edges}
        keys = [field.key for field in self.nodes]
        keys += [field.key + WORDS for field in self.nodes if field.has_words]
        keys += [
            key for role, key in ((NUMBER, "edge_attr"), (RELATION, "relations")) if role in roles
        ]
        return list(dict.fromkeys(keys))

    def read(self, given: Data, complain: Complain, *, keep_fields: bool = False) -> Data:
        """Return the graph with its edges from child to parent, and an attribute for each field.

        An attribute that the user has set or changed stays as it is. Reading the result again
        changes nothing.

        Args:
            given: A graph that follows the convention.
            complain: Is told of each field that is unknown, or has a value of another type.
            keep_fields: Let another schema read the result afresh.
        """
        fields, direction = Fields.of(given), direction_of(given)
        if fields is None and direction == UP:
            return given
        data, points_down = copy.copy(given), self._points_down(given)
        edited = set[str]()
        if fields is not None:
            edited = {key for key in fields.made if not fields.is_untouched(data, key)}
            for key in fields.made.keys() - edited - {"edge_index", "edge_rank"}:
                del data[key]
            edited |= set(data.keys()) - fields.made.keys()
        if points_down != (direction == TURNED):
            data = turned(data)
        data.direction = UP
        if keep_fields and direction in (UNSTATED, TURNED):
            data.direction = TURNED if points_down else UNSTATED
        data.pop("fields", None)
        if fields is None:
            return data
        try:
            made = self._attributes(data, fields, complain)
        except ValueError as error:
            raise ValueError(f"{where(data)}{error}") from None
        made["notation"] = given.get("notation", GRAPH)
        if "words" in edited:
            made.pop("wordless", None)
        made = {key: v for key, v in made.items() if key.removesuffix(MISSING) not in edited}
        data.update(made)
        return fields.attach(data, list(made)) if keep_fields else data

    def _points_down(self, data: Data) -> bool:
        """Whether the edges, as they were given, run from parent to child."""
        if (direction := direction_of(data)) in (UP, DOWN):
            return direction == DOWN
        shape = shape_of(data) if self.trees else None
        return (shape if shape in (UP, DOWN) else self.direction) == DOWN

    def _attributes(self, data: Data, fields: Fields, complain: Complain) -> dict[str, Any]:
        edge_fields = list(_named(self.edges, fields.edges))
        known = [*self.symbols, *(field.name for field in self.nodes), *self.ignored]
        nodes = _with_known_names(fields.nodes_without(self.targets), known, "nodes", complain)
        known = [*(field.name for field in edge_fields), *EDGE_STRUCTURE, *self.ignored]
        edges = _with_known_names(fields.edges, known, "edges", complain)

        rank_field = self.rank_field if any(self.rank_field in edge for edge in edges) else "rank"
        ranks = sibling_ranks(data.edge_index[1].tolist(), edges, rank_field)
        made: dict[str, Any] = {key: [""] * len(nodes) for key in ("tags", "relations")}
        made["edge_rank"] = torch.tensor(ranks, dtype=torch.long)
        made["feature_names"] = ",".join(self.features)
        if self.symbols:
            symbol = likeliest_symbol(count_fields(nodes), self.symbols)
            made["words"] = _strings(nodes, symbol or self.symbols[0])
        else:
            made |= {"words": list(fields.names), "wordless": True}
        for field in self.nodes:
            if field.role == NUMBER:
                made[field.key], made[field.key + MISSING] = _numbers(nodes, [field], complain)
            else:
                made[field.key] = _strings(nodes, field.name)
            if field.has_words:
                values = (node.get(field.name) for node in nodes)
                made[field.key + WORDS] = ["" if as_numbers(v) else as_string(v) for v in values]
        if numbers := [field for field in edge_fields if field.role == NUMBER]:
            made["edge_attr"], made["edge_attr" + MISSING] = _numbers(edges, numbers, complain)
        if columns := [_strings(edges, f.name) for f in edge_fields if f.role == RELATION]:
            kinds = [":".join(parts) for parts in zip(*columns, strict=True)]
            made |= relations_of_edges(data, kinds)
        elif any("relation_place" in edge for edge in edges):
            made["edge_relation"] = torch.tensor([edge.get("relation_place", 0) for edge in edges])
        return made


def with_features(schema: Schema, features: Sequence[Mapping[str, Any]], *, words: bool) -> Schema:
    """Give a schema the fields that become these features, as ``plan_features`` lists them.

    So a model whose training graphs had attributes, and no fields, can still read a file of graphs.
    ``words`` says whether the model reads words.
    """
    nodes, edges = [Field(name, CATEGORY) for name in RENAMED], [Field("", RELATION)]
    for entry in features:
        key, width = entry["name"], len(entry.get("scale", ())) - len(entry.get("gaps", ()))
        if key == "edge_attr":
            edges.append(Field("", NUMBER, width))
        elif not key.startswith("edge_") and key not in (*RENAMED, *RENAMED.values()):
            name = key.removeprefix(_PREFIX)
            nodes.append(Field(name, NUMBER, width) if width else Field(name, CATEGORY))
    taken = {field.name for field in nodes}
    symbols = [name for name in SYMBOLS if words and name not in taken]
    return replace(schema, symbols=symbols, nodes=nodes, edges=edges)


class NoteOnce:
    """Gives one note for each field that is not read, and none after the first few fields."""

    def __init__(self) -> None:
        self._named = set[str]()

    def __call__(self, name: str, cause: str) -> None:
        if name not in self._named and len(self._named) <= _MOST_NOTES:
            self._named.add(name)
            is_last = len(self._named) > _MOST_NOTES
            note("further fields are not read either." if is_last else cause)


def _named(wanted: Sequence[Field], edges: Sequence[Row]) -> Iterator[Field]:
    """Replace each field without a name by the fields of that role that these edges have."""
    for field in wanted:
        if field.name:
            yield field
            continue
        counts = count_fields(edges)
        values = {name: value for edge in edges for name, value in edge.items()}
        found = []
        for name in values.keys() - EDGE_STRUCTURE:
            is_relation = isinstance(values[name], str) or name in RELATIONS
            if is_relation == (field.role == RELATION):
                found.append(Field(name, field.role, len(as_numbers(values[name]) or [0])))
        found.sort(key=lambda other: (-counts[other.name], other.name))
        while field.role == NUMBER and sum(other.width for other in found) > field.width:
            found.pop()
        yield from sorted(found, key=lambda other: other.name)
        if field.role == NUMBER and (rest := field.width - sum(other.width for other in found)):
            yield Field("", NUMBER, rest)


def _with_known_names(
    rows: Sequence[Row], known: Sequence[str], what: str, complain: Complain
) -> Sequence[Row]:
    """Mend the letter case of the fields' names, and complain of those that stay unknown."""
    unknown = count_fields(rows).keys() - known
    usual = {name.casefold(): name for name in known} if unknown else {}
    mended = {name: usual[name.casefold()] for name in unknown if name.casefold() in usual}
    for name in sorted(unknown - mended.keys()):
        complain(name, f"the {what}' field '{name}' is ignored, since training did not have it.")
    if not mended:
        return rows
    return [{mended[k]: v for k, v in row.items() if k in mended} | dict(row) for row in rows]


def _strings(rows: Sequence[Row], name: str) -> list[str]:
    return [as_string(row.get(name)) for row in rows]


def _numbers(rows: Sequence[Row], fields: Sequence[Field], complain: Complain) -> list[Any]:
    """The fields' numbers side by side, with 0 for a missing one; and where they are missing."""
    values, start = np.full((len(rows), sum(field.width for field in fields)), np.nan), 0
    for field in fields:
        for number, row in enumerate(rows):
            if field.name not in row:
                continue
            numbers = as_numbers(row[field.name])
            if numbers is not None and len(numbers) == field.width:
                values[number, start : start + field.width] = numbers
            elif not field.has_words and (shown := as_string(row[field.name]).strip()):
                kind = "a number" if field.width == 1 else f"a list of {field.width} numbers"
                complain(
                    field.name, f"'{field.name}' is {kind}, so {shown[:40]!r} counts as missing."
                )
        start += field.width
    missing = np.isnan(values)
    values[missing] = 0
    dtype = np.float64 if any(field.large for field in fields) else np.float32
    return [
        torch.from_numpy(values.clip(-_LARGEST, _LARGEST).astype(dtype)),
        torch.from_numpy(missing),
    ]
