"""The Child-Sum Tree-LSTM."""

from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch_geometric.utils import degree

from gtree.graph import Schedule
from gtree.nn.cells.relations import TypedEdges, look_up, relation_table
from gtree.nn.cells.tree_lstm import TreeLSTMBase
from gtree.nn.fusion import built_in


@built_in
class ChildSumTreeLSTM(TypedEdges, TreeLSTMBase):  # type: ignore[misc]
    """The Child-Sum Tree-LSTM of Tai, Socher and Manning (2015), for any number of children.

    For a node with input x and children k::

        hs   = sum_k h_k
        i, o = sigmoid(W x + U hs + b)        each with its own W, U and b
        u    = tanh(W_u x + U_u hs + b_u)
        f_k  = sigmoid(W_f x + U_f h_k + b_f)
        c    = i * u + sum_k f_k * c_k
        h    = o * tanh(c)

    With ``num_relations``, a child whose edge has type r is read as (1 + g_r) * h_k, and b_r is
    added to its forget gate. g_r and b_r start at zero, where edge types make no difference.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h and c.
        aggr: How hs combines the children: ``"sum"``, as in the paper, or ``"mean"``. Their c are
            always summed.
        num_relations: The number of edge types; a call then needs ``edge_type``.
        dropout: Dropout on the candidate u while training. Memory in c is never dropped.
        leaves_only: Read x at leaves only, as for constituency trees. There is then no W_f.
        backend: Which implementation runs; see :class:`TreeConv`.
        flow: ``"target_to_source"`` runs from the roots down, instead of from the leaves up.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]``, and with ``num_relations`` also
        ``edge_type [E]`` -> ``h [N, out_channels]``.

    Example::

        layer = gtree.nn.ChildSumTreeLSTM(8, 16)
        x = torch.randn(3, 8)
        edge_index = torch.tensor([[0, 1], [2, 2]])  # Nodes 0 and 1 are the children of node 2.
        print(layer(x, edge_index).shape)  # torch.Size([3, 16])
        h, c = layer(x, edge_index, return_state=True)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        aggr: str = "sum",
        num_relations: int | None = None,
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
        if aggr not in ("sum", "mean"):
            raise ValueError(f"aggr must be 'sum' or 'mean', got {aggr!r}.")
        self.mean, self.num_relations = aggr == "mean", num_relations
        self._prepared_from = ("edge_type",) if num_relations else ()
        self.g_r = relation_table(num_relations, out_channels)
        self.b_r = relation_table(num_relations, out_channels)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if getattr(self, "g_r", None) is not None:  # The base resets once before they exist.
            torch.nn.init.zeros_(self.get_parameter("g_r"))
            torch.nn.init.zeros_(self.get_parameter("b_r"))

    @classmethod
    def from_lstm(cls, cell: torch.nn.LSTMCell, **options: Any) -> Self:
        """Make a layer with a copy of an LSTM cell's weights. On a chain, it equals that LSTM.

        Args:
            cell: The cell whose sizes and weights are copied.
            **options: Keyword arguments for the layer, such as ``dropout``.
        """
        if not isinstance(cell, torch.nn.LSTMCell):
            raise ValueError(f"from_lstm takes a torch.nn.LSTMCell, got {type(cell).__name__}.")
        layer = cls(cell.input_size, cell.hidden_size, **options).to(cell.weight_ih)
        bias = cell.bias_ih + cell.bias_hh if cell.bias else torch.zeros(4 * cell.hidden_size)
        weights: dict[str, Tensor] = {}
        for name, stacked in (("W", cell.weight_ih), ("U", cell.weight_hh), ("b", bias)):
            i, f, u, o = stacked.chunk(4)
            weights |= {f"{name}_iou": torch.cat([i, o, u]), f"{name}_f": f}
        layer.load_state_dict(layer.state_dict() | weights)
        return layer

    def _inputs(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        if self.mean:
            children = degree(schedule.parent, schedule.num_nodes, torch.long).clamp(min=1)
            share = children.to(x.dtype).reciprocal().unsqueeze(1)
            kwargs["share"] = share.index_select(0, schedule.position)
        return {"x": x, **kwargs}

    def _project(self, inputs: dict[str, Any], level: Any) -> dict[str, Any]:
        inputs = super()._project(inputs, level)
        if self.g_r is not None and self.b_r is not None:
            inputs["edge_gain"] = 1 + look_up(self.g_r, inputs["edge_type"])
            inputs["edge_bias"] = look_up(self.b_r, inputs["edge_type"])
        return inputs

    def message(
        self,
        h_j: Tensor,
        c_j: Tensor,
        x_f_i: Tensor,
        edge_gain: Tensor | None = None,
        edge_bias: Tensor | None = None,
    ) -> Tensor:
        if edge_gain is not None and edge_bias is not None:
            h_j, x_f_i = edge_gain * h_j, x_f_i + edge_bias
        f = torch.sigmoid(x_f_i + linear(h_j, self.U_f))
        return torch.cat([h_j, f * c_j], dim=1)

    def update(
        self, inputs: Tensor, x_iou: Tensor, keep: Tensor | None, share: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        hs, kept_c = inputs.tensor_split(2, dim=1)
        hs = hs if share is None else hs * share
        return self._finish(x_iou + linear(hs, self.U_iou), kept_c, keep)
