"""Build, check, schedule and batch graphs. A graph is a plain PyG ``Data``."""

from gtree.graph.arcs import Arc, from_arcs, to_arcs
from gtree.graph.convention import (
    NO_LABEL,
    from_heads,
    make_graph,
    ordered_children,
    root_mask,
    validate,
)
from gtree.graph.levels import CycleError
from gtree.graph.loader import TreeLoader
from gtree.graph.marks import mark_spans
from gtree.graph.packed import PackedGraphs
from gtree.graph.pairs import join_pair
from gtree.graph.schedule import Schedule

__all__ = [
    "NO_LABEL",
    "Arc",
    "CycleError",
    "PackedGraphs",
    "Schedule",
    "TreeLoader",
    "from_arcs",
    "from_heads",
    "join_pair",
    "make_graph",
    "mark_spans",
    "ordered_children",
    "root_mask",
    "to_arcs",
    "validate",
]
