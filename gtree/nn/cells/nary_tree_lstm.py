"""The N-ary Tree-LSTM."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from gtree.graph import Schedule
from gtree.nn.cells.slots import into_slots
from gtree.nn.cells.tree_lstm import TreeLSTMBase
from gtree.nn.fusion import built_in


@built_in
class NaryTreeLSTM(TreeLSTMBase):
    """The N-ary Tree-LSTM of Tai, Socher and Manning (2015), for ordered children.

    A child's ``edge_rank``, its position among its siblings, chooses its weights. For a node with
    input x and children of ranks l = 0 .. arity - 1::

        i, o = sigmoid(W x + sum_l U_l h_l + b)        each with its own W, U and b
        u    = tanh(W_u x + sum_l U_u[l] h_l + b_u)
        f_k  = sigmoid(W_f x + sum_l U_f[k, l] h_l + b_f)
        c    = i * u + sum_k f_k * c_k
        h    = o * tanh(c)

    A missing child counts as h = c = 0. ``U_f`` has a block for every pair of ranks (k, l).

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h and c.
        arity: The most children that a node may have. :class:`gtree.transforms.Binarize` brings
            any tree down to 2.
        dropout: Dropout on the candidate u while training. Memory in c is never dropped.
        leaves_only: Read x at leaves only, as for constituency trees. There is then no W_f.
        backend: Which implementation runs; see :class:`TreeConv`.
        flow: ``"target_to_source"`` runs from the roots down, instead of from the leaves up.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]``, ``edge_rank [E]``
        -> ``h [N, out_channels]``.

    Example::

        layer = gtree.nn.NaryTreeLSTM(8, 16, arity=2)
        x, edge_index = torch.randn(3, 8), torch.tensor([[0, 1], [2, 2]])
        edge_rank = torch.tensor([0, 1])  # Node 0 is the left child, and node 1 the right.
        print(layer(x, edge_index, edge_rank).shape)  # torch.Size([3, 16])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        arity: int = 2,
        *,
        dropout: float = 0.0,
        leaves_only: bool = False,
        backend: str = "auto",
        flow: str = "source_to_target",
    ) -> None:
        if arity < 1:
            raise ValueError(f"arity must be at least 1, got {arity}.")
        super().__init__(
            in_channels,
            out_channels,
            arity,
            dropout=dropout,
            leaves_only=leaves_only,
            backend=backend,
            flow=flow,
        )
        self.arity = arity

    def _inputs(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        schedule.check_ranks(kwargs["edge_rank"], self.arity)
        return super()._inputs(x, schedule, **kwargs)

    def message(self, h_j: Tensor, c_j: Tensor) -> Tensor:
        return torch.stack([h_j, c_j], dim=1)

    def aggregate(self, inputs: Tensor, index: Tensor, edge_rank: Tensor, dim_size: int) -> Tensor:
        return into_slots(inputs, index, edge_rank, dim_size, self.arity)

    def update(
        self, inputs: Tensor, x_iou: Tensor, x_f: Tensor, keep: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        h_k, c_k = inputs[:, :, 0].flatten(1), inputs[:, :, 1]
        f = torch.sigmoid(x_f.unsqueeze(1) + linear(h_k, self.U_f).view_as(c_k))
        return self._finish(x_iou + linear(h_k, self.U_iou), (f * c_k).sum(1), keep)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, arity={self.arity})"
