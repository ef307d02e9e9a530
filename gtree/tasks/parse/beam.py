"""Bottom-up search for binary trees: score every adjacent pair, merge, and repeat."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from gtree.graph.transfer import to_device

Merge = Callable[[Tensor], tuple[Tensor, Tensor]]


class _Beam(NamedTuple):
    """``[sentences, beam, ...]``. Each hypothesis is a row of L finished subtrees."""

    h: Tensor
    node: Tensor
    start: Tensor
    """Of each subtree, and then the last one's end."""
    merges: Tensor
    """Left node, right node, start and end, in row L - 2 for the merge among L subtrees."""
    key: Tensor
    """The sum of a random number for each span: the same in whatever order they were merged."""
    score: Tensor


def beam_search(
    leaves: Sequence[Tensor], merge: Merge, beam: int, bonus: Tensor | None = None
) -> list[tuple[Tensor, Tensor]]:
    """For each sentence, its best trees' merges ``[trees, n - 1, 4]`` and scores, the best first.

    A merge is a left node, a right node, a start and an end. Words are the nodes from 0, and each
    merge makes the next. A beam of 1 is the greedy parser. Nothing is padded: a sentence joins the
    search when the longer ones have shrunk to its length.

    Args:
        leaves: ``[n, d]`` for each sentence.
        merge: From pairs ``[P, 2, d]`` to the parents' vectors ``[P, d]`` and scores ``[P]``.
        beam: How many distinct hypotheses survive each step.
        bonus: ``[sentences, start, end]``, added to a span's score.
    """
    merges, scores = _search(leaves, merge, beam, bonus)
    counts = scores.isfinite().sum(1).tolist()  # The one wait for a GPU.
    return [
        (merges[i, :count, : len(x) - 1].flip(1), scores[i, :count])
        for i, (x, count) in enumerate(zip(leaves, counts, strict=True))
    ]


def best_merges(
    leaves: Sequence[Tensor], merge: Merge, beam: int, bonus: Tensor | None = None
) -> list[Tensor]:
    """``[n - 1, 4]`` for each sentence's best tree alone. This search never waits for a GPU."""
    if beam == 1 and bonus is None:
        return _greedy_merges(leaves, merge)
    merges, _ = _search(leaves, merge, beam, bonus)
    return [merges[i, 0, : len(x) - 1].flip(0) for i, x in enumerate(leaves)]


@torch.no_grad()
def _greedy_merges(leaves: Sequence[Tensor], merge: Merge) -> list[Tensor]:
    """A beam of 1 with less work: after a merge, only the new node's two pairs are scored.

    Each table has a row for a sentence, the longest first. A subtree stands in the column of its
    first word, and so does its pair with the subtree on its right. The last column is a spare one,
    which takes the writes for a neighbour that does not exist.
    """
    lengths = np.array([len(x) for x in leaves])
    order, longest = np.argsort(-lengths, kind="stable"), int(lengths.max())
    h = pad(pad_sequence([leaves[i] for i in order], batch_first=True), (0, 0, 0, 1))
    sizes = to_device([lengths[order]], h.device)[:, None]
    node = torch.arange(longest + 1, device=h.device).repeat(len(h), 1)
    before, end, rows = node - 1, node + 1, torch.arange(len(h), device=h.device)[:, None]
    parent, score = torch.zeros_like(h), h.new_full(node.shape, -torch.inf)
    merges, changed = node.new_zeros(len(h), longest - 1, 4), node[:, : longest - 1].clone()
    for step in range(longest - 1):
        count = int((lengths > step + 1).sum())
        rows, sizes, changed = rows[:count], sizes[:count], changed[:count]
        right = end[rows, changed].minimum(sizes)
        vectors, gain = merge(torch.stack([h[rows, changed], h[rows, right]], 2).flatten(0, 1))
        parent[rows, changed] = vectors.view(*changed.shape, -1).to(h)
        gain = gain.view_as(changed).to(h).nan_to_num()  # A real pair must beat a missing one.
        score[rows, changed] = gain.masked_fill(right == sizes, -torch.inf)

        start = score[:count].argmax(1, keepdim=True)
        middle = end[rows, start]
        stop = end[rows, middle]
        merges[:count, step] = torch.cat([node[rows, start], node[rows, middle], start, stop], 1)
        h[rows, start], node[rows, start] = parent[rows, start], sizes + step
        end[rows, start], before[rows, stop] = stop, start
        score[:count].scatter_(1, middle, -torch.inf)
        changed = torch.cat([before[rows, start], start], 1)
    return [merges[row, : n - 1] for row, n in zip(np.argsort(order), lengths, strict=True)]


