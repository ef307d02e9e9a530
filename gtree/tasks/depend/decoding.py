"""The best dependency tree with one root, projective or not."""

from typing import Any

import numpy as np


def best_tree(scores: Any) -> list[int]:
    """Each word's head, counted from 0. Exactly one word is the root, and has the head -1.

    Args:
        scores: ``[words, words]``, finite. ``scores[d, h]`` is for h as the head of d, and
            ``scores[d, d]`` for d as the root.
    """
    scores = np.array(scores, dtype=np.float64)
    if scores.ndim != 2 or len(scores) != scores.shape[1] or not np.isfinite(scores).all():
        raise ValueError("The scores of a sentence's arcs must be a square of finite numbers.")
    if not (size := len(scores)):
        return []
    arcs = np.concatenate([scores, scores.diagonal()[:, None]], axis=1)
    np.fill_diagonal(arcs, -np.inf)
    heads = _arborescence(arcs.copy())
    if heads.count(size) > 1:
        # Each arc from the root now costs more than any choice of other arcs can gain.
        arcs[:, size] -= 1 + size * np.ptp(scores)
        heads = _arborescence(arcs)
    return [-1 if head == size else head for head in heads]


def _arborescence(arcs: Any) -> list[int]:
    """Chu, Liu and Edmonds, in quadratic time. ``arcs [n, n + 1]`` has the root's column last.

    Each group of words takes its best arc from outside. A cycle becomes a new group, whose arcs
    score what they gain over the arc of the cycle that they would displace.
    """
    size = len(arcs)
    group = np.arange(size + 1)  # The outermost group of each word.
    gains = dict(enumerate(arcs))  # For each group, by head.
    entered = {word: np.full(size + 1, word) for word in range(size)}  # At which of its words.
    chosen: dict[int, tuple[int, int]] = {}  # For each group, a dependent and its head.
    above: dict[int, int] = {}
    reaches_root, count = {size}, size + 1
    for word in range(size):
        path: list[int] = []
        places: dict[int, int] = {}
        own = int(group[word])
        while own not in reaches_root:
            if own in places:
                cycle, path = path[places[own] :], path[: places[own]]
                own, count = count, count + 1
                above |= dict.fromkeys(cycle, own)
                group[np.isin(group, cycle)] = own
                rows = np.stack([gains.pop(member) for member in cycle])
                best, columns = rows.argmax(0), np.arange(size + 1)
                gains[own] = np.where(group == own, -np.inf, rows[best, columns])
                entered[own] = np.stack([entered.pop(member) for member in cycle])[best, columns]
            head = int(gains[own].argmax())
            chosen[own], places[own] = (int(entered[own][head]), head), len(path)
            gains[own] = gains[own] - gains[own][head]
            path.append(own)
            own = int(group[head])
        reaches_root.update(path)

    heads, settled = [size] * size, set()
    for own in sorted(chosen, reverse=True):  # From the outside in.
        if own not in settled:
            member, head = chosen[own]
            heads[member] = head
            while member != own:  # The arc displaces those of the groups that it enters.
                settled.add(member)
                member = above[member]
    return heads
