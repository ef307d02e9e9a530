"""Refuses a normalisation in a cell that would take its statistics from a level of the batch."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch_geometric.nn import norm

BATCH_NORMS = torch.nn.BatchNorm1d, torch.nn.BatchNorm2d, torch.nn.SyncBatchNorm
GRAPH_NORMS = (
    *(norm.GraphNorm, norm.GraphSizeNorm, norm.InstanceNorm),
    *(norm.MeanSubtractionNorm, norm.PairNorm),
)


def is_over_graphs(module: torch.nn.Module) -> bool:
    """Whether this is one of PyG's norms that treat all their rows as one graph."""
    if isinstance(module, norm.LayerNorm | norm.HeteroLayerNorm):
        return module.mode == "graph"
    return isinstance(module, GRAPH_NORMS)


@contextmanager
def refused(layer: torch.nn.Module) -> Iterator[None]:
    """While the levels run. The same modules are free to work before and after, on all nodes."""
    thread = threading.get_ident()

    def check(module: Any, args: Any, kwargs: dict[str, Any]) -> None:
        if threading.get_ident() == thread and (fault := _fault(module, args, kwargs)):
            raise ValueError(
                f"The cell of {type(layer).__name__} calls {fault}. Use torch.nn.LayerNorm, which "
                "normalises each node by itself."
            )

    with ExitStack() as hooks:
        for module in layer.modules():
            if isinstance(module, BATCH_NORMS) or is_over_graphs(module):
                hooks.enter_context(module.register_forward_pre_hook(check, with_kwargs=True))
        yield


def _fault(module: Any, args: Any, kwargs: dict[str, Any]) -> str | None:
    name, mixes = type(module).__name__, "so a tree's result would change with its batch"
    given = [*args, *kwargs.values()]
    rows, others = given[0], given[1:]
    if not isinstance(module, BATCH_NORMS):
        if any(isinstance(other, torch.Tensor) for other in others):  # Such as batch=index.
            return None
        return f"PyG's {name}, which here normalises over all nodes of a level, {mixes}"
    if not module.training and module.running_mean is None:
        return f"a {name} without running statistics, {mixes}"
    if module.training and rows.numel() == rows.size(1):
        return f"a {name} on a level of one node, which has no variance to learn from"
    return None
