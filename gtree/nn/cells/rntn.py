"""The recursive neural tensor network."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from gtree.nn.cells.ordered import RecursiveBase
from gtree.nn.fusion import built_in


@built_in
class RNTN(RecursiveBase):
    """The Recursive Neural Tensor Network of Socher et al. (2013).

    For a node with children a and b, each of size d::

        z   = [a; b]
        h_i = tanh(z^T V_i z + (W z + bias)_i)        V_i is 2d x 2d

    Shapes, leaves and missing children are as in :class:`TRNN`. V is multiplied with all the nodes
    of a level at once, so a node needs memory for 2 d^2 numbers, not for 4 d^3.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: d, the size of h.
        arity: The most children that a node may have.
        scale: A constant factor on V. Adam and Adagrad move each of V's many entries as far as an
            entry of W, which soon saturates the tanh in deep trees. To avoid that, pass about
            ``2 / out_channels``, or give V a lower learning rate.
        **options: ``backend`` and ``flow``; see :class:`TreeConv`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        arity: int = 2,
        *,
        scale: float = 1.0,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, arity, **options)
        self.scale = scale
        width = arity * out_channels
        self.V = torch.nn.Parameter(torch.empty(out_channels, width, width))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        bound = 1 / (2 * self.V.size(1))
        torch.nn.init.uniform_(self.V, -bound, bound)

    def update(self, inputs: Tensor, x: Tensor, level: int) -> Tensor:
        if not level:
            return self.leaf(x)
        z = inputs.flatten(1)
        Vz = linear(z, self.V.flatten(0, 1)).view(len(z), *self.W.shape)
        return torch.tanh(self.scale * (Vz * z.unsqueeze(1)).sum(2) + linear(z, self.W, self.b))
