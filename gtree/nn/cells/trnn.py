"""The plain tree recursive net."""

from typing import Any

from torch import Tensor
from torch.nn.functional import linear

from gtree.nn.cells.ordered import RecursiveBase
from gtree.nn.fusion import built_in


@built_in
class TRNN(RecursiveBase):
    """The plain recursive net of Socher et al. (2013), with the same weights at every node.

    For a node with children a and b::

        h = tanh(W [a; b] + bias)

    A missing child is zero. A leaf's h is its x, through a linear map if the sizes differ. Only
    leaves read x, so apply :class:`gtree.transforms.Binarize` to a dependency tree first.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h.
        arity: The most children that a node may have.
        **options: ``backend`` and ``flow``; see :class:`TreeConv`.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]``, ``edge_rank [E]``
        -> ``h [N, out_channels]``.

    Example::

        tree = gtree.graph.from_heads([1, -1, 1], ["Dogs", "chase", "cats"])
        tree = gtree.transforms.Binarize()(tree)
        x = torch.randn(tree.num_nodes, 8)
        print(gtree.nn.TRNN(8, 16)(x, tree.edge_index, tree.edge_rank).shape)  # torch.Size([5, 16])
    """

    def __init__(self, in_channels: int, out_channels: int, arity: int = 2, **options: Any) -> None:
        super().__init__(in_channels, out_channels, arity, **options)
        self.reset_parameters()

    def update(self, inputs: Tensor, x: Tensor, level: int) -> Tensor:
        return linear(inputs.flatten(1), self.W, self.b).tanh() if level else self.leaf(x)
