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
    """Return the state of each graph's root, as ``[graphs, d]``. A forest's roots are averaged.

    Args:
        h: ``[N, d]``, the state of each node.
        edge_index: ``[2, E]``, child -> parent. The roots are the nodes without a parent.
        batch: ``[N]``, the graph of each node; ``None`` for a single graph.
        size: The number of graphs. Pass ``batch.num_graphs`` if the last ones may be empty;
            a graph without nodes gets a row of zeros.
        reduce: How the roots of a forest are combined: ``"mean"``, ``"sum"``, ``"max"`` or
            ``"min"``.

    Example::

        h = torch.tensor([[1.0], [2.0], [3.0], [4.0]])
        edge_index = torch.tensor([[0, 3], [1, 2]])  # The roots are nodes 1 and 2.
        batch = torch.tensor([0, 0, 1, 1])
        print(gtree.nn.root_pool(h, edge_index, batch).tolist())  # [[2.0], [3.0]]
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
    """Pool the states within each marked span, and concatenate the spans: ``[graphs, spans * d]``.

    Args:
        h: ``[N, d]``, the state of each node.
        span_mask: ``[N, spans]``, true at the nodes of each span; see :func:`gtree.from_marked`.
        batch: ``[N]``, the graph of each node; ``None`` for a single graph.
        size: The number of graphs. Pass ``batch.num_graphs`` if the last ones may be empty.
        reduce: How the nodes of a span are combined: ``"max"``, ``"mean"``, ``"sum"`` or ``"min"``.

    Example::

        h = torch.tensor([[1.0], [2.0], [3.0]])
        span_mask = torch.tensor([[True, False], [True, False], [False, True]])
        print(gtree.nn.span_pool(h, span_mask).tolist())  # [[2.0, 3.0]]
    """
    if span_mask.dim() != 2 or len(span_mask) != len(h):
        raise ValueError(f"span_mask must be [{len(h)}, spans], got {list(span_mask.shape)}.")
    return torch.cat([masked_pool(h, span, batch, size, reduce) for span in span_mask.bool().T], 1)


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
