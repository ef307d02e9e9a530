"""What cells with ordered children share."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import Linear

from gtree.graph import Schedule
from gtree.nn.cells.slots import into_slots
from gtree.nn.tree_conv import TreeConv


class RecursiveBase(TreeConv):
    """The base of recursive nets, in which only leaves read x, and other nodes only their children.

    If ``in_channels`` differs from ``out_channels``, the linear map ``leaf`` projects a leaf's x.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        arity: int,
        *,
        backend: str = "auto",
        flow: str = "source_to_target",
    ) -> None:
        super().__init__(in_channels, out_channels, backend=backend, flow=flow)
        if arity < 1:
            raise ValueError(f"arity must be at least 1, got {arity}.")
        self.arity = arity
        same = in_channels == out_channels
        self.leaf = torch.nn.Identity() if same else Linear(in_channels, out_channels)
        self.W = torch.nn.Parameter(torch.empty(out_channels, arity * out_channels))
        self.b = torch.nn.Parameter(torch.empty(out_channels))

    def reset_parameters(self) -> None:
        """Initialise W so that it nearly averages the children, as Socher et al. (2013) do."""
        super().reset_parameters()
        near_mean_(self.W, self.out_channels**-0.5 / 2)
        torch.nn.init.zeros_(self.b)

    def prepare(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        schedule.check_ranks(kwargs["edge_rank"], self.arity)
        return super().prepare(x, schedule, **kwargs)

    def aggregate(self, inputs: Tensor, index: Tensor, edge_rank: Tensor, dim_size: int) -> Tensor:
        return into_slots(inputs, index, edge_rank, dim_size, self.arity)


@torch.no_grad()
def near_mean_(weight: Tensor, noise: float) -> None:
    """Fill ``[d, N d]`` with N blocks of I / N, plus uniform noise."""
    blocks = weight.size(1) // len(weight)
    weight.uniform_(-noise, noise).add_(
        torch.eye(len(weight)).repeat(1, blocks).to(weight) / blocks
    )
