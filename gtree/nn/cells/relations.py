"""Parameters that are chosen by the type of an edge."""

import torch
from torch import Tensor
from torch.nn import Parameter

from gtree.graph import Schedule
from gtree.nn.tree_conv import CellArgument, TreeConv


class TypedEdges(TreeConv):
    """Takes ``edge_type`` as the fourth argument, since PyG's ``Sequential`` passes no keywords."""

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        edge_type: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
        return_state: bool = False,
        **kwargs: CellArgument,
    ) -> Tensor | tuple[Tensor, ...]:
        """Return each node's h. See :meth:`TreeConv.forward` for the other arguments."""
        return super().forward(
            x,
            edge_index,
            edge_rank,
            edge_type=edge_type,
            schedule=schedule,
            return_state=return_state,
            **kwargs,
        )


def relation_table(num_relations: int | None, channels: int) -> Parameter | None:
    """A row of zeros for each relation, so that a typed layer starts as an untyped one."""
    if num_relations is None:
        return None
    if num_relations < 1:
        raise ValueError(f"num_relations must be at least 1, got {num_relations}.")
    return Parameter(torch.zeros(num_relations, channels))


def look_up(table: Tensor, edge_type: Tensor | None) -> Tensor:
    """Return the table's row for each edge's type.

    On a GPU, torch reports a type that is out of range: a check here would wait for the GPU.
    """
    if edge_type is None or edge_type.dim() != 1 or edge_type.is_floating_point():
        raise ValueError(
            "A layer with num_relations needs an integer for each edge: call it as "
            "layer(x, edge_index, edge_type=...). gtree.transforms.Vocabulary adds edge_type."
        )
    try:
        return table.index_select(0, edge_type)
    except IndexError:
        raise ValueError(
            f"edge_type must be from 0 to {len(table) - 1}, "
            f"but runs from {edge_type.min()} to {edge_type.max()}."
        ) from None
