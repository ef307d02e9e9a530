"""A sum over any number of children, each behind a gate that can read its place."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu
from torch_geometric.nn import Linear

from gtree.graph import Schedule
from gtree.nn.cells.projecting import Projecting
from gtree.nn.cells.relations import TypedEdges, look_up, relation_table
from gtree.nn.fusion import built_in

_FREQUENCIES = 1.5, 0.6, 0.2, 0.05
"""Of the waves that spell a place. No period is a whole number, so no two places look alike."""


@built_in
class GatedSum(TypedEdges, Projecting):
    """A cell for formulas, programs and DAGs: it reads order, counts, and never overflows.

    For a node with input x and children k::

        g_k    = sigmoid(W_g x + U_g h_k + P p_k + e[type of the edge])
        s      = sum_k g_k * h_k
        [a; b] = W_u x + U_u s
        h      = LayerNorm(V [gelu(a); sin(b)] + sigmoid(W_s x) * s)

    p_k holds sines and cosines of the child's place, counted from the first sibling and from the
    last, so a node may have any number of children. The sum can count them, and the norm keeps h
    bounded however many paths of a DAG lead to a node. The sine learns what repeats along a sum,
    such as a parity or a remainder.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h.
        ordered: Read each child's place; a call then needs ``edge_rank``. If False, there is no P,
            and the order of siblings makes no difference.
        num_relations: The number of edge types; a call then needs ``edge_type``.
        **options: ``backend`` and ``flow``; see :class:`TreeConv`.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]``, ``edge_rank [E]``, and with
        ``num_relations`` also ``edge_type [E]`` -> ``h [N, out_channels]``.

    Example::

        layer = gtree.nn.GatedSum(8, 16)
        x, edge_index = torch.randn(3, 8), torch.tensor([[0, 1], [2, 2]])
        one_way = layer(x, edge_index, torch.tensor([0, 1]))
        other_way = layer(x, edge_index, torch.tensor([1, 0]))
        print(torch.allclose(one_way[2], other_way[2]))  # False
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        ordered: bool = True,
        num_relations: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, **options)
        d, self.ordered, self.num_relations = out_channels, ordered, num_relations
        self.W_g, self.U_g = Linear(in_channels, d), Linear(d, d, bias=False)
        self.W_u, self.U_u = Linear(in_channels, 2 * d), Linear(d, 2 * d, bias=False)
        self.W_s, self.V = Linear(in_channels, d), Linear(2 * d, d)
        self.norm = torch.nn.LayerNorm(d)
        self.P = Linear(4 * len(_FREQUENCIES), d, bias=False) if ordered else None
        self.e = relation_table(num_relations, d)
        self._prepared_from = ("edge_type",) if num_relations else ()
        self.register_buffer("frequencies", torch.tensor(_FREQUENCIES), persistent=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        # With a constant part in every state, a gradient shrinks on its way down a dense DAG.
        # Without one it grows by a few percent a level, and overflows after a thousand.
        torch.nn.init.uniform_(self.norm.bias, -1, 1)
        if self.P is not None:
            # Siblings' gates differ from the start, and the sum passes on almost whole. Otherwise
            # an order that lies a few levels below the root is too faint to be learned.
            torch.nn.init.uniform_(self.P.weight, -1.25, 1.25)
            torch.nn.init.constant_(self.W_s.bias, 3.0)
        if self.e is not None:
            torch.nn.init.zeros_(self.e)

    def _inputs(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        if self.ordered:
            kwargs["edge_place"] = self._places(kwargs["edge_rank"], schedule).to(x.dtype)
        return {"x": x, **kwargs}

    def _places(self, rank: Tensor | None, schedule: Schedule) -> Tensor:
        """Return p for each edge."""
        if rank is None or rank.shape != (schedule.num_edges,):
            raise ValueError(
                "GatedSum reads the order of siblings, so it needs a rank for each edge: call it "
                "as layer(x, edge_index, edge_rank). Where there is none, give it ordered=False."
            )
        parent = torch.empty_like(schedule.parent)
        parent.index_copy_(0, schedule.edge_order, schedule.parent)
        last = rank.new_zeros(schedule.num_nodes).scatter_reduce_(0, parent, rank, "amax")
        places = torch.stack([rank, last.index_select(0, parent) - rank], dim=1)
        angles = (places.unsqueeze(2) * self.get_buffer("frequencies")).flatten(1)
        return torch.cat([angles.sin(), angles.cos()], dim=1)

    def _project(self, inputs: dict[str, Any], level: Any) -> dict[str, Any]:
        x = inputs["x"]
        projected = {"x_g": self.W_g(x), "x_u": self.W_u(x), "x_s": self.W_s(x)}
        if self.P is not None:
            projected["edge_p"] = self.P(inputs["edge_place"])
        if self.e is not None:
            projected["edge_e"] = look_up(self.e, inputs.get("edge_type"))
        return inputs | projected

    def message(
        self,
        h_j: Tensor,
        x_g_i: Tensor,
        edge_p: Tensor | float = 0.0,
        edge_e: Tensor | float = 0.0,
    ) -> Tensor:
        return torch.sigmoid(x_g_i + self.U_g(h_j) + edge_p + edge_e) * h_j

    def update(self, inputs: Tensor, x_u: Tensor, x_s: Tensor) -> Tensor:
        a, b = (x_u + self.U_u(inputs)).chunk(2, dim=1)
        return self.norm(self.V(torch.cat([gelu(a), b.sin()], dim=1)) + x_s.sigmoid() * inputs)
