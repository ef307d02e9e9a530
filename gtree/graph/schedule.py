"""The order in which a tree layer visits the nodes of a batch."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gtree.graph.levels import Ints, offsets, sort_by_level
from gtree.graph.limits import MAX_BATCH_NODES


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


class Schedule:
    """Longest-path levels for a tree, a forest, a DAG, or any batch of them.

    Nodes are sorted by level and edges by parent, so that a level is one slice of each.
    A node's *position* is its place in that order. The work is done on the host: a graph on a
    GPU is copied once, and the level loop then needs nothing from the device.

    Args:
        edge_index: ``[2, E]``, child -> parent.
        num_nodes: The number of nodes, isolated ones included.

    Attributes:
        level: ``[N]``, the longest path from a leaf to each node.
        order: ``[N]``, the node at each position.
        position: ``[N]``, the position of each node.
        edge_order: ``[E]``, the caller's edge ids, sorted by the parent's position.
        child, parent: ``[E]``, the positions at the two ends of each sorted edge.
        parent_row: ``[E]``, the parent's row within its level.
        level_nodes, level_edges: The number of nodes in, and of edges into, each level.

    Raises:
        CycleError: If the graph has a cycle.
    """

    def __init__(self, edge_index: Tensor, num_nodes: int) -> None:
        self._edges = _host_edges(edge_index, num_nodes)
        self.num_nodes = int(num_nodes)
        self.num_edges = edge_index.size(1)
        self.device = edge_index.device

        order, level = sort_by_level(self._edges[0], self._edges[1], self.num_nodes)
        position = np.empty_like(order)
        position[order] = np.arange(self.num_nodes)
        child, parent = position[self._edges]
        edge_order = np.argsort(parent * self.num_nodes + child, kind="stable")
        child, parent = child[edge_order], parent[edge_order]

        # A graph with no nodes keeps one empty level, so that no caller needs a special case.
        level_nodes = np.bincount(level, minlength=1)
        parent_level = level[order[parent]]
        parent_row = parent - (np.cumsum(level_nodes) - level_nodes)[parent_level]
        self.level_nodes: list[int] = level_nodes.tolist()
        self.level_edges: list[int] = np.bincount(parent_level, minlength=1).tolist()

        self._level, self._child, self._parent_row = level, child, parent_row
        self._edge_order, self._parent, self._top_down = edge_order, parent, False
        self.level, self.order, self.position = self._send(level, order, position)
        self.edge_order, self.child, self.parent, self.parent_row = self._send(
            edge_order, child, parent, parent_row
        )

    @property
    def num_levels(self) -> int:
        return len(self.level_nodes)

    @property
    def num_leaves(self) -> int:
        return self.level_nodes[0]

    @cached_property
    def reverse(self) -> "Schedule":
        """The schedule of the same graph from the top down. It has levels of its own."""
        reverse = Schedule(self._send(*self._edges[::-1]), self.num_nodes)
        reverse._top_down = not self._top_down
        return reverse

    @cached_property
    def routes(self) -> Routes:
        """The plan for a sweep under autograd.

        Indexing one tensor of all states at every level would cost time and memory quadratic
        in the depth, because each such step gets a full-size gradient.
        """
        source = self._level[self._edges[0, self._edge_order]]
        target = self._level[self._edges[1, self._edge_order]]
        leaving = np.lexsort((target, source))
        arriving = np.lexsort((source, target))

        sizes: list[list[int]] = [[] for _ in self.level_nodes]
        targets: list[list[int]] = [[] for _ in self.level_nodes]
        pairs, counts = np.unique(source * self.num_levels + target, return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            sizes[pair // self.num_levels].append(count)
            targets[pair // self.num_levels].append(pair % self.num_levels)

        child_row = self._child - np.array(offsets(np.array(self.level_nodes)))[source]
        edge_start = np.array(offsets(np.array(self.level_edges)))
        arrival_row = np.arange(self.num_edges) - edge_start[target]
        ids = self._edge_order[arriving]
        packed = self._send(
            child_row[leaving], ids, self._edges[0, ids], arrival_row, self._parent_row[arriving]
        )
        return Routes(
            senders=packed[0].split_with_sizes([sum(pieces) for pieces in sizes]),
            sizes=sizes,
            targets=targets,
            edge_order=packed[1],
            child=packed[2],
            edge_index=packed[3:].split_with_sizes(self.level_edges, dim=1),
        )

    def check_ranks(self, edge_rank: Tensor | None, arity: int) -> Ints:
        """Refuse ranks that do not give each child a slot of its own; return them on the host."""
        if edge_rank is None:
            raise ValueError(
                "This layer tells children apart by their order: "
                "call it as layer(x, edge_index, edge_rank)."
            )
        if edge_rank.shape != (self.num_edges,) or edge_rank.is_floating_point():
            raise ValueError(
                f"edge_rank needs one integer for each of the {self.num_edges} edges, "
                f"got {edge_rank.dtype} of shape {list(edge_rank.shape)}."
            )
        rank, parent = _to_host(edge_rank), self._edges[0 if self._top_down else 1]
        outside = (rank < 0) | (rank >= arity)
        if outside.any():
            node = parent[outside][0]
            raise ValueError(
                f"A layer of arity {arity} takes ranks 0 to {arity - 1}, but node {node} has "
                f"{np.sum(parent == node)} children, one of rank {rank[outside][0]}. Apply "
                "gtree.transforms.Binarize, raise the arity, or use ChildSumTreeLSTM."
            )
        shared = _repeated(parent * arity + rank)
        if shared.any():
            raise ValueError(
                f"Siblings need different ranks, but node {parent[shared][0]} has several "
                f"children of rank {rank[shared][0]}."
            )
        return rank

    def slots(self, edge_rank: Tensor | None, arity: int) -> Tensor | None:
        """Return ``[N - leaves, arity]``: the position of each inner node's k-th child.

        A missing child has position ``N``. Rows are in the schedule's order. There is no such
        table for a DAG from the top down, if a node has the same rank under two parents.
        """
        rank = self.check_ranks(edge_rank, arity)[self._edge_order]
        slot = (self._parent - self.num_leaves) * arity + rank
        if self._top_down and _repeated(slot).any():
            return None
        table = np.full((self.num_nodes - self.num_leaves) * arity, self.num_nodes)
        table[slot] = self._child
        return self._send(table).view(-1, arity)

    def check(self, edge_index: Tensor, num_nodes: int) -> None:
        """Refuse a graph other than the one scheduled. On a GPU only sizes are compared."""
        same = (num_nodes, *edge_index.shape) == (self.num_nodes, 2, self.num_edges)
        if same and edge_index.device.type == "cpu":
            same = np.array_equal(_to_host(edge_index), self._edges)
        if not same or edge_index.device != self.device:
            raise ValueError(
                f"{self} was made for another graph or device than this one ({num_nodes} nodes, "
                f"{edge_index.size(-1)} edges, {edge_index.device}). "
                "Make a new Schedule(edge_index, num_nodes) whenever edge_index changes."
            )

    def _send(self, *rows: Ints) -> Tensor:
        # Plain tensors even in inference mode, as a schedule may later serve a training step.
        with torch.inference_mode(False):
            return torch.from_numpy(np.stack(rows)).to(self.device)

    def __repr__(self) -> str:
        return f"Schedule(nodes={self.num_nodes}, edges={self.num_edges}, levels={self.num_levels})"


def _repeated(values: Ints) -> NDArray[np.bool_]:
    return np.bincount(values)[values] > 1


def _to_host(indices: Tensor) -> Ints:
    try:
        return np.array(indices.cpu().numpy(), dtype=np.int64)
    except RuntimeError:  # Tensor subclasses and torch.func's wrappers have no NumPy view.
        return np.array(indices.tolist(), dtype=np.int64).reshape(indices.shape)


def _host_edges(edge_index: Tensor, num_nodes: int) -> Ints:
    if not isinstance(edge_index, Tensor) or edge_index.layout != torch.strided:
        raise ValueError(f"edge_index must be a dense tensor, got {type(edge_index).__name__}.")
    if edge_index.dim() != 2 or edge_index.size(0) != 2:
        raise ValueError(f"edge_index must have shape [2, E], got {list(edge_index.shape)}.")
    if edge_index.dtype not in (torch.int64, torch.int32):
        raise ValueError(f"edge_index must hold torch.long node ids, got {edge_index.dtype}.")
    if not 0 <= num_nodes <= MAX_BATCH_NODES:
        raise ValueError(f"num_nodes must be from 0 to {MAX_BATCH_NODES:,}, got {num_nodes:,}.")
    edges = _to_host(edge_index)
    outside = (edges < 0) | (edges >= num_nodes)
    if outside.any():
        raise ValueError(
            f"edge_index names node {edges[outside][0]}, but the graph has {num_nodes} nodes, "
            "numbered from 0."
        )
    return edges
