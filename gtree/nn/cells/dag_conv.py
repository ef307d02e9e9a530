"""Attention over predecessors, then a GRU."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import Linear

from gtree.nn.cells.attention import among_siblings
from gtree.nn.cells.projecting import Projecting
from gtree.nn.cells.relations import TypedEdges, look_up, relation_table
from gtree.nn.fusion import built_in


@built_in
class DAGConv(TypedEdges, Projecting):
    """One layer of DAGNN (Thost and Chen 2021): attention over a node's children, then a GRU.

    For a node with input x and children k, which the paper calls predecessors::

        a_k = softmax_k(w . tanh(W_q x + W_k h_k + e[type of the edge]))
        m   = sum_k a_k h_k                   zero at a leaf
        h   = GRU(input=x, state=m)

    The tanh is not in the paper. Without it the query W_q x adds the same to the score of every
    child, and cancels in the softmax.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h.
        num_relations: The number of edge types; a call then needs ``edge_type``.
        **options: ``backend`` and ``flow``; see :class:`TreeConv`.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]``, and with ``num_relations`` also
        ``edge_type [E]`` -> ``h [N, out_channels]``.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        num_relations: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, **options)
        d, self.num_relations = out_channels, num_relations
        self.W_q, self.W_k = Linear(in_channels, d), Linear(d, d, bias=False)
        self.w = Linear(d, 1, bias=False)
        self.e = relation_table(num_relations, d)
        self._prepared_from = ("edge_type",) if num_relations else ()
        # The GRU's rows are r, z and n, as in torch.nn.GRUCell.
        self.W_gru, self.U_gru = Linear(in_channels, 3 * d), Linear(d, 3 * d)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.e is not None:
            torch.nn.init.zeros_(self.e)

    def _project(self, inputs: dict[str, Any], level: Any) -> dict[str, Any]:
        typed = {} if self.e is None else {"edge_e": look_up(self.e, inputs["edge_type"])}
        return inputs | typed | {"query": self.W_q(inputs["x"]), "x_gru": self.W_gru(inputs["x"])}

    def message(
        self,
        h_j: Tensor,
        query_i: Tensor,
        index: Tensor,
        size_i: int,
        edge_e: Tensor | float = 0.0,
        edge_mask: Tensor | None = None,
    ) -> Tensor:
        scores = self.w(torch.tanh(query_i + self.W_k(h_j) + edge_e))
        return among_siblings(scores, index, size_i, edge_mask) * h_j

    def update(self, inputs: Tensor, x_gru: Tensor) -> Tensor:
        (x_r, x_z, x_n), (m_r, m_z, m_n) = x_gru.chunk(3, 1), self.U_gru(inputs).chunk(3, 1)
        r, z = torch.sigmoid(x_r + m_r), torch.sigmoid(x_z + m_z)
        return (1 - z) * torch.tanh(x_n + r * m_n) + z * inputs
