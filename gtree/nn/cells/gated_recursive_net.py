"""The gated recursive cell with LayerNorm."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout, gelu
from torch_geometric.nn import Linear

from gtree.nn.fusion import built_in
from gtree.nn.tree_conv import TreeConv


@built_in
class GatedRecursiveNet(TreeConv):
    """The gated cell of Shen et al. (2019), for binary trees.

    For a node with children ``left`` and ``right``::

        [a; b; c; u] = W_2 gelu(W_1 [left; right] + b_1) + b_2
        h            = LayerNorm(sigmoid(a) * left + sigmoid(b) * right + sigmoid(c) * u)

    A missing child is zero. A leaf's h is ``LayerNorm(W x + b)``. Only leaves read x, so
    apply :class:`gtree.transforms.Binarize` to a dependency tree first.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h. The hidden layer is four times as wide.
        dropout: Dropout on the hidden layer while training.
        **options: ``backend`` and ``flow``; see :class:`TreeConv`.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]``, ``edge_rank [E]``
        -> ``h [N, out_channels]``.
    """

    def __init__(
        self, in_channels: int, out_channels: int, *, dropout: float = 0.0, **options: Any
    ) -> None:
        super().__init__(in_channels, out_channels, arity=2, **options)
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, got {dropout}.")
        d, self.dropout = out_channels, dropout
        self.leaf, self.norm = Linear(in_channels, d), torch.nn.LayerNorm(d)
        self.W_1, self.W_2 = Linear(2 * d, 4 * d), Linear(4 * d, 4 * d)

    def update(self, inputs: Tensor, x: Tensor, level: int) -> Tensor:
        if not level:
            return self.norm(self.leaf(x))
        left, right = inputs.unbind(1)
        hidden = dropout(gelu(self.W_1(inputs.flatten(1))), self.dropout, self.training)
        a, b, c, u = self.W_2(hidden).chunk(4, dim=1)
        return self.norm(a.sigmoid() * left + b.sigmoid() * right + c.sigmoid() * u)
