"""A small Transformer, as a baseline that is called like a tree layer."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.utils import to_dense_batch

from gtree.graph import Schedule

_HEADS, _LAYERS = 4, 2


class Transformer(torch.nn.Module):
    """Two layers of four heads, with sinusoidal positions, on a graph from ``Chain``."""

    def __init__(self, in_channels: int, hidden: int) -> None:
        super().__init__()
        if hidden % _HEADS:
            hidden += _HEADS - hidden % _HEADS
        self.out_channels, self.input = hidden, torch.nn.Linear(in_channels, hidden)
        self.layers = torch.nn.ModuleList(
            torch.nn.TransformerEncoderLayer(
                hidden, _HEADS, 2 * hidden, dropout=0.0, batch_first=True, norm_first=True
            )
            for _ in range(_LAYERS)
        )
        self.norm = torch.nn.LayerNorm(hidden)

    def forward(
        self, x: Tensor, edge_index: Tensor, _: Any, *, schedule: Schedule | None = None
    ) -> Tensor:
        place = (schedule or Schedule(edge_index, len(x))).level.to(x.device)
        steps = torch.arange(0, self.out_channels, 2, device=x.device) / self.out_channels
        angles = place.unsqueeze(1) * 1000.0**-steps
        h = self.input(x)
        h = h * self.out_channels**0.5 + torch.cat([angles.sin(), angles.cos()], dim=1).to(h)

        # Sequences of like length go together, so that one long formula pads no others.
        sequence = (place == 0).cumsum(0) - 1
        group = sequence.bincount().log2().ceil()[sequence]
        out = torch.zeros_like(h)
        for value in group.unique():
            rows = (group == value).nonzero().flatten()
            dense, is_token = to_dense_batch(h[rows], (place[rows] == 0).cumsum(0) - 1)
            for layer in self.layers:
                dense = layer(dense, src_key_padding_mask=~is_token)
            out = out.index_put((rows,), dense[is_token].to(out))
        return self.norm(out)
