"""Baselines that are called like a tree layer. A model max-pools their node states."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.nn import GAT, GCN
from torch_geometric.utils import scatter

_WIDTHS = (3, 4, 5)
_DEPTH = 5


class CNN(torch.nn.Module):
    """Filters over 3, 4 and 5 words, after Kim (2014), on a graph from ``Chain``."""

    def __init__(self, in_channels: int, filters: int) -> None:
        super().__init__()
        self.out_channels = 3 * filters
        self.filters = torch.nn.ModuleList(
            torch.nn.Linear(width * in_channels, filters) for width in _WIDTHS
        )

    def forward(self, x: Tensor, edge_index: Tensor, *_: Any, **__: Any) -> Tensor:
        (earlier, later), outside = edge_index, edge_index.new_full((len(x) + 1,), len(x))
        after, before = outside.index_copy(0, earlier, later), outside.index_copy(0, later, earlier)
        word = torch.arange(len(x), device=x.device)
        neighbours = torch.stack(
            [before[:-1], word, after[:-1], after[after[:-1]], before[before[:-1]]], 1
        )
        windows = (
            pad(x, (0, 0, 0, 1)).index_select(0, neighbours.flatten()).view(len(x), 5 * x.size(1))
        )
        sizes = zip(self.filters, _WIDTHS, strict=True)
        return torch.cat([f(windows[:, : width * x.size(1)]) for f, width in sizes], dim=1).relu()


class GNN(torch.nn.Module):
    """Two layers of PyG's GCN or GAT, along the tree's edges in both directions."""

    def __init__(self, in_channels: int, hidden: int, *, attention: bool = False) -> None:
        super().__init__()
        self.out_channels = hidden
        self.layers = (GAT if attention else GCN)(in_channels, hidden, num_layers=2)

    def forward(self, x: Tensor, edge_index: Tensor, *_: Any, **__: Any) -> Tensor:
        return self.layers(x, torch.cat([edge_index, edge_index.flip(0)], dim=1)).relu()


class DeepGNN(torch.nn.Module):
    """Five layers of GIN with LayerNorm, along the edges and against them."""

    def __init__(self, in_channels: int, hidden: int) -> None:
        super().__init__()
        self.out_channels, self.input = hidden, torch.nn.Linear(in_channels, hidden)
        self.layers = torch.nn.ModuleList(
            torch.nn.Sequential(
                torch.nn.Linear(3 * hidden, hidden),
                torch.nn.LayerNorm(hidden),
                torch.nn.ReLU(),
                torch.nn.Linear(hidden, hidden),
            )
            for _ in range(_DEPTH)
        )

    def forward(self, x: Tensor, edge_index: Tensor, *_: Any, **__: Any) -> Tensor:
        """The sums over children and over parents are separate inputs, so direction counts."""
        h, (child, parent) = self.input(x), edge_index
        for layer in self.layers:
            below = scatter(h.index_select(0, child), parent, 0, len(h))
            above = scatter(h.index_select(0, parent), child, 0, len(h))
            h = h + layer(torch.cat([h, below, above], dim=1))
        return h
