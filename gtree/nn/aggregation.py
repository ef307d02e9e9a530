"""Combines one level's messages by any of PyG's aggregations. A leaf always gets zeros."""

from typing import Any

from torch import Tensor
from torch_geometric.nn import aggr

_ZERO_FOR_NOTHING = {
    *(aggr.SumAggregation, aggr.MeanAggregation, aggr.MaxAggregation, aggr.MinAggregation),
    *(aggr.VarAggregation, aggr.StdAggregation),
    *(aggr.SoftmaxAggregation, aggr.AttentionalAggregation),
}
_UNORDERED = {*_ZERO_FOR_NOTHING, aggr.PowerMeanAggregation, aggr.MulAggregation}
"""These need no sorted messages, so the compiler never meets a sort."""


def by_parent(
    module: Any, inputs: Tensor, index: Tensor, size: int, edge_rank: Tensor | None
) -> Tensor:
    """An aggregation that may depend on their order gets the messages sorted by ``edge_rank``."""
    if type(module) in _ZERO_FOR_NOTHING:
        return module(inputs, index, dim_size=size, dim=0)
    if _is_unordered(module):
        combined = module(inputs, index, dim_size=size, dim=0)
        return combined if inputs.size(0) else combined.new_zeros(combined.shape)
    if not inputs.size(0):
        # Many aggregations fail on nothing, so one row stands in for the shape.
        row = module(inputs.new_zeros(1, *inputs.shape[1:]), index.new_zeros(1), dim=0)
        return row.new_zeros(size, *row.shape[1:])
    order = (index if edge_rank is None else edge_rank).argsort(stable=True)
    order = order[index[order].argsort(stable=True)]
    return module(inputs[order], index[order], dim_size=size, dim=0)


def _is_unordered(module: Any) -> bool:
    if type(module) is aggr.MultiAggregation:
        return all(map(_is_unordered, module.aggrs))
    return type(module) in _UNORDERED
