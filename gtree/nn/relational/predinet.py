"""PrediNet (Shanahan, Nikiforou, Creswell, Kaplanis, Barrett and Garnelo 2020)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import Linear
from torch_geometric.utils import scatter, softmax

from gtree.nn.relational.sets import SetReadout


class Propositions(NamedTuple):
    """The output of a :class:`PrediNet`, split into its parts.

    Each head picks two *objects*, which are attention-weighted means of nodes, and says to what
    degree each relation holds between them.

    Attributes:
        masks: ``[N, heads, 2]``, each object's attention, which sums to 1 over a graph's nodes.
        values: ``[graphs, heads, relations]``, the degree of each relation.
        positions: ``[graphs, heads, 2, coordinates]``, the coordinates of the two objects.
    """

    masks: Tensor
    values: Tensor
    positions: Tensor


class PrediNet(SetReadout):
    """The PrediNet of Shanahan et al. (2020): a readout that describes a graph by relations.

    Each head picks two *objects*, E1 and E2, by attention over the nodes. It then compares them
    along learned relations that all heads share::

        L   = [x, pos]                            a row for each node of one graph
        K   = L W_K
        Q1  = flatten(L) W_Q1,h                   or mean(L) W_Q1,h;  Q2 likewise
        E1  = softmax(Q1 K^T) L                   unscaled;  E2 likewise
        D_h = E1 W_S - E2 W_S
        out = concat over h of [D_h, pos(E1), pos(E2)]

    The result has ``heads * (relations + 2 * coordinates)`` columns. There are no biases. A graph
    without nodes gets zeros.

    Args:
        in_channels: The size of ``x``.
        heads: The number of heads, and so of pairs of objects.
        relations: The number of relations along which each pair is compared.
        key_size: The size of keys and queries.
        coordinates: The size of ``pos``. :class:`gtree.transforms.AddCoordinates` gives a tree 2.
        num_nodes: The number of nodes, if it is the same in every graph. Queries then come from the
            flattened L, as in the paper. By default they come from the mean of L, so graphs may
            have any size and node order.

    Example::

        readout = gtree.nn.PrediNet(8, heads=4, relations=6)
        x, pos, batch = torch.randn(5, 8), torch.rand(5, 2), torch.tensor([0, 0, 0, 1, 1])
        print(readout(x, pos, batch).shape)  # torch.Size([2, 40])
    """

    def __init__(
        self,
        in_channels: int,
        *,
        heads: int = 32,
        relations: int = 16,
        key_size: int = 16,
        coordinates: int = 2,
        num_nodes: int | None = None,
    ) -> None:
        if min(heads, relations, key_size) < 1:
            raise ValueError(
                f"heads, relations and key_size must be positive, got {heads}, {relations} and "
                f"{key_size}."
            )
        super().__init__(in_channels, heads * (relations + 2 * coordinates), coordinates, num_nodes)
        self.heads, self.relations, self.key_size = heads, relations, key_size
        self.key = Linear(self.width, key_size, bias=False)
        self.query = Linear((num_nodes or 1) * self.width, heads * 2 * key_size, bias=False)
        self.relate = Linear(self.width, relations, bias=False)

    def propositions(
        self,
        x: Tensor,
        pos: Tensor | None = None,
        batch: Tensor | None = None,
        size: int | None = None,
    ) -> Propositions:
        """As :meth:`forward`, but return the result in its parts, with the attention masks."""
        return self._propositions(*self._sets(x, pos, batch, size))

    def _read(self, nodes: Tensor, batch: Tensor, size: int) -> Tensor:
        _, values, positions = self._propositions(nodes, batch, size)
        return torch.cat([values, positions.flatten(2)], dim=2).flatten(1)

    def _propositions(self, nodes: Tensor, batch: Tensor, size: int) -> Propositions:
        # W_S is linear, so the masks may weigh L W_S, which is narrower than L.
        keys = self.key(nodes)
        carried = torch.cat([self.relate(nodes), nodes[:, self.in_channels :]], dim=1)
        shape = size, 2 * self.heads, self.key_size
        if self.num_nodes is None:
            queries = self.query(scatter(nodes, batch, 0, size, "mean")).view(shape)
            scores = (queries.index_select(0, batch) * keys.unsqueeze(1)).sum(2)
            masks = softmax(scores, batch, num_nodes=size)
            objects = scatter(masks.unsqueeze(2) * carried.unsqueeze(1), batch, 0, size, "sum")
        else:
            queries = self.query(self._grids(nodes, batch, size).flatten(1)).view(shape)
            grid = size, self.num_nodes
            weights = (queries @ keys.unflatten(0, grid).mT).softmax(2)
            masks, objects = weights.mT.flatten(0, 1), weights @ carried.unflatten(0, grid)
        projected, positions = objects.unflatten(1, (self.heads, 2)).split(
            [self.relations, self.coordinates], dim=3
        )
        first, second = projected.unbind(2)
        return Propositions(masks.unflatten(1, (self.heads, 2)), first - second, positions)
