"""The arrays behind a schedule, from numba or else from NumPy. Both give the same."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gtree.graph.jit import compiled, give_up, has_numba
from gtree.graph.levels import Ints, sort_by_level
from gtree.support.limits import MAX_DEPTH


class Plan(NamedTuple):
    """Nodes are sorted by level; edges by parent, and then by child.

    :class:`gtree.Schedule` describes the first six. Each ``start`` array says where consecutive
    groups begin, and ends with the end of the last.
    """

    level: Ints
    order: Ints
    position: Ints
    edge_order: Ints
    child: Ints
    parent: Ints
    level_start: Ints
    """The positions of each level. A graph with no nodes keeps one empty level."""
    in_start: Ints
    """The sorted edges into each position."""
    out_start: Ints
    """The entries of ``out_edge`` for each position."""
    out_edge: Ints
    """The sorted edges again, grouped by child."""


def make_plan(edges: Ints, num_nodes: int) -> Plan:
    if has_numba():
        try:
            usable, arrays = _compiled_plan()(edges, num_nodes)
        except Exception as error:  # The function itself raises nothing.
            give_up(error)
        else:
            if usable:
                return Plan(*arrays)
    return numpy_plan(edges, num_nodes)  # It also names what is wrong with a graph.


def numpy_plan(edges: Ints, num_nodes: int) -> Plan:
    outside = (edges < 0) | (edges >= num_nodes)
    if outside.any():
        raise ValueError(
            f"edge_index names node {edges[outside][0]}, but the graph has {num_nodes} nodes, "
            "numbered from 0."
        )
    order, level = sort_by_level(edges[0], edges[1], num_nodes)
    position = np.empty_like(order)
    position[order] = np.arange(num_nodes)
    child, parent = position[edges]
    edge_order = np.argsort(parent * num_nodes + child, kind="stable")
    child, parent = child[edge_order], parent[edge_order]
    level_start, in_start, out_start = (
        np.bincount(keys + 1, minlength=groups + 1).cumsum()
        for keys, groups in ((level, 1), (parent, num_nodes), (child, num_nodes))
    )
    out = np.argsort(child, kind="stable")
    return Plan(
        level, order, position, edge_order, child, parent, level_start, in_start, out_start, out
    )


@cache
def _compiled_plan() -> Any:
    from numba.extending import register_jitable

    register_jitable(_take)
    register_jitable(_group)
    return compiled(_plan_in_loops)


def _take(values: Ints, places: Ints) -> Ints:
    taken = np.empty(len(places), np.int64)  # numba compiles values[places] ten times as slowly.
    for i in range(len(places)):
        taken[i] = values[places[i]]
    return taken


def _group(keys: Ints, groups: int) -> tuple[Ints, Ints]:
    """A stable counting sort: the places of the keys in order, and where each group starts."""
    start, places = np.empty(groups + 2, np.int64), np.empty(len(keys), np.int64)
    for group in range(groups + 2):
        start[group] = 0
    for i in range(len(keys)):
        start[keys[i] + 2] += 1
    for group in range(groups):
        start[group + 2] += start[group + 1]
    for i in range(len(keys)):
        places[start[keys[i] + 1]] = i
        start[keys[i] + 1] += 1
    return places, start[:-1]


def _plan_in_loops(edges: Ints, size: int) -> tuple[bool, tuple[Ints, ...]]:
    level, order = np.empty(size, np.int64), np.empty(size, np.int64)
    refusal = False, (level, level, level, level, level, level, level, level, level, level)
    waiting = np.empty(size, np.int64)
    for node in range(size):
        level[node] = waiting[node] = 0
    for edge in range(edges.shape[1]):
        if not (0 <= edges[0, edge] < size and 0 <= edges[1, edge] < size):
            return refusal
        waiting[edges[1, edge]] += 1

    # Kahn's algorithm, as in sort_by_level. It meets the edges in order of their child.
    leaving, start = _group(edges[0], size)
    met, position = np.empty(len(leaving), np.int64), np.empty(size, np.int64)
    queued = count = depth = 0
    for node in range(size):
        if not waiting[node]:
            order[queued] = node
            queued += 1
    for place in range(size):
        if place == queued:
            return refusal
        node = order[place]
        position[node], depth = place, level[node]
        for i in range(start[node], start[node + 1]):
            met[count], above = leaving[i], edges[1, leaving[i]]
            count += 1
            waiting[above] -= 1
            if not waiting[above]:
                level[above], order[queued] = depth + 1, above
                queued += 1

    by_parent, in_start = _group(_take(position, _take(edges[1], met)), size)
    edge_order = _take(met, by_parent)
    child = _take(position, _take(edges[0], edge_order))
    parent = _take(position, _take(edges[1], edge_order))
    out, out_start = _group(child, size)
    level_start = _group(level, depth + 1)[1]
    return depth <= MAX_DEPTH, (
        level, order, position, edge_order, child, parent, level_start, in_start, out_start, out
    )  # fmt: skip
