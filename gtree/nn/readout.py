"""From node states to one row for each graph."""

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from gtree.graph import root_mask


def root_pool(
    h: Tensor,
    edge_index: Tensor,
    batch: Tensor | None = None,
    size: int | None = None,
    *,
    reduce: str = "mean",
) -> Tensor:
    """Return the state of each graph's root; for a forest, the mean over its roots.

    Args:
        h: ``[N, d]``.
        edge_index: Child -> parent. Roots are found from it, so they are never stale.
        batch: ``[N]``, the graph of each node; ``None`` for a single graph.
        size: The number of graphs. Pass ``batch.num_graphs`` if the last ones may be empty;
            a graph without nodes gets a row of zeros.
        reduce: ``"mean"``, ``"sum"``, ``"max"`` or ``"min"``, over the roots of a forest.
    """
    return masked_pool(h, root_mask(edge_index, len(h)), batch, size, reduce)


def span_pool(
    h: Tensor,
    span_mask: Tensor,
    batch: Tensor | None = None,
    size: int | None = None,
    *,
    reduce: str = "max",
) -> Tensor:
    """Return ``[graphs, spans * d]``: the pooled states of each marked span, side by side.

    Args:
        h: ``[N, d]``.
        span_mask: ``[N, spans]``, as from :func:`gtree.from_marked`.
        batch, size, reduce: As for :func:`root_pool`.
    """
    if span_mask.dim() != 2 or len(span_mask) != len(h):
        raise ValueError(f"span_mask must be [{len(h)}, spans], got {list(span_mask.shape)}.")
    return torch.cat([masked_pool(h, own, batch, size, reduce) for own in span_mask.bool().T], 1)


def masked_pool(
    h: Tensor, mask: Tensor, batch: Tensor | None, size: int | None, reduce: str
) -> Tensor:
    """Pool the nodes of each graph at which the mask is true."""
    if batch is None:
        batch, size = mask.new_zeros(len(h), dtype=torch.long), 1
    elif size is None:
        size = int(batch.max()) + 1 if len(batch) else 0
    # Other nodes go to a spare row: selecting some instead would wait for the GPU.
    rows = torch.where(mask, batch, size)
    return scatter(h, rows, dim=0, dim_size=size + 1, reduce=reduce)[:size]
