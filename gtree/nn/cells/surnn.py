"""The syntactically untied recursive net."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, pad
from torch_geometric.data import Data

from gtree.graph import Schedule
from gtree.nn.cells.ordered import RecursiveBase, near_mean_
from gtree.nn.cells.projecting import Projecting
from gtree.nn.fusion import built_in
from gtree.nn.tree_conv import CellArgument

MISSING = -1
"""The category of a child that is not there."""


@built_in
class SURNN(Projecting, RecursiveBase):
    """The syntactically untied recursive net of Socher, Bauer, Manning and Ng (2013).

    The categories of a node's two children, such as their ``tag_id``, choose its weights. For
    children a and b with the categories A and B::

        h = tanh(W^(A,B) [a; b; 1])
        W^(A,B) = [W, bias] + D^(A,B)

    Each pair of categories in ``pairs`` has its own D. Any other pair has D = 0, and so uses just
    W and the bias, which all nodes train. Leaves and missing children are as in :class:`TRNN`.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h.
        pairs: The ``(A, B)`` that get their own weights, with -1 for a missing child.
            :meth:`find_pairs` collects them from trees.
        **options: ``backend`` and ``flow``; see :class:`TreeConv`.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]``, ``edge_rank [E]``, ``tag_id [N]``
        -> ``h [N, out_channels]``.

    Example::

        tree = gtree.graph.from_heads([2, 2, -1], ["the", "dog", ""], ["DT", "NN", "NP"])
        tree = gtree.transforms.Vocabulary.from_graphs([tree])(tree)
        layer = gtree.nn.SURNN(8, 16, gtree.nn.SURNN.find_pairs([tree]))
        h = layer(torch.randn(3, 8), tree.edge_index, tree.edge_rank, tree.tag_id)
        print(h.shape)  # torch.Size([3, 16])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        pairs: Iterable[tuple[int, int]],
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, 2, **options)
        known = sorted({(int(left), int(right)) for left, right in pairs})
        if not known or not all(MISSING <= tag < 2**31 - 1 for pair in known for tag in pair):
            raise ValueError(
                "pairs must list at least one (left, right) of category ids, with -1 for a "
                "missing child."
            )
        self._prepared_from = ("tag_id",)
        self.pairs: Tensor
        self.register_buffer("pairs", torch.tensor(known))
        self.D = torch.nn.Parameter(torch.empty(len(known) + 1, out_channels, 2 * out_channels + 1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        near_mean_(self.W, 0.001)
        torch.nn.init.uniform_(self.D, -0.001, 0.001)
        torch.nn.init.zeros_(self.D[0])

    @staticmethod
    def find_pairs(graphs: Iterable[Data]) -> list[tuple[int, int]]:
        """The pairs of ``tag_id`` that occur as siblings in these binary trees."""
        pairs = set()
        for data in graphs:
            if "tag_id" not in data:
                raise ValueError("find_pairs reads 'tag_id'. Apply gtree.transforms.Vocabulary.")
            schedule = Schedule(data.edge_index, data.num_nodes)
            schedule.check_ranks(data.edge_rank, 2)
            categories = _categories(schedule, data.edge_rank, data.tag_id)[schedule.level > 0]
            pairs |= set(map(tuple, categories.tolist()))
        return sorted(pairs)

    def rows(self, categories: Tensor) -> Tensor:
        """Return the row of ``D`` for each pair in ``categories [n, 2]``; 0 for an unknown pair."""
        known, asked = (
            t[:, 1].add(t[:, 0], alpha=1 << 32) for t in (self.pairs, categories.long())
        )
        place = torch.searchsorted(known, asked).clamp(max=len(known) - 1)
        return torch.where(known[place] == asked, place + 1, 0)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        tag_id: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
        return_state: bool = False,
        **kwargs: CellArgument,
    ) -> Tensor | tuple[Tensor, ...]:
        """Return each node's h. See :meth:`TreeConv.forward` for the other arguments."""
        if tag_id is None or tag_id.shape != x.shape[:1]:
            raise ValueError(
                "SURNN needs a category for each node: layer(x, edge_index, edge_rank, tag_id)."
            )
        return super().forward(
            x,
            edge_index,
            edge_rank,
            tag_id=tag_id,
            schedule=schedule,
            return_state=return_state,
            **kwargs,
        )

    def _inputs(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        schedule.check_ranks(kwargs["edge_rank"], self.arity)
        row = self.rows(_categories(schedule, kwargs["edge_rank"], kwargs["tag_id"]))
        return {"x": x, "row": row, **kwargs}

    def _project(self, inputs: dict[str, Any], level: Any) -> dict[str, Any]:
        # One lookup for all levels: each lookup costs a gradient the size of the whole table.
        return inputs | {"D": self.D.index_select(0, inputs["row"])}

    def update(self, inputs: Tensor, x: Tensor, row: Tensor, D: Tensor, level: int) -> Tensor:
        if not level:
            return self.leaf(x)
        z = inputs.flatten(1)
        untied = (D @ pad(z, (0, 1), value=1).unsqueeze(2)).squeeze(2)
        return torch.tanh(linear(z, self.W, self.b) + (row != 0).unsqueeze(1) * untied)


def _categories(schedule: Schedule, edge_rank: Tensor, tag_id: Tensor) -> Tensor:
    """``[N, 2]``: the categories of each node's children.

    From the top down, a node of a DAG may have two parents in one slot. The higher id then wins.
    """
    child, parent = schedule.order[schedule.child], schedule.order[schedule.parent]
    slot = edge_rank[schedule.edge_order].add(parent, alpha=2)
    table = slot.new_full((2 * schedule.num_nodes,), MISSING)
    return table.scatter_reduce_(0, slot, tag_id[child].long(), "amax").view(-1, 2)
