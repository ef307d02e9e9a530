"""The baseline that ignores structure and word order."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import Linear

from gtree.graph import Schedule
from gtree.nn.fusion import built_in
from gtree.nn.tree_conv import TreeConv


@built_in
class BagOfVectors(TreeConv):
    """A baseline without word order: the mean input of each subtree, through one hidden layer.

    ::

        h = tanh(W mean(x of the node and all below it) + b)

    Rows of x that are all zero, as at phrase nodes, do not count.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h.
        **options: ``backend`` and ``flow``; see :class:`TreeConv`.
    """

    state_names = ("h", "total")

    def __init__(self, in_channels: int, out_channels: int, **options: Any) -> None:
        super().__init__(in_channels, out_channels, **options)
        self.W = Linear(in_channels, out_channels, bias=False)
        self.b = torch.nn.Parameter(torch.zeros(out_channels))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.zeros_(self.b)

    def state_shapes(self) -> list[tuple[int, ...]]:
        return [(self.out_channels,), (self.out_channels + 1,)]

    def prepare(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        # The last column counts the inputs.
        return {"of_node": torch.cat([self.W(x), x.any(dim=1, keepdim=True)], dim=1)}

    def message(self, total_j: Tensor) -> Tensor:
        return total_j

    def update(self, inputs: Tensor, of_node: Tensor) -> tuple[Tensor, Tensor]:
        total = of_node + inputs
        return torch.tanh(total[:, :-1] / total[:, -1:].clamp(min=1) + self.b), total
