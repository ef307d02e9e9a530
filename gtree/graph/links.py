"""A schedule as the compiled sweeps read it."""

from typing import NamedTuple

import numpy as np

from gtree.graph.levels import Ints
from gtree.graph.plan import Plan


class Links(NamedTuple):
    """A *link* is a place where a child leaves its state for one parent.

    If children have no order, each edge is a link, and ``arity`` is 1. If they have, each inner
    node has ``arity`` links, of which some may stay empty. Either way a level's links are one
    slice, and every ``arity`` of them make one row of a product with the recurrent weights.
    A child writes its own links, and later reads its gradients from them, so that no two nodes
    ever write to one place. All arrays are on the host.
    """

    order: Ints
    """The node at each position."""
    in_start: Ints
    """Where the links into each position begin; then their number."""
    out_start: Ints
    """Where the entries of ``out_link`` for each position begin; then their number."""
    out_link: Ints
    level_start: Ints
    arity: int

    @property
    def num_leaves(self) -> int:
        return int(self.level_start[1])

    @property
    def num_links(self) -> int:
        return int(self.in_start[-1])

    @property
    def has_gaps(self) -> bool:
        """Whether some links have no child, and so must be zero from the start."""
        return self.num_links > len(self.out_link)

    @property
    def widest(self) -> int:
        """The most links into one level."""
        starts = self.in_start[self.level_start]
        return int((starts[1:] - starts[:-1]).max())


def edge_links(plan: Plan) -> Links:
    return Links(plan.order, plan.in_start, plan.out_start, plan.out_edge, plan.level_start, 1)


def slot_links(plan: Plan, slot: Ints, arity: int) -> Links:
    """``slot`` is the link of each sorted edge."""
    leaves, size = plan.level_start[1], len(plan.order)
    in_start = np.arange(-leaves * arity, (size + 1 - leaves) * arity, arity)
    in_start[:leaves] = 0
    out_link = slot[plan.out_edge]
    return Links(plan.order, in_start, plan.out_start, out_link, plan.level_start, arity)
