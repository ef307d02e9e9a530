"""The matrix-vector recursive net."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch_geometric.nn import Linear

from gtree.graph import Schedule
from gtree.nn.cells.ordered import RecursiveBase, near_mean_
from gtree.nn.fusion import built_in
from gtree.nn.tree_conv import CellArgument

_NOISE = 0.01


@built_in
class MVRNN(RecursiveBase):
    """The MV-RNN of Socher et al. (2012): each node has a vector h and a matrix H.

    For a node whose two children have the vectors a and b, and the matrices A and B::

        h = tanh(W [B a; A b] + bias)
        H = W_M [A; B]

    A missing child has a zero vector and the identity matrix. A leaf's vector is as in
    :class:`TRNN`, and its matrix is I + M, where M is learned.

    Args:
        in_channels: Size of x, or -1 to take it from the first call.
        out_channels: Size of h. H is square, with as many rows.
        num_words: Learn one M for each of so many words, as in the paper; a call then needs
            ``word_id``. By default M is a linear function of x, which works with any features.
        rank: Factor M as U V + diag(m), where U V has this rank. By default M is a full matrix.
        sparse: Give the words' matrices sparse gradients, which only some optimisers take.
        **options: ``backend`` and ``flow``; see :class:`TreeConv`.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]``, ``edge_rank [E]``, and with ``num_words``
        also ``word_id [N]`` -> ``h [N, out_channels]``.
    """

    state_names = ("h", "H")
    backends = ("propagate",)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        num_words: int | None = None,
        rank: int | None = None,
        sparse: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, 2, **options)
        if rank is not None and rank < 1:
            raise ValueError(f"rank must be at least 1, or None for full matrices; got {rank}.")
        self.num_words, self.rank = num_words, rank
        size = out_channels * (out_channels if rank is None else 2 * rank + 1)
        self.M = (
            Linear(in_channels, size, bias=False)
            if num_words is None
            else torch.nn.Embedding(num_words, size, sparse=sparse)
        )
        self.W_M = torch.nn.Parameter(torch.empty_like(self.W))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        near_mean_(self.W_M, _NOISE)
        if self.num_words is not None:
            torch.nn.init.normal_(self.M.weight, std=_NOISE)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        word_id: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
        return_state: bool = False,
        **kwargs: CellArgument,
    ) -> Tensor | tuple[Tensor, ...]:
        """Return each node's h. See :meth:`TreeConv.forward` for the other arguments."""
        if word_id is None and self.num_words is not None:
            raise ValueError("With num_words, call it as layer(x, edge_index, edge_rank, word_id).")
        return super().forward(
            x,
            edge_index,
            edge_rank,
            word_id=word_id,
            schedule=schedule,
            return_state=return_state,
            **kwargs,
        )

    def state_shapes(self) -> list[tuple[int, ...]]:
        return [(self.out_channels,), (self.out_channels, self.out_channels)]

    def message(self, h_j: Tensor, H_j: Tensor) -> Tensor:
        # Send H - I, so that the zeros of a missing child stand for the identity.
        return torch.cat([h_j.unsqueeze(1), H_j - self._identity(H_j)], dim=1)

    def update(
        self, inputs: Tensor, x: Tensor, word_id: Tensor | None, level: int
    ) -> tuple[Tensor, Tensor]:
        if not level:
            return self.leaf(x), self._leaf_matrices(x, word_id)
        vectors, matrices = inputs.split([1, self.out_channels], dim=2)
        matrices = matrices + self._identity(matrices)
        crossed = (matrices * vectors.flip(1)).sum(3).flip(1)  # [B a; A b]
        return linear(crossed.flatten(1), self.W, self.b).tanh(), self.W_M @ matrices.flatten(1, 2)

    def _leaf_matrices(self, x: Tensor, word_id: Tensor | None) -> Tensor:
        d = self.out_channels
        try:
            M = (self.M(x) / d if self.num_words is None else self.M(word_id)).unflatten(1, (-1, d))
        except IndexError:
            raise ValueError(f"word_id must be from 0 to {len(self.M.weight) - 1}.") from None
        if self.rank is not None:
            U, V, m = M.split([self.rank, self.rank, 1], dim=1)
            M = U.mT @ V + m.squeeze(1).diag_embed()
        return M + self._identity(M)

    def _identity(self, like: Tensor) -> Tensor:
        return torch.eye(self.out_channels, dtype=like.dtype, device=like.device)
