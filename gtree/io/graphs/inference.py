"""Infers a schema from training graphs, and puts it into words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from torch_geometric.data import Data

from gtree.graph.direction import (
    CHAIN,
    DAG,
    DOWN,
    TURNED,
    UNSTATED,
    UP,
    direction_of,
    is_ordered,
    shape_of,
)
from gtree.graph.notation import GRAPH
from gtree.io.graphs.fields import (
    EDGE_STRUCTURE,
    RELATIONS,
    TARGETS,
    Fields,
    Row,
    as_numbers,
    likeliest_symbol,
)
from gtree.io.graphs.identifiers import Identifiers
from gtree.io.graphs.schema import CATEGORY, NUMBER, RELATION, RENAMED, Complain, Field, Schema

SYMBOL, IGNORE, ORDERED, UNORDERED = "symbol", "ignore", "ordered", "unordered"

VERSION_2_RULES = {"rules": "version-2"}
"""The setting ``schema`` of a resumed run that began before models had a schema."""

MAX_FIELDS = 256
"""The most fields that are read from the nodes, and from the edges. The commonest are kept."""

_NEVER_FEATURES = "y", "target", "name"
"""A node's label, and its name, which a model could only learn by heart.

In a nested record, the values show whether a name is an identifier.
"""
_ENOUGH_GRAPHS = 10
"""From this many graphs on, a field that only one of them has is taken for a stray."""
_LARGE = 2**24
"""From here on, float32 cannot tell a whole number from the next."""
_SHOWN = 8
_STATED_TREE = "stated tree"


def corrections_from(given: Mapping[str, str] | str | None) -> dict[str, str] | None:
    """Check the setting ``schema``, and return it as a dictionary."""
    if isinstance(given, str):
        pairs = (part.rpartition("=") for part in given.split(",") if part.strip())
        given = {name.strip(): role.strip().lower() for name, _, role in pairs}
    for name, role in (given or {}).items() - VERSION_2_RULES.items():
        is_role = name and role in (SYMBOL, NUMBER, CATEGORY, RELATION, IGNORE)
        if not is_role and role not in {"edges": (UP, DOWN), "siblings": (ORDERED, UNORDERED)}.get(
            name, ()
        ):
            raise ValueError(
                "The setting 'schema' lists FIELD=symbol, number, category, relation or ignore; "
                f"edges={UP} or {DOWN}; and siblings=ordered or unordered. Got '{name}={role}'."
            )
    return dict(given) if given else None


@dataclass
class _Tally:
    """What the training graphs hold in one field."""

    graphs: int = 0
    strings: int = 0
    """Values that are strings, and no numbers in quotes."""
    widths: Counter[int] = field(default_factory=Counter)
    """For the values that are numbers or lists of numbers, how many have each length."""
    largest: float = 0.0

    def add(self, value: Any) -> None:
        if (numbers := as_numbers(value)) is not None:
            self.widths[len(numbers)] += 1
            self.largest = max(self.largest, *map(abs, numbers))
        elif isinstance(value, str) and value.strip():
            self.strings += 1

    @property
    def role(self) -> str:
        """Objects, lists of strings and lists of many lengths are ignored."""
        numbers = max(self.widths.values(), default=0)
        if self.strings > numbers:
            return CATEGORY
        return NUMBER if numbers and 2 * numbers >= self.widths.total() else IGNORE

    def as_field(self, name: str, role: str, *, of_nodes: bool = False) -> Field:
        if role != NUMBER:
            return Field(name, role)
        width = max(self.widths, key=self.widths.__getitem__, default=1)
        return Field(name, role, width, self.largest >= _LARGE, of_nodes and self.strings > 1)


def _count(tallies: Mapping[str, _Tally], rows: Sequence[Row]) -> None:
    for row in rows:
        for name, value in row.items():
            tallies[name].add(value)
    for name in {name for row in rows for name in row}:
        tallies[name].graphs += 1


def infer_schema(
    graphs: Iterable[Data],
    corrections: Mapping[str, str] | None = None,
    *,
    keep_strays: bool = False,
) -> Schema | None:
    """Infer a schema in one pass over the graphs. Sentences need none, and get ``None``.

    Args:
        graphs: The training graphs, which follow the convention.
        corrections: The result of :func:`corrections_from`. It overrules what is inferred.
        keep_strays: Also read the fields that only one graph has.
    """
    graphs, roles = iter(graphs), dict(corrections or {})
    first = next(graphs, None)
    if first is None or not (roles or {"notation", "direction", "ordered"} & set(first.keys())):
        return None
    has_notation = first.get("notation", GRAPH) != GRAPH
    is_record = has_notation and "fields" in first
    is_formula = has_notation and not is_record  # Its reader has left nothing open.
    identifiers, targets = Identifiers(), set[str]()
    nodes, edges = defaultdict[str, _Tally](_Tally), defaultdict[str, _Tally](_Tally)
    shapes, count, ordered = Counter[str](), 0, 0
    for data in [first] if is_formula else chain([first], graphs):
        if (fields := Fields.of(data)) is not None:
            rows = _without_targets(fields)
            targets.update(fields.targets)
            identifiers.add(rows if is_record else [])
            _count(nodes, rows)
            _count(edges, fields.edges)
        shape = shape_of(data)
        if (direction := direction_of(data)) not in (UNSTATED, TURNED):
            shape = _STATED_TREE if shape in (direction, CHAIN) else DAG
        shapes[shape] += 1
        count, ordered = count + 1, ordered + is_ordered(data)

    schema = Schema(  # A few faulty trees do not make the data DAGs, nor one stray rank ordered.
        direction=DOWN if shapes[DOWN] > shapes[UP] + shapes[DAG] else UP,
        trees=10 * shapes[DAG] <= shapes[UP] + shapes[DOWN] + shapes[_STATED_TREE],
        ordered=ordered >= (2 if count >= _ENOUGH_GRAPHS else 1),
        targets=sorted(targets),
    )
    if roles.get("edges") in (UP, DOWN):
        schema = replace(schema, direction=roles.pop("edges"), trees=False)
    if roles.get("siblings") in (ORDERED, UNORDERED):
        schema = replace(schema, ordered=roles.pop("siblings") == ORDERED)
    for name in EDGE_STRUCTURE:
        edges.pop(name, None)
    if unknown := sorted(roles.keys() - nodes.keys() - edges.keys()):
        raise ValueError(
            f"The setting 'schema' names '{unknown[0]}', and no node or edge has such a field. "
            f"Their fields are: {_listed([*nodes, *edges]) or 'none'}."
        )
    drops_strays = count >= _ENOUGH_GRAPHS and not keep_strays
    for name in identifiers.names() if count >= _ENOUGH_GRAPHS else ():
        roles.setdefault(name, IGNORE)
    return _with_fields(schema, nodes, edges, roles, drops_strays=drops_strays, is_record=is_record)


def _without_targets(fields: Fields) -> list[Row]:
    """Blank a record's label, so that it is listed as ignored unless nodes below have that field.

    A score beside a label may give it away, so it is blanked too.
    """
    if not fields.targets:
        return fields.nodes
    are_usual = all(name.lower() in TARGETS for name in fields.targets)
    top, *below = fields.nodes
    hidden = [
        name for name in top if name in fields.targets or (are_usual and name.lower() in TARGETS)
    ]
    return [{**top, **dict.fromkeys(hidden)}, *below]


def _with_fields(
    schema: Schema,
    nodes: Mapping[str, _Tally],
    edges: Mapping[str, _Tally],
    roles: Mapping[str, str],
    *,
    drops_strays: bool,
    is_record: bool,
) -> Schema:
    def worth_reading(tallies: Mapping[str, _Tally]) -> list[str]:
        least = 2 if drops_strays or len(tallies) > MAX_FIELDS else 1
        names = [name for name in tallies if tallies[name].graphs >= least]
        kept = {*sorted(names, key=lambda name: -tallies[name].graphs)[:MAX_FIELDS], *roles}
        return [name for name in tallies if name in kept]

    named = [name for name in nodes if roles.get(name) == SYMBOL]
    if len(named) != list(roles.values()).count(SYMBOL) or len(named) > 1:
        raise ValueError("The setting 'schema' may name one field of the nodes as the symbol.")
    names = worth_reading(nodes)
    counts = {n: nodes[n].strings + nodes[n].widths.get(1, 0) for n in names if n not in roles}
    symbol = named[0] if named else likeliest_symbol(counts)

    of_nodes, of_edges = [], []
    for name in names:
        usual = CATEGORY if name in RENAMED else nodes[name].role
        is_barred = name in _NEVER_FEATURES and not (is_record and name == "name")
        role = roles.get(name, IGNORE if is_barred else usual)
        if name != symbol and role != IGNORE:
            role = NUMBER if role == NUMBER else CATEGORY
            of_nodes.append(nodes[name].as_field(name, role, of_nodes=True))
    for name in sorted(worth_reading(edges)):
        role = roles.get(name, RELATION if name in RELATIONS else edges[name].role)
        if role != IGNORE:
            of_edges.append(edges[name].as_field(name, NUMBER if role == NUMBER else RELATION))
    ignored = nodes.keys() - {symbol, *(kept.name for kept in of_nodes)}
    ignored |= edges.keys() - {kept.name for kept in of_edges}
    return replace(
        schema,
        symbols=[] if symbol is None else [symbol],
        nodes=of_nodes,
        edges=of_edges,
        ignored=sorted(ignored),
    )


def through_own_schema(graphs: Iterable[Data], complain: Complain) -> Iterator[Data]:
    """Give graphs an attribute for each field, for a user's own code. A model reads them afresh.

    ``graphs`` is iterated twice.
    """
    schema = infer_schema(graphs, keep_strays=True) or Schema()
    for name in schema.ignored:
        complain(name, f"the field '{name}' is not read.")
    return (schema.read(data, complain, keep_fields=True) for data in graphs)


def describe(schema: Schema) -> list[str]:
    """The schema in a few lines, the last of which says how to correct it."""
    # Without fields in its training data, a schema has some in store for later files.
    has_fields = all(f.name for f in schema.edges)
    nodes = [f for f in schema.nodes if has_fields or f.name not in RENAMED]
    fields = {
        "Symbol": schema.symbols if len(schema.symbols) == 1 else [],
        "Numbers": [f.name for f in nodes if f.role == NUMBER],
        "Categories": [f.name for f in nodes if f.role == CATEGORY or f.has_words],
        "Relations": [f.name for f in schema.edges if f.role == RELATION and f.name],
        "Numbers on edges": [f.name for f in schema.edges if f.role == NUMBER and f.name],
        "Ignored": schema.ignored,
    }
    lines = [f"{title}: {_listed(names)}" for title, names in fields.items() if names]
    examples = [f"{name}=ignore" for names in fields.values() for name in names][-1:]
    if (
        others := [name for name in schema.ignored if name not in schema.targets]
        or fields["Numbers"]
    ):
        examples = [f"{others[0]}=category"]
    examples = examples if has_fields else []
    examples += [f"edges={UP if schema.direction == DOWN else DOWN}"]
    examples += [f"siblings={UNORDERED if schema.ordered else ORDERED}"]
    lines += [
        f"Edges: from {schema.direction.replace('_', ' ')}, unless a graph states its direction",
        f"Siblings: {'in order' if schema.ordered else 'in no order'}",
    ]
    hint = f'To correct this, train with --schema, as in --schema "{",".join(examples)}".'
    return ["The graphs are read by this schema:", *(f"  {line}" for line in lines), hint]


def schema_lines(graphs: Iterable[Data]) -> list[str]:
    """Describe the schema that training would infer. Sentences get no lines."""
    schema = infer_schema(graphs)
    return [] if schema is None else describe(schema)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + more
