"""The order in which a tree layer visits the nodes of a batch."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gtree.graph.levels import Ints
from gtree.graph.plan import Plan, make_plan
from gtree.graph.routes import Routes, arrival_of, make_routes
from gtree.graph.transfer import to_device, to_host
from gtree.support.limits import MAX_BATCH_NODES


def _device_copy(name: str) -> Any:
    """A property that copies this array of the plan to the schedule's device at first use."""
    return cached_property(lambda self: self._send(getattr(self._plan, name)))


class Schedule:
    """The order in which a tree layer visits the nodes of a tree, forest, DAG or batch.

    A node's *level* is the length of the longest path from a leaf to it, so a layer can compute
    all the nodes of a level at once. A layer makes its own schedule at each call. Make one
    yourself, and pass it as ``schedule=``, to share that work between layers.

    Nodes are sorted by level and edges by parent, so that a level is one slice of each. A node's
    *position* is its index in that order. The sorting is done on the CPU: edges on a GPU are
    copied back once, which waits for the GPU. To avoid that, schedule a graph before moving it.

    Args:
        edge_index: ``[2, E]``, child -> parent.
        num_nodes: N, the number of nodes, isolated ones included.
        edge_rank: ``[E]``, each child's position among its siblings. If it is given here, layers
            with ordered children need not copy it back from a GPU.

    Attributes:
        level: ``[N]``, the level of each node; 0 for a leaf.
        order: ``[N]``, the node at each position.
        position: ``[N]``, the position of each node.
        edge_order: ``[E]``, the columns of ``edge_index``, sorted by the parent's position.
        child: ``[E]``, the position of the child of each sorted edge.
        parent: ``[E]``, the position of the parent of each sorted edge.
        parent_row: ``[E]``, the index of that parent within its level.
        level_nodes: The number of nodes in each level.
        level_edges: The number of edges into each level.

    Raises:
        CycleError: If the graph has a cycle.

    Example::

        edge_index = torch.tensor([[0, 1, 2], [1, 3, 3]])
        schedule = gtree.Schedule(edge_index, num_nodes=4)
        print(schedule.level)  # tensor([0, 1, 0, 2])
        print(schedule.level_nodes)  # [2, 1, 1]
    """

    level = _device_copy("level")
    order = _device_copy("order")
    position = _device_copy("position")
    edge_order = _device_copy("edge_order")
    child = _device_copy("child")
    parent = _device_copy("parent")

    def __init__(self, edge_index: Tensor, num_nodes: int, edge_rank: Tensor | None = None) -> None:
        _check_edges(edge_index, num_nodes)
        self.num_nodes, self.num_edges = int(num_nodes), edge_index.size(1)
        self.device, self._top_down = edge_index.device, False
        if edge_rank is None:
            self._edges, self._rank = to_host(edge_index), None
        else:
            self._check_rank_shape(edge_rank)
            both = to_host(torch.cat([edge_index, edge_rank.to(self.device).unsqueeze(0)]))
            self._edges, self._rank = both[:2], both[2]
        self._plan = make_plan(self._edges, self.num_nodes)

    @property
    def plan(self) -> Plan:
        """The arrays of this schedule, in NumPy."""
        return self._plan

    @property
    def num_levels(self) -> int:
        return len(self._plan.level_start) - 1

    @property
    def num_leaves(self) -> int:
        return int(self._plan.level_start[1])

    @cached_property
    def level_nodes(self) -> list[int]:
        return np.diff(self._plan.level_start).tolist()

    @cached_property
    def level_edges(self) -> list[int]:
        return np.diff(self._plan.in_start[self._plan.level_start]).tolist()

    @cached_property
    def parent_row(self) -> Tensor:
        return self._send(self._plan.parent - self._plan.level_start[:-1].repeat(self.level_edges))

    @cached_property
    def reverse(self) -> "Schedule":
        """The schedule of the same graph with its edges reversed, so that roots have level 0."""
        reverse = Schedule(torch.from_numpy(self._edges[::-1].copy()), self.num_nodes)
        reverse.device, reverse._rank = self.device, self._rank
        reverse._top_down = not self._top_down
        return reverse

    @cached_property
    def routes(self) -> Routes:
        """Which states each level sends to which other level, for the ``"propagate"`` backend."""
        return make_routes(self._plan, self._send)

    @cached_property
    def arrival(self) -> Tensor:
        """``[E]``, the index that each sorted edge has in the edge order of :attr:`routes`."""
        return self._send(arrival_of(self._plan))

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> Self:
        """Return this schedule with its tensors on ``device``. ``batch.to(device)`` calls this."""
        if device == self.device:
            return self
        moved = object.__new__(type(self))
        for name, value in vars(self).items():
            if not isinstance(getattr(Schedule, name, None), cached_property):
                setattr(moved, name, value)
        moved.device = torch.empty(0, device=device).device  # "cuda" becomes "cuda:0".
        return moved

    def check_ranks(self, edge_rank: Tensor | None, arity: int) -> Ints:
        """Check that siblings have different ranks from 0 to ``arity - 1``.

        Returns the ranks as a NumPy array, or raises ``ValueError``.
        """
        if edge_rank is None:
            raise ValueError(
                "This layer tells children apart by their order: "
                "call it as layer(x, edge_index, edge_rank)."
            )
        self._check_rank_shape(edge_rank)
        rank = to_host(edge_rank) if edge_rank.is_cpu or self._rank is None else self._rank
        parent = self._edges[0 if self._top_down else 1]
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

    def check(self, edge_index: Tensor, num_nodes: int) -> None:
        """Raise ``ValueError`` if this schedule was made for another graph.

        For an ``edge_index`` on a GPU, only the numbers of nodes and edges are compared.
        """
        same = (num_nodes, *edge_index.shape) == (self.num_nodes, 2, self.num_edges)
        if not same or (edge_index.is_cpu and not np.array_equal(to_host(edge_index), self._edges)):
            raise ValueError(
                f"{self} was made for another graph than this one ({num_nodes} nodes, "
                f"{edge_index.size(-1)} edges). "
                "Make a new Schedule(edge_index, num_nodes) whenever edge_index changes."
            )

    def _check_rank_shape(self, edge_rank: Tensor) -> None:
        if edge_rank.shape != (self.num_edges,) or edge_rank.is_floating_point():
            raise ValueError(
                f"edge_rank needs one integer for each of the {self.num_edges} edges, "
                f"got {edge_rank.dtype} of shape {list(edge_rank.shape)}."
            )

    def _send(self, values: Ints) -> Tensor:
        return to_device([values], self.device)

    def __repr__(self) -> str:
        return f"Schedule(nodes={self.num_nodes}, edges={self.num_edges}, levels={self.num_levels})"


def _repeated(values: Ints) -> NDArray[np.bool_]:
    return np.bincount(values)[values] > 1


def _check_edges(edge_index: Tensor, num_nodes: int) -> None:
    if not isinstance(edge_index, Tensor) or edge_index.layout != torch.strided:
        raise ValueError(f"edge_index must be a dense tensor, got {type(edge_index).__name__}.")
    if edge_index.dim() != 2 or edge_index.size(0) != 2:
        raise ValueError(f"edge_index must have shape [2, E], got {list(edge_index.shape)}.")
    if edge_index.dtype not in (torch.int64, torch.int32):
        raise ValueError(f"edge_index must hold torch.long node ids, got {edge_index.dtype}.")
    if not 0 <= num_nodes <= MAX_BATCH_NODES:
        raise ValueError(f"num_nodes must be from 0 to {MAX_BATCH_NODES:,}, got {num_nodes:,}.")
