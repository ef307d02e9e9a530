"""The readouts of fixed grids to which Shanahan et al. (2020) compare PrediNet."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import Linear

from gtree.nn.relational.sets import SetReadout


class MLPReadout(SetReadout):
    """A baseline for :class:`PrediNet`: ReLU layers over the concatenated nodes of a graph.

    It is MLP1 of Shanahan et al. (2020), or with ``hidden=[1024]`` their MLP2.

    Args:
        in_channels: The size of ``x``.
        out_channels: The size of the result.
        num_nodes: The number of nodes, which must be the same in every graph, as in a grid.
        hidden: The sizes of the hidden layers.
        coordinates: The size of ``pos``.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int = 640,
        *,
        num_nodes: int,
        hidden: Sequence[int] = (),
        coordinates: int = 2,
    ) -> None:
        super().__init__(in_channels, out_channels, coordinates, num_nodes)
        sizes = pairwise([num_nodes * self.width, *hidden, out_channels])
        self.layers = torch.nn.ModuleList(Linear(*pair) for pair in sizes)

    def _read(self, nodes: Tensor, batch: Tensor, size: int) -> Tensor:
        h = self._grids(nodes, batch, size).flatten(1)
        for layer in self.layers:
            h = layer(h).relu()
        return h


class AttentionReadout(SetReadout):
    """A baseline for :class:`PrediNet`: multi-head self-attention, then a learned sum of nodes.

    ::

        L   = [x, pos]                            a row for each node of one graph
        out = concat over heads h of  w_h^T softmax(L W_Q,h (L W_K,h)^T) L W_V,h

    The scores are not scaled. The result has ``heads * value_size`` columns.

    Args:
        in_channels: The size of ``x``.
        num_nodes: The number of nodes, which must be the same in every graph, as in a grid.
        heads: The number of attention heads.
        key_size: The size of each head's keys and queries.
        value_size: The size of each head's values.
        coordinates: The size of ``pos``.
    """

    def __init__(
        self,
        in_channels: int,
        *,
        num_nodes: int,
        heads: int = 32,
        key_size: int = 16,
        value_size: int = 20,
        coordinates: int = 2,
    ) -> None:
        super().__init__(in_channels, heads * value_size, coordinates, num_nodes)
        self.heads = heads
        self.query = Linear(self.width, heads * key_size, bias=False)
        self.key = Linear(self.width, heads * key_size, bias=False)
        self.value = Linear(self.width, heads * value_size, bias=False)
        self.places = torch.nn.Parameter(torch.empty(heads, 1, num_nodes))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.trunc_normal_(self.places, std=0.1, a=-0.2, b=0.2)

    def _read(self, nodes: Tensor, batch: Tensor, size: int) -> Tensor:
        grids = self._grids(nodes, batch, size)
        queries, keys = (
            project(grids).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for project in (self.query, self.key)
        )
        # The sum over places comes first, so that each head projects one value and not many.
        weights = ((queries @ keys.mT).softmax(3) * self.places.mT).sum(2)
        values = self.value.weight.unflatten(0, (self.heads, -1))
        return torch.einsum("bhc,hvc->bhv", weights @ grids, values).flatten(1)
