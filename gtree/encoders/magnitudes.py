"""Tells which columns of numbers span orders of magnitude, and so belong on a log scale.

That scale is ``asinh(x / unit)``. Above the unit it is a logarithm, and it takes 0 and negative
numbers too.
"""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

_DECADES, _BINS_A_DECADE = 20, 8
_BINS = 2 * _DECADES * _BINS_A_DECADE


class Magnitudes:
    """A histogram, for each column, of the sizes of the numbers that are neither 0 nor missing."""

    def __init__(self, width: int) -> None:
        self.counts = np.zeros((width, _BINS), np.int64)

    def add(self, values: Numbers) -> None:
        """Count ``[rows, columns]`` further numbers."""
        rows, columns = np.nonzero(np.nan_to_num(values))
        bins = (np.log10(abs(values[rows, columns])) + _DECADES) * _BINS_A_DECADE
        places = columns * _BINS + bins.clip(0, _BINS - 1).astype(np.int64)
        self.counts += np.bincount(places, minlength=self.counts.size).reshape(-1, _BINS)

    def quantile(self, share: float) -> Numbers:
        """For each column, about the size that this share of its numbers does not exceed."""
        below = self.counts.cumsum(1)
        bins = (below >= np.maximum(share * below[:, -1:], 1)).argmax(1)
        return 10.0 ** (bins / _BINS_A_DECADE - _DECADES)

    def span_orders(self) -> NDArray[np.bool_]:
        """Whether each column spans a factor of 100, and not just by a few numbers close to 0.

        Either its largest numbers are ten times its median, or its bulk spans that factor. Uniform,
        normal and exponential columns do neither.
        """
        least, low, median, high, top, most = map(self.quantile, (0, 0.1, 0.5, 0.9, 0.99, 1))
        return (most >= 99 * least) & ((top >= 9.9 * median) | (high >= 99 * low))

    def units(self) -> Numbers:
        """Each column's unit on a log scale: one of its small numbers, or 0 for a linear column."""
        return np.where(self.span_orders(), self.quantile(0.05), 0.0)


def on_scale(values: Numbers, units: Numbers | list[float]) -> Numbers:
    """Put each column whose unit is not 0 on its log scale."""
    is_log = np.asarray(units) > 0
    return np.where(is_log, np.arcsinh(values / np.where(is_log, units, 1)), values)
