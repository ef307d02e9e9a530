"""The Child-Sum Tree-LSTM."""

from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import linear

from gtree.graph import Schedule
from gtree.kernels import child_sum_sweep
from gtree.nn.tree_lstm import TreeLSTMBase


class ChildSumTreeLSTM(TreeLSTMBase):
    """The Child-Sum Tree-LSTM of Tai, Socher and Manning (2015), for any number of children.

    For a node with input x and children k::

        hs   = sum_k h_k
        i, o = sigmoid(W x + U hs + b)        each with its own W, U and b
        u    = tanh(W_u x + U_u hs + b_u)
        f_k  = sigmoid(W_f x + U_f h_k + b_f)
        c    = i * u + sum_k f_k * c_k
        h    = o * tanh(c)

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h and c.
        dropout: Dropout on the candidate u while training. Memory in c is never dropped.
        leaves_only: Read x at leaves only, as for constituency trees. There is then no W_f.
        backend, flow: See :class:`TreeConv`.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]`` -> ``h [N, out_channels]``.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        dropout: float = 0.0,
        leaves_only: bool = False,
        backend: str = "auto",
        flow: str = "source_to_target",
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            1,
            dropout=dropout,
            leaves_only=leaves_only,
            backend=backend,
            flow=flow,
        )

    @classmethod
    def from_lstm(cls, cell: torch.nn.LSTMCell, **options: Any) -> Self:
        """Copy the weights of an LSTM cell. On a chain, the layer then equals that LSTM."""
        if not isinstance(cell, torch.nn.LSTMCell):
            raise ValueError(f"from_lstm takes a torch.nn.LSTMCell, got {type(cell).__name__}.")
        layer = cls(cell.input_size, cell.hidden_size, **options).to(cell.weight_ih)
        bias = cell.bias_ih + cell.bias_hh if cell.bias else torch.zeros(4 * cell.hidden_size)
        weights: dict[str, Tensor] = {}
        for name, stacked in (("W", cell.weight_ih), ("U", cell.weight_hh), ("b", bias)):
            i, f, u, o = stacked.chunk(4)
            weights |= {f"{name}_iou": torch.cat([i, o, u]), f"{name}_f": f}
        layer.load_state_dict(weights)
        return layer

    def message(self, h_j: Tensor, c_j: Tensor, x_f_i: Tensor) -> Tensor:
        f = torch.sigmoid(x_f_i + linear(h_j, self.U_f))
        return torch.cat([h_j, f * c_j], dim=1)

    def update(self, inputs: Tensor, x_iou: Tensor, keep: Tensor | None) -> tuple[Tensor, Tensor]:
        h_sum, kept_c = inputs.tensor_split(2, dim=1)
        return self._finish(x_iou + linear(h_sum, self.U_iou), kept_c, keep)

    def sweep(
        self, x: Tensor, schedule: Schedule, *, edge_rank: Tensor | None, keep: Tensor | None
    ) -> tuple[Tensor, ...]:
        replay = self._replay(schedule, keep=keep)
        return child_sum_sweep(schedule, x, self._weights(), keep=keep, replay=replay)
