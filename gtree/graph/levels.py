"""Longest-path levels by Kahn's algorithm, and a diagnosis of the graphs that have none."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gtree.support.limits import MAX_DEPTH

Ints = NDArray[np.int64]


class CycleError(ValueError):
    """Raised for a graph that has a cycle.

    Attributes:
        nodes: The nodes of one cycle, in the direction of its edges.
    """

    def __init__(self, message: str, nodes: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.nodes = list(nodes)


def sort_by_level(child: Ints, parent: Ints, num_nodes: int) -> tuple[Ints, Ints]:
    """Return the nodes in order of level, and the level of each node.

    A node joins the queue when its last child leaves it. The queue is first in, first out, so
    that child is a highest one, and the queue ends up sorted by level.
    """
    num_children = np.bincount(parent, minlength=num_nodes)
    parents = parent[np.argsort(child, kind="stable")].tolist()
    start = [0, *np.bincount(child, minlength=num_nodes).cumsum().tolist()]
    waiting = num_children.tolist()
    queue = np.flatnonzero(num_children == 0).tolist()
    level = [0] * num_nodes
    for node in queue:
        for above in parents[start[node] : start[node + 1]]:
            waiting[above] -= 1
            if not waiting[above]:
                level[above] = level[node] + 1
                queue.append(above)

    if len(queue) < num_nodes:
        raise _diagnose(child, parent, np.array(waiting) > 0)
    if queue and level[queue[-1]] > MAX_DEPTH:
        raise ValueError(
            f"The graph is {level[queue[-1]]:,} edges deep; the limit is {MAX_DEPTH:,}."
        )
    return np.array(queue, dtype=np.int64), np.array(level, dtype=np.int64)


def format_cycle(names: Sequence[object]) -> str:
    """Write a cycle as ``a -> b -> a``, shortened if it is long."""
    shown = [*names] if len(names) <= 12 else [*names[:10], f"({len(names) - 10:,} more)"]
    return " -> ".join(map(str, [*shown, names[0]]))


def _diagnose(child: Ints, parent: Ints, stuck: NDArray[np.bool_]) -> CycleError:
    loops = child[child == parent]
    if len(loops):
        return CycleError(
            f"A tree layer needs a graph without cycles, but node {loops[0]} has a self-loop. "
            "Leave out AddSelfLoops, and give a root no edge to itself.",
            [int(loops[0])],
        )

    # Every stuck node has a stuck child, so a walk down from one must come round.
    edges = stuck[child]
    below = dict(zip(parent[edges].tolist(), child[edges].tolist(), strict=True))
    step_of: dict[int, int] = {}
    node = next(iter(below))
    while node not in step_of:
        step_of[node] = len(step_of)
        node = below[node]
    cycle = list(step_of)[step_of[node] :][::-1]
    first = cycle.index(min(cycle))
    cycle = cycle[first:] + cycle[:first]

    if np.any((child == cycle[1]) & (parent == cycle[0])):
        cause = "Edges run both ways, as after ToUndirected; keep only child -> parent."
    else:
        cause = "Check the heads of these nodes; every edge must run child -> parent."
    return CycleError(
        f"A tree layer needs a graph without cycles, but nodes {format_cycle(cycle)} "
        f"form a cycle. {cause}",
        cycle,
    )
