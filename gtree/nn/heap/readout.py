"""Slots composed upwards, and the graph readout that this gives."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch_geometric.nn.aggr import Aggregation

from gtree.graph import Schedule
from gtree.nn.cells.ordered import into_slots
from gtree.nn.fusion import built_in
from gtree.nn.heap.tree_heap import TreeHeap
from gtree.nn.tree_conv import TreeConv


@built_in
class HeapCompose(TreeConv):
    """A tree layer for binary trees, which :meth:`Heap.summarize` can run over a heap's slots.

    ::

        h = normalise(x + L h_left + R h_right)

    L and R are learned matrices. A leaf's h is its x, not normalised, so that a nearly empty slot
    counts for little. A tree of zeros gives zero.

    Args:
        channels: Size of x and h.

    Shapes:
        ``x [N, channels]``, ``edge_index [2, E]``, ``edge_rank [E]`` -> ``h [N, channels]``.
    """

    arity = 2

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels)
        self.L = torch.nn.Parameter(torch.empty(channels, channels))
        self.R = torch.nn.Parameter(torch.empty(channels, channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for weight in (self.L, self.R):
            torch.nn.init.orthogonal_(weight)

    def prepare(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        schedule.check_ranks(kwargs["edge_rank"], self.arity)
        return super().prepare(x, schedule, **kwargs)

    def aggregate(self, inputs: Tensor, index: Tensor, edge_rank: Tensor, dim_size: int) -> Tensor:
        return into_slots(inputs, index, edge_rank, dim_size, self.arity)

    def update(self, inputs: Tensor, x: Tensor, level: int) -> Tensor:
        if not level:
            return x
        h = x + linear(inputs[:, 0], self.L) + linear(inputs[:, 1], self.R)
        length = torch.linalg.vector_norm(h, dim=1, keepdim=True)
        return h / length.masked_fill(length < 1e-6, 1)


class HeapReadout(Aggregation):
    """A PyG aggregation that pools the nodes of each graph through a :class:`TreeHeap`.

    It writes the nodes into a heap, runs a tree layer over the slots, and returns the root's state.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of the result.
        depth: The depth of the heap: 1 gives 3 slots, 2 gives 7.
        kernel: The write kernel; see :class:`TreeHeap`. It gets no edges. By default a
            :class:`ContentKernel`.
        compose: The tree layer that runs over the slots. By default :class:`HeapCompose`.

    Shapes:
        ``x [N, in_channels]``, ``batch [N]`` -> ``[B, out_channels]``.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        depth: int = 2,
        kernel: torch.nn.Module | None = None,
        compose: TreeConv | None = None,
    ) -> None:
        super().__init__()
        self.heap = TreeHeap(in_channels, out_channels, depth=depth, kernel=kernel)
        self.compose = compose or HeapCompose(out_channels)
        self.compose.explain = False  # An explainer's edge mask is for the graph.

    def reset_parameters(self) -> None:
        self.heap.reset_parameters()
        self.compose.reset_parameters()

    def forward(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Tensor:
        self.assert_two_dimensional_input(x, dim)
        if index is None and ptr is not None:
            index = torch.repeat_interleave(ptr.diff())
        return self.heap(x, None, index, dim_size).summarize(self.compose).vectors[:, 0]

    def __repr__(self) -> str:
        return repr(self.heap).replace("TreeHeap", type(self).__name__)
