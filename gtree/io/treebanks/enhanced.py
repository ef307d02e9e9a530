"""Enhanced dependencies: the DEPS column of CoNLL-U, and the rule that breaks its cycles."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch_geometric.data import Data

from gtree.graph import Arc, from_arcs
from gtree.io.treebanks.conllu_columns import DEPS, ID, UPOS


class DroppedArc(NamedTuple):
    """An arc left out to break a cycle. ``dependent`` and ``head`` are ids from the file."""

    line: int
    dependent: str
    head: str
    relation: str


def enhanced_graph(
    basic: Data,
    rows: Sequence[tuple[int, list[str]]],
    fault: Callable[[int, str], Exception],
) -> tuple[Data, list[DroppedArc]]:
    """Build the DAG of a sentence from its numbered rows: the words, then the empty nodes.

    An arc that lies on a cycle is kept only if its head is nearer to a root than its dependent.
    So no cycle is left, and every word keeps a shortest path to a root.
    """
    import networkx as nx  # Only here, so that reading basic trees does not load it.

    node_of = {row[ID]: node for node, (_, row) in enumerate(rows)}
    arcs, roots = [], []
    for node, (line, row) in enumerate(rows):
        if row[DEPS] == "_":
            raise fault(line, "the DEPS column is empty. Read this file without enhanced=True.")
        for entry in row[DEPS].split("|"):
            head, _, relation = entry.partition(":")
            if not relation or (head != "0" and head not in node_of):
                raise fault(line, f"DEPS must list head:relation for this sentence, not {entry!r}.")
            if head == "0":
                roots.append(node)
            else:
                arcs.append(Arc(node, node_of[head], relation))

    down = nx.empty_graph(len(rows), nx.DiGraph)
    down.add_edges_from((arc.head, arc.dependent) for arc in arcs)
    depth = [math.inf] * len(rows)
    for steps, layer in enumerate(nx.bfs_layers(down, roots)):
        for node in layer:
            depth[node] = steps
    component = {
        v: k for k, part in enumerate(nx.strongly_connected_components(down)) for v in part
    }

    kept, dropped = [], []
    for arc in arcs:
        if (
            component[arc.head] != component[arc.dependent]
            or depth[arc.head] < depth[arc.dependent]
        ):
            kept.append(arc)
        else:
            line, row = rows[arc.dependent]
            dropped.append(DroppedArc(line, row[ID], rows[arc.head][1][ID], arc.relation))
    empty = rows[basic.num_nodes :]
    tags = basic.tags + ["" if row[UPOS] == "_" else row[UPOS] for _, row in empty]
    return from_arcs(kept, basic.words + [""] * len(empty), tags), dropped


def count_dropped(data: Data) -> int:
    """Count the arcs of the DEPS column that were left out of this enhanced graph."""
    rows = (line.split("\t") for line in data.conllu.split("\n") if not line.startswith("#"))
    entries = (entry for row in rows for entry in row[DEPS].split("|"))
    return sum(entry != "_" and not entry.startswith("0:") for entry in entries) - data.num_edges
