"""The GRU on trees."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import Linear

from gtree.nn.cells.projecting import Projecting
from gtree.nn.fusion import built_in


@built_in
class TreeGRU(Projecting):
    """A GRU with a reset gate for each child, for any number of children.

    For a node with input x and children k::

        hs  = mean_k h_k
        r_k = sigmoid(W_r x + U_r h_k + b_r)
        z   = sigmoid(W_z x + U_z hs + b_z)
        n   = tanh(W_n x + U_n mean_k (r_k * h_k) + b_n)
        h   = z * hs + (1 - z) * n

    On a chain this is the GRU of Cho et al. (2014). The mean keeps h between -1 and 1.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h.
        aggr: How the children are combined: ``"mean"``, as above, ``"sum"`` or ``"max"``.
        **options: ``backend`` and ``flow``; see :class:`TreeConv`.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]`` -> ``h [N, out_channels]``.
    """

    def __init__(
        self, in_channels: int, out_channels: int, *, aggr: str = "mean", **options: Any
    ) -> None:
        if aggr not in ("mean", "sum", "max"):
            raise ValueError(f"aggr must be 'mean', 'sum' or 'max', got {aggr!r}.")
        super().__init__(in_channels, out_channels, aggr=aggr, **options)
        d = out_channels
        self.W_r, self.W_zn = Linear(in_channels, d), Linear(in_channels, 2 * d)
        self.U_r, self.U_z, self.U_n = (Linear(d, d, bias=False) for _ in range(3))

    def _project(self, inputs: dict[str, Any], level: Any) -> dict[str, Any]:
        return inputs | {"x_r": self.W_r(inputs["x"]), "x_zn": self.W_zn(inputs["x"])}

    def message(self, h_j: Tensor, x_r_i: Tensor) -> Tensor:
        return torch.cat([h_j, torch.sigmoid(x_r_i + self.U_r(h_j)) * h_j], dim=1)

    def update(self, inputs: Tensor, x_zn: Tensor) -> Tensor:
        (hs, reset), (x_z, x_n) = inputs.chunk(2, dim=1), x_zn.chunk(2, dim=1)
        z, n = torch.sigmoid(x_z + self.U_z(hs)), torch.tanh(x_n + self.U_n(reset))
        return n + z * (hs - n)
