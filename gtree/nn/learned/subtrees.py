"""The subtrees that a search has met, each with its state and score computed once."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from gtree.graph import Schedule
from gtree.graph.levels import Ints
from gtree.graph.transfer import to_device
from gtree.nn import by_level
from gtree.nn.tree_conv import TreeConv

Scorer = Callable[[Tensor, Tensor], Tensor]
"""From the states of left and right neighbours, a score for joining each pair."""

NOTHING = -1
"""The id of the pair beyond either end of a row. Its score is minus infinity."""


class Subtrees:
    """Numbers the distinct subtrees of a search. Use it without gradients.

    The leaves are 0 to N - 1. A pair of neighbours has the id of the subtree that joining them
    would make. It gets a score when it is first proposed, and a state when it is first joined.

    Attributes:
        left, right: The two children of each id.
        score: The score of each id, on the host.
    """

    def __init__(self, cell: TreeConv, scorer: Scorer, x: Tensor, beam: int) -> None:
        self._cell, self._scorer, self.num_leaves = cell, scorer, len(x)
        most = 2 * len(x) * (beam + 1) + 1  # A merge in one beam makes two new pairs.
        self.left, self.right = np.full((2, most), NOTHING)
        self.score = np.full(most, -np.inf, np.float64 if x.dtype == torch.float64 else np.float32)
        self._ids: dict[int, int] = {}

        self._row = np.full(most, NOTHING)  # Where in the states a subtree is, once it is joined.
        self._row[: len(x)], self._num_rows = np.arange(len(x)), len(x)
        self._x = torch.cat([x, x.new_zeros(1, x.size(1))])  # The last row is an inner node's.
        no_edges = torch.zeros(2, 0, dtype=torch.long)
        schedule = Schedule(no_edges, len(x), no_edges[0])
        no_edges = no_edges.to(x.device)
        leaves = cell(x, no_edges, no_edges[0], schedule=schedule, return_state=True)
        self._states = [leaf.new_empty(len(x) * (beam + 1), *leaf.shape[1:]) for leaf in leaves]
        for state, leaf in zip(self._states, leaves, strict=True):
            state[: len(x)] = leaf

    def pairs(self, left: Ints, right: Ints) -> Ints:
        """Return the id of each pair of subtrees, and score those that are new."""
        is_pair = (left != NOTHING) & (right != NOTHING)
        left, right, ids = left[is_pair], right[is_pair], self._ids
        start = self.num_leaves + len(ids)
        keys = (left * len(self.left) + right).tolist()
        numbered = np.array([ids.setdefault(key, self.num_leaves + len(ids)) for key in keys], int)
        self.left[numbered], self.right[numbered] = left, right

        new = slice(start, self.num_leaves + len(ids))
        if new.stop > start:
            rows = self._send(self._row[self.left[new]], self._row[self.right[new]])
            scores = self._scorer(*self._states[0].index_select(0, rows).chunk(2))
            # A score that is not finite must not steer the search off the row. The replay shows it.
            scores = scores.double().nan_to_num(0.0, 1e30, -1e30)
            self.score[new] = scores.cpu().numpy()
        result = np.full(is_pair.shape, NOTHING)
        result[is_pair] = numbered
        return result

    def join(self, ids: Ints) -> None:
        """Run the cell for those of these pairs that have no state yet."""
        new = np.unique(ids[self._row[ids] == NOTHING])
        if not len(new):
            return
        start, self._num_rows = self._num_rows, self._num_rows + len(new)
        children = np.stack([self.left[new], self.right[new]], axis=1).ravel()
        joined = self._step(self._send(self._row[children]))
        for state, rows in zip(self._states, joined, strict=True):
            state[start : self._num_rows] = rows
        self._row[new] = np.arange(start, self._num_rows)

    def _step(self, children: Tensor) -> tuple[Tensor, ...]:
        """Return the states of new nodes, from the rows of their children: left, right, left..."""
        cell, num_edges = self._cell, len(children)
        child, size = torch.arange(num_edges), num_edges // 2
        schedule = Schedule(torch.stack([child, num_edges + child // 2]), 3 * size, child % 2)
        child = child.to(children.device)
        x_rows = torch.cat([children, children.new_full((size,), self.num_leaves)])
        x = self._x.index_select(0, x_rows.clamp(max=self.num_leaves))
        schedule = schedule.to(x.device)
        inputs = cell.prepare(x, schedule, edge_rank=child % 2)

        arguments: dict[str, object] = {"level": 1}
        parts = {"node": slice(num_edges, None), "child": slice(num_edges), "edge": slice(None)}
        for name, rows, value in by_level.offered(cell, inputs, schedule):
            arguments[name] = value if rows is None else value[parts[rows]]
        for name, state in zip(cell.state_names, self._states, strict=True):
            arguments[f"{name}_j"] = state.index_select(0, children)
        edges = torch.stack([child, child // 2])
        return tuple(by_level.step(cell, edges, (num_edges, size), arguments))

    def _send(self, *parts: Ints) -> Tensor:
        return to_device(parts, self._x.device)
