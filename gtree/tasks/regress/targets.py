"""Reads an example's scores, and checks that all examples have scores of one shape."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.encoders.magnitudes import Numbers
from gtree.graph import NO_LABEL
from gtree.graph.plain import completed, where


def has_node_scores(data: Data) -> bool:
    """Whether an example's scores belong to its nodes."""
    return "node_y" in data and "y" not in data


def graph_score(data: Data, shape: tuple[int, ...] | None = None, key: str = "y") -> Tensor:
    """Return ``y`` as one number or as a vector. ``shape`` is that of the other examples' ``y``."""
    y = _numbers(data, key).squeeze()
    if not y.numel() or y.dim() > 1 or not y.isfinite().all():
        raise ValueError(
            f"{where(data)}an example needs a score in '{key}': one finite number, or a vector of "
            "them. Scores of nodes go in 'node_y'."
        )
    _check_shape(data, key, y.shape, shape)
    return y


def node_scores(
    data: Data, shape: tuple[int, ...] | None = None, key: str = "node_y"
) -> tuple[Tensor, Tensor]:
    """Return ``node_y`` with a number or a vector for each node, and which nodes have one."""
    y, size = _numbers(data, key), completed(data).num_nodes
    if key not in data or y.dim() not in (1, 2) or len(y) != size:
        raise ValueError(f"{where(data)}'{key}' needs a number or a vector for each node.")
    rows = y if y.dim() == 2 else y.unsqueeze(1)
    is_scored = ~(rows.isnan() | (rows == NO_LABEL)).all(1)
    if not rows[is_scored].isfinite().all():
        raise ValueError(f"{where(data)}'{key}' holds a number that is not finite.")
    y = rows.where(is_scored.unsqueeze(1), 0).squeeze(1)
    _check_shape(data, key, y.shape[1:], shape)
    return y, is_scored


def all_scores(examples: Iterable[Data], *, by_node: bool) -> Numbers:
    """Return the scores of all examples, or of all their nodes that have one."""
    parts, shape = [], None
    for data in examples:
        if by_node:
            y, is_scored = node_scores(data, shape)
        parts.append(y[is_scored] if by_node else graph_score(data, shape).unsqueeze(0))
        shape = tuple(parts[-1].shape[1:])
    if not len(scores := torch.cat(parts)):
        raise ValueError("No node of the training data has a score.")
    return scores.numpy()


def _numbers(data: Data, key: str) -> Tensor:
    try:
        return torch.as_tensor(data.get(key, ()), dtype=torch.float64, device="cpu").detach()
    except (TypeError, ValueError, RuntimeError):
        raise ValueError(f"{where(data)}'{key}' must hold numbers.") from None


def _check_shape(data: Data, key: str, found: torch.Size, shape: tuple[int, ...] | None) -> None:
    if shape is not None and found != shape:
        hint = " Scores of nodes go in 'node_y'." if key == "y" else ""
        raise ValueError(
            f"{where(data)}a score in '{key}' has length {found.numel()}, and in other examples "
            f"{torch.Size(shape).numel()}.{hint}"
        )
