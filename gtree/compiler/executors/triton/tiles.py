"""Cuts the inner nodes into tiles, and deals the tiles to the programs of a launch.

A *tile* is up to 16 consecutive nodes of one level. A *walk* is the tiles that one program
computes in turn. A node's children are in an earlier tile of its own walk, or in an earlier
launch. So no program ever waits for another.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gtree.graph.levels import Ints
from gtree.graph.plan import Plan

TILE = 16

_WIDE = 4
"""In one large graph, a level of more tiles than this gets a launch of its own."""
_LAUNCH_COST = 3
"""A guess at how many tiles a program computes in the time of one launch."""


class Walks(NamedTuple):
    tiles: Ints
    """``[tiles, 2]``: the first position of each tile, and the end of its positions."""
    starts: Ints
    """The first tile of each walk, and then the number of tiles."""
    launches: list[tuple[int, int]]
    """The first walk of each launch, and the end of its walks."""


def deal(plan: Plan, programs: int) -> Walks:
    """Give whole graphs to the programs, unless launching level by level is much quicker.

    ``programs`` is how many the device runs at once.
    """
    if not len(plan.child):
        return Walks(np.zeros((0, 2), np.int64), np.zeros(1, np.int64), [])
    by_graph = _by_graph(plan, programs)
    longest = np.diff(by_graph.starts).max()
    if longest <= 2 * len(plan.level_start):
        return by_graph
    by_level = _by_level(plan)
    cost = sum(
        _LAUNCH_COST + (by_level.starts[end] - by_level.starts[first]) / min(end - first, programs)
        for first, end in by_level.launches
    )
    return by_level if 2 * cost < longest else by_graph


def _by_graph(plan: Plan, programs: int) -> Walks:
    """A batch numbers its graphs' nodes in turn, so a graph begins at an id that no edge spans."""
    size, leaves = len(plan.order), plan.level_start[1]
    ends = plan.order[plan.child] + 1, plan.order[plan.parent] + 1
    opened, closed = (np.bincount(f(*ends), minlength=size + 1) for f in (np.minimum, np.maximum))
    is_spanned = (opened - closed).cumsum()[:size] > 0
    graph_start = np.maximum.accumulate(np.where(is_spanned, 0, np.arange(size)))
    inner = plan.order[leaves:]
    owner = graph_start[inner] * programs // size
    tiles = _cut(plan.level[inner] * programs + owner)
    tiles = tiles[owner[tiles[:, 0]].argsort(kind="stable")]
    starts = _bounds(_changes(owner[tiles[:, 0]]))
    return Walks(tiles + leaves, starts, [(0, len(starts) - 1)])


def _by_level(plan: Plan) -> Walks:
    """A wide level is a launch with a walk for each tile. A run of narrow levels is one walk."""
    leaves = plan.level_start[1]
    levels = plan.level[plan.order[leaves:]]
    tiles = _cut(levels)
    level = levels[tiles[:, 0]]
    is_wide = np.bincount(level)[level] > _WIDE
    begins_launch = _changes(level * is_wide)
    begins_walk = begins_launch | is_wide
    launches = list(pairwise(_bounds(begins_launch[begins_walk]).tolist()))
    return Walks(tiles + leaves, _bounds(begins_walk), launches)


def _cut(keys: Ints) -> Ints:
    """``[tiles, 2]``: ranges of up to ``TILE`` consecutive places that have the same key."""
    places = np.arange(len(keys))
    run_start = np.maximum.accumulate(places * _changes(keys))
    bounds = _bounds((places - run_start) % TILE == 0)
    return np.stack([bounds[:-1], bounds[1:]], axis=1)


def _changes(keys: Ints) -> NDArray[np.bool_]:
    """Whether each key differs from the one before it. The first does."""
    return np.concatenate([[True], keys[1:] != keys[:-1]])


def _bounds(begins: NDArray[np.bool_]) -> Ints:
    return np.concatenate([begins.nonzero()[0], [len(begins)]])
