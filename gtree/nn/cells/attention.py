"""Attention among the children of a node."""

from torch import Tensor
from torch_geometric.utils import scatter, softmax


def among_siblings(scores: Tensor, index: Tensor, size: int, edge_mask: Tensor | None) -> Tensor:
    """A softmax of edge scores over each parent's children.

    An explainer's ``edge_mask`` scales the weights, which are then normalised again. So a child
    that is masked out takes no weight from its siblings.
    """
    weights = softmax(scores, index, num_nodes=size)
    if edge_mask is None:
        return weights
    weights = weights * edge_mask.view(-1, *[1] * (scores.dim() - 1))
    return weights / scatter(weights, index, dim_size=size)[index].clamp(min=1e-12)
