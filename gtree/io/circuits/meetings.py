"""Where two paths from one signal meet again.

That makes a gate's inputs depend on each other, and message passing cannot see it: to a node, two
copies of a signal look the same as two signals that are built alike.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations_with_replacement

import numpy as np
import torch
from torch import Tensor

_REACH = 3
"""The most gates that a path passes through, between its source and the gate where it ends."""
_MOST_COUNTED = 3

_KINDS = 2 * (_REACH + 1)
"""A path's kind is twice its number of gates, plus 1 if it inverts the signal overall."""
_COLUMNS = {pair: i for i, pair in enumerate(combinations_with_replacement(range(_KINDS), 2))}

MEETINGS = len(_COLUMNS)

_Gates = Mapping[int, tuple[int, int]]


def meetings(gates: _Gates) -> Tensor:
    """Count the pairs of paths that part at one signal and meet at each gate, by their two kinds.

    Returns:
        ``[gates, MEETINGS]``, with 1 for three pairs or more. Only the wiring decides it.
    """
    counts = np.zeros((len(gates), MEETINGS), np.float32)
    for row, literals in enumerate(gates.values()):
        left, right = (_paths(gates, literal) for literal in literals)
        for signal in left.keys() & right.keys():
            for kind, reader in left[signal]:
                for other_kind, other_reader in right[signal]:
                    if reader != other_reader or reader is None:  # Else they part later.
                        counts[row, _COLUMNS[min(kind, other_kind), max(kind, other_kind)]] += 1
    return torch.from_numpy(counts.clip(max=_MOST_COUNTED) / _MOST_COUNTED)


def _paths(gates: _Gates, literal: int) -> dict[int, list[tuple[int, int | None]]]:
    """For each signal near a wire, its paths to that wire: their kind, and their first gate."""
    paths = defaultdict[int, list[tuple[int, int | None]]](list)
    waiting: list[tuple[int, int, int | None]] = [(literal // 2, literal % 2, None)]
    for signal, kind, reader in waiting:
        paths[signal].append((kind, reader))
        if kind + 2 < _KINDS and signal in gates:
            waiting += [(wire // 2, (kind + 2) ^ (wire % 2), signal) for wire in gates[signal]]
    return paths
