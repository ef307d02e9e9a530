"""Up the tree, then down."""

import inspect
from typing import Any

import torch
from torch import Tensor

from gtree.graph import Schedule
from gtree.nn.cells.child_sum_tree_lstm import ChildSumTreeLSTM
from gtree.nn.tree_conv import CellArgument, TreeConv


class Bidirectional(torch.nn.Module):
    """Runs one tree layer from the leaves up and another down, so each node sees its whole tree.

    ::

        h_up   = up(x)
        h_down = down(h_up)
        h      = [h_up; h_down]

    ``down`` reads the output of ``up``. If it read x, a node would see its ancestors, but not
    their other children.

    Args:
        up: A layer that runs from the leaves up.
        down: A layer with ``flow="target_to_source"``. By default, a Child-Sum Tree-LSTM with the
            ``out_channels`` and ``backend`` of ``up``.

    Shapes:
        The inputs of ``up`` -> ``h [N, up.out_channels + down.out_channels]``.

    Example::

        layer = gtree.nn.Bidirectional(gtree.nn.ChildSumTreeLSTM(8, 16))
        x, edge_index = torch.randn(3, 8), torch.tensor([[0, 1], [2, 2]])
        print(layer(x, edge_index).shape)  # torch.Size([3, 32])
    """

    def __init__(self, up: TreeConv, down: TreeConv | None = None) -> None:
        super().__init__()
        if down is None:
            d = up.out_channels
            down = ChildSumTreeLSTM(d, d, backend=up.backend, flow="target_to_source")
        if (up.flow, down.flow) != ("source_to_target", "target_to_source"):
            raise ValueError(
                "Give only the second layer flow='target_to_source': the first runs up the tree, "
                "and the second down."
            )
        if down.in_channels not in (-1, up.out_channels):
            raise ValueError(
                f"{down} reads the output of {up}, so its in_channels must be {up.out_channels}."
            )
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
        **kwargs: CellArgument,
    ) -> Tensor:
        """Return the outputs of both layers, side by side, for each node.

        Args:
            x: ``[N, in_channels]``, the input of each node.
            edge_index: ``[2, E]``, child -> parent.
            edge_rank: ``[E]``, each child's position among its siblings, if a layer uses it.
            ids: The fourth positional argument of ``up``, if it has one, such as ``tag_id``.
            schedule: The graph's :class:`gtree.Schedule`, if you have made it already.
            **kwargs: Further inputs, such as ``edge_type``. Each goes to the layers that use it.
        """
        if kwargs.get("return_state"):
            raise ValueError("Bidirectional gives only h. For other states, call .up and .down.")
        if ids is not None:
            name = list(inspect.signature(self.up.forward).parameters)[3]
            if name == "schedule":
                raise ValueError(
                    f"{self.up} takes no fourth positional argument. Pass that tensor by keyword."
                )
            kwargs[name] = ids
        schedule = schedule or Schedule(edge_index, len(x), edge_rank)
        return self._sweeps(x, edge_index, edge_rank, schedule=schedule, **kwargs)

    def _sweeps(self, x: Tensor, *graph: Any, schedule: Schedule, **kwargs: Any) -> Tensor:
        # What neither layer uses goes to the first, which refuses it.
        up = {k: v for k, v in kwargs.items() if self.up.takes(k) or not self.down.takes(k)}
        down = {k: v for k, v in kwargs.items() if self.down.takes(k)}
        h_up = self.up(x, *graph, schedule=schedule, **up)
        h_down = self.down(h_up, *graph, schedule=schedule, **down)
        return torch.cat([h_up, h_down], dim=1)
