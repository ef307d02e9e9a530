"""Up the tree, then down."""

import inspect
from typing import Any

import torch
from torch import Tensor

from gtree.graph import Schedule
from gtree.nn.child_sum_tree_lstm import ChildSumTreeLSTM
from gtree.nn.tree_conv import TreeConv


class Bidirectional(torch.nn.Module):
    """Lets every node see its whole tree.

    ::

        h_up   = up(x)
        h_down = down(h_up)
        h      = [h_up; h_down]

    The second layer reads the first one's output. On x alone it would show a node its ancestors,
    but not their other children.

    Args:
        up: A layer that runs from the leaves up.
        down: A layer with ``flow="target_to_source"``. By default, a Child-Sum Tree-LSTM of
            the size of ``up``, with its ``backend``.

    Shapes:
        As ``up``, but ``h [N, up.out_channels + down.out_channels]``.
    """

    def __init__(self, up: TreeConv, down: TreeConv | None = None) -> None:
        super().__init__()
        if down is None:
            d = up.out_channels
            down = ChildSumTreeLSTM(d, d, backend=up.backend, flow="target_to_source")
        if (up.flow, down.flow) != ("source_to_target", "target_to_source"):
            raise ValueError("Give only the second layer flow='target_to_source'.")
        if down.in_channels not in (-1, up.out_channels):
            raise ValueError(f"{down} reads the output of {up}, so their sizes must meet.")
        self.up, self.down = up, down
        self.in_channels = up.in_channels
        self.out_channels = up.out_channels + down.out_channels

    def reset_parameters(self) -> None:
        self.up.reset_parameters()
        self.down.reset_parameters()

    @torch.compiler.disable
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        ids: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
        **kwargs: Any,
    ) -> Tensor:
        """Each keyword argument, such as ``edge_type``, goes to the layers that use it.

        ``ids`` is the fourth argument of ``up``, such as ``tag_id``, if given by position.
        """
        if kwargs.get("return_state"):
            raise ValueError("Bidirectional gives only h. For other states, call .up and .down.")
        if ids is not None:
            kwargs[list(inspect.signature(self.up.forward).parameters)[3]] = ids
        schedule = schedule or Schedule(edge_index, len(x), edge_rank)
        # What neither layer uses goes to the first, which refuses it.
        up = {k: v for k, v in kwargs.items() if self.up.takes(k) or not self.down.takes(k)}
        down = {k: v for k, v in kwargs.items() if self.down.takes(k)}
        h_up = self.up(x, edge_index, edge_rank, schedule=schedule, **up)
        h_down = self.down(h_up, edge_index, edge_rank, schedule=schedule, **down)
        return torch.cat([h_up, h_down], dim=1)
