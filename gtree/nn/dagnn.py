"""Reads a DAG along its edges and against them."""

import torch
from torch import Tensor

from gtree.graph import Schedule, root_mask
from gtree.nn.cells.dag_conv import DAGConv
from gtree.nn.readouts.pools import masked_pool


class DAGNN(torch.nn.Module):
    """The bidirectional DAG network of Thost and Chen (2021), with its graph readout.

    ::

        up      = the outputs of stacked DAGConv layers that run along the edges, from x
        down    = the outputs of stacked DAGConv layers that run against the edges, from x
        h       = [up; down]
        readout = [max of up over the roots; max of down over the leaves]

    Children are combined by a weighted mean, so states stay bounded however dense the DAG is.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        hidden_channels: Size of each layer's output.
        num_layers: How many layers are stacked in each direction.
        num_relations: The number of edge types; a call then needs ``edge_type``.

    Attributes:
        out_channels: Size of h and of the readout: ``2 * num_layers * hidden_channels``.

    Example::

        model = gtree.nn.DAGNN(8, 16)
        x = torch.randn(4, 8)
        edge_index = torch.tensor([[0, 0, 1, 2], [1, 2, 3, 3]])  # Node 0 has two parents.
        h = model(x, edge_index)
        print(model.readout(h, edge_index).shape)  # torch.Size([1, 32])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        *,
        num_layers: int = 1,
        num_relations: int | None = None,
    ) -> None:
        super().__init__()
        if num_layers < 1:
            raise ValueError(f"num_layers must be at least 1, got {num_layers}.")
        self.in_channels, self.out_channels = in_channels, 2 * num_layers * hidden_channels
        sizes = [in_channels, *[hidden_channels] * (num_layers - 1)]
        self.up, self.down = (
            torch.nn.ModuleList(
                DAGConv(size, hidden_channels, num_relations=num_relations, flow=flow)
                for size in sizes
            )
            for flow in ("source_to_target", "target_to_source")
        )

    def reset_parameters(self) -> None:
        for layer in self.modules():
            if isinstance(layer, DAGConv):
                layer.reset_parameters()

    @torch.compiler.disable
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        edge_type: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
    ) -> Tensor:
        """Return ``h [N, out_channels]``. ``edge_rank`` is ignored: siblings have no order here."""
        schedule = schedule or Schedule(edge_index, len(x))
        states = []
        for layers in (self.up, self.down):
            h = x
            for layer in layers:
                h = layer(h, edge_index, edge_type=edge_type, schedule=schedule)
                states.append(h)
        return torch.cat(states, dim=1)

    def readout(
        self, h: Tensor, edge_index: Tensor, batch: Tensor | None = None, size: int | None = None
    ) -> Tensor:
        """Pool h into ``[graphs, out_channels]``. The arguments are as for :func:`root_pool`."""
        ends = root_mask(edge_index, len(h)), root_mask(edge_index.flip(0), len(h))
        halves = zip(h.chunk(2, dim=1), ends, strict=True)
        return torch.cat([masked_pool(half, end, batch, size, "max") for half, end in halves], 1)
