"""Write kernels: what a token's choice of slot may depend on.

A kernel is any module with ``out_channels`` that maps ``(x, edge_index, batch)`` to a row of
features for each token. Within a graph, tokens stand in sentence order.
"""

import torch
from torch import Tensor
from torch_geometric.nn import Linear
from torch_geometric.nn.inits import reset

from gtree.graph import Schedule
from gtree.nn.bidirectional import Bidirectional
from gtree.nn.cells.child_sum_tree_lstm import ChildSumTreeLSTM
from gtree.nn.tree_conv import CellArgument, TreeConv

_REACH = 5
"""Steps, distances and depths are clamped to this size."""


class PositionKernel(torch.nn.Module):
    """A write kernel for :class:`TreeHeap` that sees only a token's position, one-hot.

    Args:
        length: The number of positions that are told apart. Later ones count as the last.
    """

    def __init__(self, length: int) -> None:
        super().__init__()
        if length < 1:
            raise ValueError(f"length must be at least 1, got {length}.")
        self.out_channels = length

    def forward(
        self, x: Tensor, edge_index: Tensor | None, batch: Tensor, **_: CellArgument | Schedule
    ) -> Tensor:
        position = _places(batch).clamp(max=self.out_channels - 1)
        return x.new_zeros(len(x), self.out_channels).scatter_(1, position.unsqueeze(1), 1)


class ContentKernel(torch.nn.Module):
    """A write kernel for :class:`TreeHeap` that sees only a token's x, through one hidden layer.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of the hidden layer.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.out_channels, self.hidden = out_channels, Linear(in_channels, out_channels)

    def forward(
        self, x: Tensor, edge_index: Tensor | None, batch: Tensor, **_: CellArgument | Schedule
    ) -> Tensor:
        return self.hidden(x).relu()


class StructureKernel(torch.nn.Module):
    """A write kernel for :class:`TreeHeap` that sees a token's subtree and its path from the root.

    ::

        u       = W x + step + distance + depth     an embedding of each
        subtree = up(u)
        path    = down(subtree)
        out     = relu(V [u; subtree; path] + b)

    ``step`` is the token's rank among its siblings, counted outwards from its head, and
    ``distance`` is its offset in words from that head; both are negative to the left of the head.
    Each token may have only one head. Further keyword arguments of a call go to the tree layers.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of u and of the result.
        up: The tree layer that runs from the leaves up. By default a Child-Sum Tree-LSTM.
        down: The tree layer that runs from the root down, as for :class:`Bidirectional`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        up: TreeConv | None = None,
        down: TreeConv | None = None,
    ) -> None:
        super().__init__()
        self.out_channels, self.input = out_channels, Linear(in_channels, out_channels)
        self.place = torch.nn.Linear(3 * 2 * _REACH, out_channels, bias=False)
        self.context = Bidirectional(up or ChildSumTreeLSTM(out_channels, out_channels), down)
        self.hidden = Linear(out_channels + self.context.out_channels, out_channels)
        torch.nn.init.zeros_(self.place.weight)

    def reset_parameters(self) -> None:
        for module in self.children():
            reset(module)
        torch.nn.init.zeros_(self.place.weight)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | None,
        batch: Tensor,
        *,
        edge_rank: Tensor | None = None,
        schedule: Schedule | None = None,
        **kwargs: CellArgument,
    ) -> Tensor:
        if edge_index is None:
            raise ValueError(f"{type(self).__name__} reads the tree: pass edge_index.")
        schedule = schedule or Schedule(edge_index, len(x), edge_rank)
        places = _tree_places(edge_index, schedule.to(x.device))
        u = self.input(x) + self.place(_thermometer_code(places).to(x))
        context = self._context(
            u, edge_index, batch, edge_rank=edge_rank, schedule=schedule, **kwargs
        )
        return self.hidden(torch.cat([u, context], dim=1)).relu()

    def _context(
        self, u: Tensor, edge_index: Tensor, batch: Tensor, **kwargs: CellArgument | Schedule
    ) -> Tensor:
        return self.context(u, edge_index, **kwargs)


class SequenceKernel(StructureKernel):
    """A baseline for :class:`StructureKernel`, with the same arguments and parameters.

    Its LSTMs run along the sentence, forwards and then backwards, instead of along the tree. It
    knows the tree only by each token's step, distance and depth.
    """

    def _context(
        self, u: Tensor, edge_index: Tensor, batch: Tensor, **_: CellArgument | Schedule
    ) -> Tensor:
        order = batch.argsort(stable=True)
        neighbours = torch.stack([order[:-1], order[1:]])
        return self.context(u, neighbours[:, batch[order].diff() == 0])


def _places(group: Tensor) -> Tensor:
    """How many earlier entries have the same value."""
    ordered, order = group.sort(stable=True)
    place = torch.arange(len(group), device=group.device) - torch.searchsorted(ordered, ordered)
    return torch.empty_like(place).index_copy_(0, order, place)


def _tree_places(edge_index: Tensor, schedule: Schedule) -> Tensor:
    """``[N, 3]``: step, distance and depth."""
    child, parent = edge_index.long()
    node = torch.arange(schedule.num_nodes).to(edge_index.device)
    if len(child.unique()) < len(child):
        raise ValueError("This kernel takes a tree or forest, but a token has several heads.")
    head = node.index_copy(0, child, parent)
    side = (node - head).sign()
    siblings = 3 * head + side
    outwards = torch.where(side > 0, _places(siblings), _places(siblings.flip(0)).flip(0))
    return torch.stack([side * (outwards + 1), node - head, schedule.reverse.level], dim=1)


def _thermometer_code(places: Tensor) -> Tensor:
    """Encode each value by whether it is at least 1, 2, ..., and whether at most -1, -2, ...

    The weights of these features start at zero. So a value beyond those seen in training acts like
    the nearest one that was seen.
    """
    marks = torch.arange(1, _REACH + 1, device=places.device)
    return (torch.cat([places, -places], dim=1).unsqueeze(2) >= marks).flatten(1)
