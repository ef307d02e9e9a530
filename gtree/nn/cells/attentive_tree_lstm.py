"""The Tree-LSTM that weighs its children."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import Linear

from gtree.nn.cells.attention import among_siblings
from gtree.nn.cells.projecting import Projecting
from gtree.nn.fusion import built_in


@built_in
class AttentiveTreeLSTM(Projecting):
    """The Child-Sum Tree-LSTM, with attention over the children in place of their plain sum.

    For a node with input x and children k, each attention head computes on its own slice of h::

        a_k = softmax_k(w . tanh(W_q x + W_k h_k + b_q))
        hs  = sum_k a_k h_k

    The gates, c and h follow from hs as in :class:`ChildSumTreeLSTM`, with a forget gate for each
    child. The score is additive, so it tells children apart even where the parent's x is zero.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h and c.
        heads: The number of attention heads. It must divide ``out_channels``.
        **options: ``backend`` and ``flow``; see :class:`TreeConv`.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]`` -> ``h [N, out_channels]``.
    """

    state_names = ("h", "c")

    def __init__(
        self, in_channels: int, out_channels: int, *, heads: int = 1, **options: Any
    ) -> None:
        super().__init__(in_channels, out_channels, **options)
        if heads < 1 or out_channels % heads:
            raise ValueError(f"heads must divide out_channels, {out_channels}; got {heads}.")
        d = out_channels
        self.W_iou, self.U_iou = Linear(in_channels, 3 * d), Linear(d, 3 * d, bias=False)
        # The rows of these two are those of the forget gate, and then those of the score.
        self.W_fq, self.U_fk = Linear(in_channels, 2 * d), Linear(d, 2 * d, bias=False)
        self.w = torch.nn.Parameter(torch.empty(heads, d // heads))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.uniform_(self.w, -(self.w.size(1) ** -0.5), self.w.size(1) ** -0.5)

    def _project(self, inputs: dict[str, Any], level: Any) -> dict[str, Any]:
        return inputs | {"x_iou": self.W_iou(inputs["x"]), "x_fq": self.W_fq(inputs["x"])}

    def message(
        self,
        h_j: Tensor,
        c_j: Tensor,
        x_fq_i: Tensor,
        index: Tensor,
        size_i: int,
        edge_mask: Tensor | None = None,
    ) -> Tensor:
        f, key = (x_fq_i + self.U_fk(h_j)).chunk(2, dim=1)
        scores = (key.tanh().unflatten(1, self.w.shape) * self.w).sum(2, keepdim=True)
        weighed = among_siblings(scores, index, size_i, edge_mask) * h_j.unflatten(1, self.w.shape)
        return torch.cat([weighed.flatten(1), f.sigmoid() * c_j], dim=1)

    def update(self, inputs: Tensor, x_iou: Tensor) -> tuple[Tensor, Tensor]:
        hs, kept_c = inputs.chunk(2, dim=1)
        i, o, u = (x_iou + self.U_iou(hs)).chunk(3, dim=1)
        c = i.sigmoid() * u.tanh() + kept_c
        return o.sigmoid() * c.tanh(), c
