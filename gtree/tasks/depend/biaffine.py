"""Scores for every arc of a sentence, and for an arc's relations."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, pad
from torch_geometric.utils import to_dense_batch

from gtree.nn.dropout import dropout

_RELATION_SIZE = 64
_REACH = 16
"""Arcs that are longer than this share one bias."""
_PAIRS_AT_ONCE = 1_000_000


class Biaffine(torch.nn.Module):
    """The scorer of Dozat and Manning (2017), with a bias for each length of arc.

    ::

        arc(d, h)      = [dep(d); 1] U head(h) + bias(h - d)
        relation(d, h) = [dep'(d); 1] U' [head'(h); 1]

    A word that is its own head is the root, and is scored against a learned root vector.
    """

    def __init__(self, in_channels: int, hidden: int, relations: int, rate: float) -> None:
        super().__init__()
        self.sizes, self.rate = [hidden, _RELATION_SIZE] * 2, rate
        self.views = torch.nn.Linear(in_channels, sum(self.sizes))
        self.root = torch.nn.Parameter(torch.randn(hidden + _RELATION_SIZE) * 0.1)
        self.U = torch.nn.Parameter(torch.zeros(hidden + 1, hidden))
        self.bias = torch.nn.Parameter(torch.zeros(2 * _REACH + 1))
        self.U_relation = torch.nn.Parameter(torch.zeros((_RELATION_SIZE + 1) ** 2, relations))

    def forward(self, h: Tensor) -> list[Tensor]:
        """Project each word as a dependent and as a head, for the other two methods."""
        views = dropout(leaky_relu(self.views(h), 0.1), self.rate, self.training)
        return list(views.split(self.sizes, dim=1))

    def arcs(self, views: list[Tensor], sizes: list[int]) -> Iterator[tuple[Tensor, Tensor]]:
        """Score every word as the head of every other, for one group of sentences at a time.

        Yields the rows of the group's words, and their ``[words, longest sentence]`` scores. A head
        past a sentence's end scores minus infinity. A group has sentences of similar length, so
        that a long one pads few others.
        """
        dependents, heads = pad(views[0], (0, 1), value=1) @ self.U, views[2]
        as_root = dependents @ self.root[: heads.size(1)].to(dependents)
        counts = torch.tensor(sizes)
        for members in _groups(sizes):
            chosen = torch.zeros(len(sizes), dtype=torch.bool).index_fill(0, members, True)
            rows = chosen.repeat_interleave(counts).nonzero().flatten().to(heads.device)
            owner = torch.repeat_interleave(counts[chosen]).to(heads.device)
            shape = {"batch_size": len(members), "max_num_nodes": int(counts[chosen].max())}
            left, is_word = to_dense_batch(dependents[rows], owner, **shape)
            right, root = (to_dense_batch(x[rows], owner, **shape)[0] for x in (heads, as_root))
            places = torch.arange(left.size(1), device=heads.device)
            lengths = (places - places.unsqueeze(1)).clamp(-_REACH, _REACH)
            scores = (left @ right.mT).diagonal_scatter(root, 0, 1, 2).float()
            scores = scores + self.bias[lengths + _REACH]
            yield rows, scores.masked_fill(~is_word.unsqueeze(1), -torch.inf)[is_word]

    def relations(self, views: list[Tensor], head_row: Tensor) -> Tensor:
        """Return ``[words, relations]`` scores, given the row of each word's head."""
        is_root = (head_row == torch.arange(len(head_row), device=head_row.device)).unsqueeze(1)
        heads = torch.where(
            is_root, self.root[-_RELATION_SIZE:], views[3].index_select(0, head_row)
        )
        left, right = pad(views[1], (0, 1), value=1), pad(heads, (0, 1), value=1)
        weighed = (left @ self.U_relation.view(left.size(1), -1)).unflatten(1, (right.size(1), -1))
        return (weighed * right.unsqueeze(2)).sum(1)


def _groups(sizes: list[int]) -> Iterator[Tensor]:
    order, done = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True), 0
    while done < len(order):
        longest = sizes[order[done]]
        group = order[done : done + max(1, _PAIRS_AT_ONCE // longest**2)]
        group = [sentence for sentence in group if 2 * sizes[sentence] >= longest or longest <= 32]
        yield torch.tensor(group)
        done += len(group)
