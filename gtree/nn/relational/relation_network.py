"""The Relation Network (Santoro et al. 2017), in the form of Shanahan et al. (2020)."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import Linear
from torch.utils.checkpoint import checkpoint
from torch_geometric.utils import scatter

from gtree.nn.relational.sets import SetReadout, is_regular
from gtree.support.limits import MAX_PAIRS

_CPU_PART, _GPU_PART = 2**20, 2**26
"""Elements of a layer's output that are computed at a time. On a CPU they stay in its cache."""

_KEPT = 2**27
"""Past so many elements, the pairs' states are computed again for the backward pass."""


class RelationNetwork(SetReadout):
    """The Relation Network of Santoro et al. (2017): a readout over all pairs of a graph's nodes.

    The same small net runs on every ordered pair, including each node paired with itself::

        L   = [x, pos]
        out = mean over (i, j) of relu(W2 relu(W1 [L_i, L_j]))

    There are no biases. Time is proportional to the number of pairs, and a call may have up to 10^8
    of them. Memory stays bounded, since pairs are processed in chunks. A graph without nodes gets
    zeros.

    Args:
        in_channels: The size of ``x``.
        out_channels: The size of the result.
        hidden: The size of the first layer.
        coordinates: The size of ``pos``.
        reduce: How the pairs are combined: ``"mean"``, or ``"sum"`` as in Santoro et al.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int = 640,
        *,
        hidden: int = 256,
        coordinates: int = 2,
        reduce: str = "mean",
    ) -> None:
        if reduce not in ("mean", "sum"):
            raise ValueError(f"reduce must be mean or sum, got {reduce!r}.")
        super().__init__(in_channels, out_channels, coordinates)
        self.reduce = reduce
        self.first = Linear(2 * self.width, hidden, bias=False)
        self.second = Linear(hidden, out_channels, bias=False)

    def _read(self, nodes: Tensor, batch: Tensor, size: int) -> Tensor:
        counts = torch.bincount(batch, minlength=size)
        if (pairs := int(counts.square().sum())) > MAX_PAIRS:
            raise ValueError(
                f"RelationNetwork takes {MAX_PAIRS:,} pairs of nodes in a batch, got {pairs:,}. "
                "Use smaller batches or graphs, or PrediNet, whose cost is linear in the nodes."
            )
        if not pairs:
            return nodes.new_zeros(size, self.out_channels)
        # W1 [L_i, L_j] is a sum of two terms, each of which is computed once for a node.
        left, right = (nodes @ half.T for half in self.first.weight.chunk(2, dim=1))
        widest = max(self.second.weight.shape)
        step = max((_CPU_PART if nodes.is_cpu else _GPU_PART) // widest, 1)
        count, keeps_states = len(nodes) // size, pairs * widest <= _KEPT
        if keeps_states and 0 < count**2 <= step and is_regular(batch, size, count):
            grids = (h.unflatten(0, (size, count)).split(step // count**2) for h in (left, right))
            total = torch.cat([self._of_grids(*part) for part in zip(*grids, strict=True)])
        else:
            graph, order = batch.sort(stable=True)
            first, sizes = (counts.cumsum(0) - counts)[graph], counts[graph]
            lengths = (sizes.cumsum(0) // step).unique_consecutive(return_counts=True)[1].tolist()
            parts = [h.split(lengths) for h in (left[order], first, sizes)]
            run = (
                self._of_rows
                if keeps_states
                else partial(checkpoint, self._of_rows, use_reentrant=False)
            )
            partners = _partners(right[order], graph, counts, lengths)
            rows = [run(*part) for part in zip(*parts, partners, strict=True)]
            total = scatter(torch.cat(rows), graph, 0, size, "sum")
        if self.reduce == "mean":
            total = total / counts.square().clamp(min=1).unsqueeze(1)
        return total.to(left.dtype)

    def _of_grids(self, left: Tensor, right: Tensor) -> Tensor:
        hidden = (left.unsqueeze(2) + right.unsqueeze(1)).relu_().flatten(1, 2)
        rows = self.second(hidden).relu_().unflatten(1, (left.size(1), -1)).sum(2)
        return _summable(rows).sum(1)

    def _of_rows(self, left: Tensor, first: Tensor, sizes: Tensor, right: Tensor) -> Tensor:
        """For each i, the sum over its ``sizes[i]`` partners, which begin at ``first[i]``."""
        i = torch.repeat_interleave(sizes)
        j = torch.arange(len(i), device=i.device) + (first - first[:1] + sizes - sizes.cumsum(0))[i]
        states = self.second((left.index_select(0, i) + right.index_select(0, j)).relu_()).relu_()
        states = _summable(states)
        return states.new_zeros(len(left), self.out_channels).index_add_(0, i, states)


def _summable(states: Tensor) -> Tensor:
    """In half precision, a sum over all pairs would overflow."""
    return states.to(torch.promote_types(states.dtype, torch.float32))


def _partners(right: Tensor, graph: Tensor, counts: Tensor, lengths: list[int]) -> Iterator[Tensor]:
    """For each part, the rows of its graphs. Each slice of the whole would get a whole gradient."""
    graphs, owners, begin = right.split(counts.tolist()), graph.tolist(), 0
    for length in lengths:
        yield torch.cat(graphs[owners[begin] : owners[begin + length - 1] + 1])
        begin += length