@torch.no_grad()
def _search(
    leaves: Sequence[Tensor], merge: Merge, beam: int, bonus: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The last beam's ``merges`` and ``score``, in the sentences' own order."""
    lengths = np.array([len(x) for x in leaves])
    order, longest = np.argsort(-lengths, kind="stable"), int(lengths.max())
    seeded = torch.Generator().manual_seed(0)
    drawn = torch.randint(1 << 54, ((longest + 1) ** 2,), generator=seeded).numpy()
    arrays = order, np.argsort(order), lengths[order], drawn
    sent = to_device(arrays, leaves[0].device)
    longest_first, original_order, sizes, keys = sent.split(list(map(len, arrays)))
    keys = keys.view(longest + 1, longest + 1)
    bonus = None if bonus is None else bonus[longest_first]
    parts: list[_Beam] = []
    for width in range(longest, 0, -1):
        parts += [_first(leaves[i], beam, longest) for i in order[lengths[order] == width]]
        state = _Beam(*map(torch.cat, zip(*parts, strict=True)))
        if width > 1:
            parts = [_step(state, merge, keys, bonus, 2 * sizes[: len(state.h)] - width)]
    return state.merges[original_order], state.score[original_order]


def _first(x: Tensor, beam: int, longest: int) -> _Beam:
    places = torch.arange(len(x) + 1, device=x.device)
    one = x, places[:-1], places, places.new_zeros(longest - 1, 4), places[0]
    score = pad(x.new_zeros(1, 1), (0, beam - 1), value=-torch.inf)
    return _Beam._make([*(t.expand(1, beam, *t.shape) for t in one), score])


def _step(
    state: _Beam,
    merge: Merge,
    keys: Tensor,
    bonus: Tensor | None,
    new_node: Tensor,
) -> _Beam:
    count, beam, width, d = state.h.shape
    rows = torch.arange(count, device=keys.device).unsqueeze(1)
    parents, gain = merge(torch.stack([state.h[:, :, :-1], state.h[:, :, 1:]], 3).view(-1, 2, d))
    starts, ends = state.start[..., :-2], state.start[..., 2:]
    score = state.score.unsqueeze(2) + gain.view(count, beam, -1)
    if bonus is not None:
        score = score + bonus[rows.unsqueeze(2), starts, ends]
    score, key = score.flatten(1), (state.key.unsqueeze(2) + keys[starts, ends]).flatten(1)
    if beam > 1:  # Of equal hypotheses, keep the first.
        ranked, place = key.masked_fill(score.isneginf(), -1).sort(stable=True)
        repeated = pad(ranked[:, 1:] == ranked[:, :-1], (1, 0))
        score = score.masked_fill(repeated.scatter(1, place, repeated), -torch.inf)
    score, chosen = score.topk(beam)
    source, at = chosen // (width - 1), chosen % (width - 1)

    places = torch.arange(width, device=keys.device)
    kept = rows.unsqueeze(2), source.unsqueeze(2), places + (places > at.unsqueeze(2))
    subtrees = *kept[:2], kept[2][..., :-1]
    h, node, merges = state.h[subtrees], state.node[subtrees], state.merges[rows, source]
    here = rows, torch.arange(beam, device=keys.device), at
    h[here] = parents.view(count, -1, d)[rows, chosen].to(h)
    node[here] = new_node.unsqueeze(1).expand(-1, beam)
    made = state.node[..., :-1], state.node[..., 1:], starts, ends
    merges[:, :, width - 2] = torch.stack([values[rows, source, at] for values in made], 2)
    return _Beam(h, node, state.start[kept], merges, key[rows, chosen], score)
