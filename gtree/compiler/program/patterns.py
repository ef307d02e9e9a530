"""Finds the few regular patterns that cover arbitrary lists of columns."""

from collections.abc import Iterator

import numpy as np

from gtree.graph.levels import Ints

_FEW_BREAKS = 8


def distinct(rows: Ints) -> tuple[Ints, Ints]:
    """The different rows of a matrix, in order of first appearance, and each row's place there."""
    places: dict[bytes, int] = {}
    place = np.array([places.setdefault(row.tobytes(), len(places)) for row in rows], np.int64)
    return rows[np.unique(place, return_index=True)[1]], place


def sorted_tuples(columns: Ints, owners: Ints) -> tuple[Ints, Ints]:
    """Sort the tuples ``columns[:, i]`` and drop repeats. Also return each tuple's new place.

    Tuples of the same values come together, in the order of the operand that varies most. So a
    transposed or a broadcast operation is computed in the order of memory, and only once.
    Where each operand repeats along another axis, as in attention, another order may give far
    longer runs: that of the operand that varies least, or that of the operands' distances.
    """
    *others, most = columns[np.argsort([len(np.unique(one)) for one in columns], kind="stable")]
    order = np.lexsort([*others, most, *owners])
    if others and (breaks := _breaks(columns[:, order])) > _FEW_BREAKS:
        orders = (np.lexsort([most, *keys, *owners]) for keys in (others, others - most))
        best = min(orders, key=lambda order: _breaks(columns[:, order]))
        order = best if 2 * _breaks(columns[:, best]) < breaks else order
    is_new = np.r_[True, np.diff(columns[:, order]).any(0)]
    place = np.empty_like(order)
    place[order] = is_new.cumsum() - 1
    return order[is_new], place


def pieces(columns: Ints, owners: Ints, *, grouped: bool = True) -> Iterator[tuple[int, int, int]]:
    """Cut ``[operands, n]`` columns into ``(start, groups, width)``, within which each operand
    has the form of a ``Ref``. ``owners`` has the value that each column belongs to.
    """
    changes = np.flatnonzero(np.diff(owners).any(0)) + 1
    for start, end in zip([0, *changes], [*changes, columns.shape[1]], strict=True):
        while start < end:
            width = _run(columns[:, start:end])
            groups = _repeats(columns[:, start:end], width) if grouped else 1
            yield int(start), groups, width
            start += groups * width


def _breaks(columns: Ints) -> int:
    """How often some operand jumps, and so ends a run."""
    steps = np.diff(columns)
    return int(((steps < 0) | (steps > 1)).any(0).sum())


def _leading(fits: np.ndarray) -> int:
    return len(fits) if fits.all() else int(fits.argmin())


def _run(columns: Ints) -> int:
    """For how many elements all operands keep a step of 0 or 1."""
    steps = np.diff(columns)
    return 1 + _leading(((steps == steps[:, :1]) & (steps >= 0) & (steps <= 1)).all(0))


def _repeats(columns: Ints, width: int) -> int:
    """How often the first run recurs at equal distances, either in place or without overlap."""
    runs = columns[:, : columns.shape[1] // width * width].reshape(len(columns), -1, width)
    strides, span = np.diff(runs, axis=1), runs[:, :1, -1:] - runs[:, :1, :1]
    first = strides[:, :1, :1]
    return 1 + _leading(((strides == first) & ((first == 0) | (first > span))).all((0, 2)))
