"""The plan for a sweep under autograd.

Indexing one tensor of all states at every level would cost time and memory quadratic in the
depth, because each such step gets a full-size gradient. So each level stays a tensor of its own.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gtree.graph.levels import Ints
from gtree.graph.plan import Plan


class Routes(NamedTuple):
    """How states travel between levels that are kept as separate tensors.

    A finished level picks rows ``senders[l]`` of its states, cuts them into pieces of
    ``sizes[l]`` rows and posts one piece to each level in ``targets[l]``. A level that joins
    its pieces in order of arrival has one row for each of its edges.
    """

    senders: tuple[Tensor, ...]
    sizes: list[list[int]]
    targets: list[list[int]]
    edge_order: Tensor
    """The caller's edge ids, in order of arrival."""
    child: Tensor
    """The child of each of those edges."""
    edge_index: tuple[Tensor, ...]
    """For each level: row of arrival -> parent's row in the level."""


class Inboxes:
    """Holds the states that finished levels have sent, until the receiving level takes them.

    ``nothing`` has an empty tensor for each state. That is what the leaves receive.
    """

    def __init__(self, routes: Routes, nothing: Sequence[Tensor]) -> None:
        self._routes = routes
        self._waiting: list[list[Sequence[Tensor]]] = [[] for _ in routes.sizes]
        self._waiting[0].append(nothing)
        self._finished: list[Sequence[Tensor]] = []

    def take(self, level: int) -> list[Tensor]:
        """Each state of a level's children, with a row for each edge in order of arrival."""
        arrived, self._waiting[level] = self._waiting[level], []
        return [
            pieces[0] if len(pieces) == 1 else torch.cat(pieces)
            for pieces in zip(*arrived, strict=True)
        ]

    def post(self, level: int, states: Sequence[Tensor]) -> None:
        senders, sizes = self._routes.senders[level], self._routes.sizes[level]
        leaving = (state.index_select(0, senders).split_with_sizes(sizes) for state in states)
        for target, *piece in zip(self._routes.targets[level], *leaving, strict=True):
            self._waiting[target].append(piece)
        self._finished.append(states)

    def states(self, position: Tensor) -> tuple[Tensor, ...]:
        """All that was posted, in the caller's node order."""
        levels = zip(*self._finished, strict=True)
        return tuple(torch.cat(by_level).index_select(0, position) for by_level in levels)


def arrival_of(plan: Plan) -> Ints:
    """The place of each sorted edge in the order of arrival."""
    level = plan.level[plan.order]
    return np.lexsort((level[plan.child], level[plan.parent])).argsort()


def make_routes(plan: Plan, send: Callable[[Ints], Tensor]) -> Routes:
    """``send`` brings an array to the device."""
    levels, edge_start = len(plan.level_start) - 1, plan.in_start[plan.level_start]
    child = plan.order[plan.child]
    source, target = plan.level[child], plan.level[plan.order[plan.parent]]
    leaving = np.lexsort((target, source))
    arriving = np.lexsort((source, target))

    sizes: list[list[int]] = [[] for _ in range(levels)]
    targets: list[list[int]] = [[] for _ in range(levels)]
    pairs, counts = np.unique(source * levels + target, return_counts=True)
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        sizes[pair // levels].append(count)
        targets[pair // levels].append(pair % levels)

    child_row = plan.child - plan.level_start[source]
    parent_row = plan.parent - plan.level_start[target]
    arrival_row = np.arange(len(child)) - edge_start[target]
    rows = child_row[leaving], plan.edge_order[arriving], child[arriving]
    packed = send(np.stack([*rows, arrival_row, parent_row[arriving]]))
    return Routes(
        senders=packed[0].split_with_sizes([sum(pieces) for pieces in sizes]),
        sizes=sizes,
        targets=targets,
        edge_order=packed[1],
        child=packed[2],
        edge_index=packed[3:].split_with_sizes(np.diff(edge_start).tolist(), dim=1),
    )
