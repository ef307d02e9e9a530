"""The best dependency tree with one root, projective or not."""

from typing import Any

import numpy as np


def best_tree(scores: Any) -> list[int]:
    """Find the highest-scoring dependency tree that has exactly one root. Arcs may cross.

    Args:
        scores: A ``[words, words]`` array of finite numbers. ``scores[d, h]`` is the score of h as
            the head of d, and ``scores[d, d]`` that of d as the root.

    Returns:
        Each word's head, counted from 0, with -1 for the root.

    Example::

        print(gtree.tasks.depend.best_tree([[0, 5, 1], [1, 9, 0], [0, 4, 2]]))  # [1, -1, 1]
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
        current = int(group[word])
        while current not in reaches_root:
            if current in places:
                cycle, path = path[places[current] :], path[: places[current]]
                current, count = count, count + 1
                above |= dict.fromkeys(cycle, current)
                group[np.isin(group, cycle)] = current
                rows = np.stack([gains.pop(member) for member in cycle])
                best, columns = rows.argmax(0), np.arange(size + 1)
                gains[current] = np.where(group == current, -np.inf, rows[best, columns])
                entered[current] = np.stack([entered.pop(member) for member in cycle])[
                    best, columns
                ]
            head = int(gains[current].argmax())
            chosen[current], places[current] = (int(entered[current][head]), head), len(path)
            gains[current] = gains[current] - gains[current][head]
            path.append(current)
            current = int(group[head])
        reaches_root.update(path)

    heads, settled = [size] * size, set()
    for current in sorted(chosen, reverse=True):  # From the outside in.
        if current not in settled:
            member, head = chosen[current]
            heads[member] = head
            while member != current:  # The arc displaces those of the groups that it enters.
                settled.add(member)
                member = above[member]
    return heads
