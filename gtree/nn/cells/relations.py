"""Parameters that are chosen by the type of an edge."""

import torch
from torch import Tensor
from torch.nn import Parameter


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
