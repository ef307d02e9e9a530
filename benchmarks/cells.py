"""Cells as users write them, one of each kind that gtree fuses. The tests run them too."""

# mypy: disable-error-code="override"

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.utils import softmax

from gtree.graph import Schedule
from gtree.nn import TreeConv

RELATIONS = 50


class ChildSum(TreeConv):
    """The Child-Sum Tree-LSTM, as in the paper."""

    state_names = ("h", "c")

    def __init__(self, inputs: int, d: int, **options: Any) -> None:
        super().__init__(inputs, d, **options)
        self.W_iou, self.U_iou = nn.Linear(inputs, 3 * d), nn.Linear(d, 3 * d, bias=False)
        self.W_f, self.U_f = nn.Linear(inputs, d), nn.Linear(d, d, bias=False)

    def message(self, h_j: Tensor, c_j: Tensor, x_i: Tensor) -> Tensor:
        return torch.cat([h_j, torch.sigmoid(self.W_f(x_i) + self.U_f(h_j)) * c_j], dim=1)

    def update(self, inputs: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        hs, kept = inputs.chunk(2, dim=1)
        i, o, u = (self.W_iou(x) + self.U_iou(hs)).chunk(3, dim=1)
        c = i.sigmoid() * u.tanh() + kept
        return o.sigmoid() * c.tanh(), c


class PreparedChildSum(ChildSum):
    """The same, with x projected for all nodes at once."""

    def prepare(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        return {"x_iou": self.W_iou(x), "x_f": self.W_f(x)}

    def message(self, h_j: Tensor, c_j: Tensor, x_f_i: Tensor) -> Tensor:
        return torch.cat([h_j, torch.sigmoid(x_f_i + self.U_f(h_j)) * c_j], dim=1)

    def update(self, inputs: Tensor, x_iou: Tensor) -> tuple[Tensor, Tensor]:
        hs, kept = inputs.chunk(2, dim=1)
        i, o, u = (x_iou + self.U_iou(hs)).chunk(3, dim=1)
        c = i.sigmoid() * u.tanh() + kept
        return o.sigmoid() * c.tanh(), c


class LSTMCell(TreeConv):
    state_names = ("h", "c")

    def __init__(self, inputs: int, d: int, **options: Any) -> None:
        super().__init__(inputs, d, **options)
        self.cell = nn.LSTMCell(inputs, d)

    def message(self, h_j: Tensor, c_j: Tensor) -> Tensor:
        return torch.cat([h_j, c_j], dim=1)

    def update(self, inputs: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.cell(x, inputs.split(self.out_channels, dim=1))


class GRUCell(TreeConv):
    def __init__(self, inputs: int, d: int, **options: Any) -> None:
        super().__init__(inputs, d, **options)
        self.cell = nn.GRUCell(inputs, d)

    def update(self, inputs: Tensor, x: Tensor) -> Tensor:
        return self.cell(x, inputs)


class Attention(GRUCell):
    def __init__(self, inputs: int, d: int, heads: int = 1, **options: Any) -> None:
        super().__init__(inputs, d, **options)
        self.heads, self.query, self.key = heads, nn.Linear(inputs, d), nn.Linear(d, d)

    def message(self, h_j: Tensor, x_i: Tensor, index: Tensor, size_i: int) -> Tensor:
        shape = len(h_j), self.heads, self.out_channels // self.heads
        q, k = self.query(x_i).view(shape), self.key(h_j).view(shape)
        weights = softmax((q * k).sum(2) / shape[2] ** 0.5, index, num_nodes=size_i)
        return (weights.unsqueeze(2) * h_j.view(shape)).flatten(1)


class NormalisedMLP(TreeConv):
    def __init__(self, inputs: int, d: int, **options: Any) -> None:
        super().__init__(inputs, d, aggr="mean", **options)
        layers = nn.Linear(inputs + d, d), nn.GELU(), nn.Dropout(0.1), nn.Linear(d, d)
        self.mlp, self.norm = nn.Sequential(*layers), nn.LayerNorm(d)

    def update(self, inputs: Tensor, x: Tensor) -> Tensor:
        return self.norm(inputs + self.mlp(torch.cat([x, inputs], dim=1)))


class WeightedEdges(GRUCell):
    def message(self, h_j: Tensor, edge_weight: Tensor) -> Tensor:
        return edge_weight.unsqueeze(1) * h_j


class Tables(GRUCell):
    def __init__(self, inputs: int, d: int, **options: Any) -> None:
        super().__init__(inputs, d, **options)
        self.gate, self.place = nn.Embedding(RELATIONS, d), nn.Parameter(torch.randn(8, d) / 10)

    def message(self, h_j: Tensor, edge_type: Tensor, edge_rank: Tensor) -> Tensor:
        return self.gate(edge_type).sigmoid() * h_j + self.place[edge_rank.clamp(max=7)]


class Ordered(TreeConv):
    def __init__(self, inputs: int, d: int, **options: Any) -> None:
        super().__init__(inputs, d, arity=2, **options)
        self.leaf, self.W = nn.Linear(inputs, d), nn.Parameter(torch.randn(2 * d, 2 * d) / d)

    def update(self, inputs: Tensor, x: Tensor, level: int) -> Tensor:
        if level == 0:
            return self.leaf(x).tanh()
        left, right = inputs.unbind(1)
        gate, new = (torch.cat([left, right], dim=1) @ self.W).chunk(2, dim=1)
        return torch.lerp(left, right, gate.sigmoid()) + new.tanh()
