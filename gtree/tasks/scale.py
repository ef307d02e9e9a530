"""The scale on which a model learns its scores, and the way back to the user's units."""

import math
from statistics import fmean, pstdev
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtree.encoders.magnitudes import Magnitudes, Numbers, on_scale
from gtree.support.options import Options, one_of, option
from gtree.support.progress import announce

PerColumn = float | list[float]
"""One number for a single score, or one for each place of a vector."""

LARGEST_EXPONENT = 60.0
"""Predictions on a log scale are cut off here, so that they stay finite in float32."""


class ScaleOptions(Options):
    scale: str | None = option(
        None,
        "The scale on which the scores are learned: log or linear. By default, log if they span "
        "orders of magnitude. Answers are in your units either way.",
        one_of(("log", "linear")),
    )


def plan_scale(scores: Numbers, wanted: str | None) -> dict[str, Any]:
    """Return the arguments of :class:`Scale` for ``[scores]``, or ``[vectors, columns]``."""
    columns = scores.reshape(len(scores), -1)
    least, most = columns.min(0), columns.max(0)
    if (least == most).all():
        raise ValueError(f"Training needs different scores, but all are {scores[0].tolist()}.")
    sizes = Magnitudes(columns.shape[1])
    sizes.add(columns)
    are_shares = (least >= 0) & (most <= 1) & (np.median(columns, 0) >= 0.05)
    is_log = sizes.span_orders() & ~are_shares if wanted is None else wanted == "log"
    # Far above its unit, asinh is a true logarithm.
    unit = np.where(least > 0, least / 100, sizes.quantile(0.05)) * is_log
    if unit.any() and wanted is None:
        announce("The scores span orders of magnitude, so they are learned on a log scale.")
    scaled = on_scale(columns, unit).T.tolist()
    planned: dict[str, list[Any]] = {
        "mean": list(map(fmean, scaled)),
        "spread": [pstdev(column) or 1.0 for column in scaled],
    }
    if unit.any():
        planned["unit"] = unit.tolist()
    if (least >= 0).any():
        planned["floor"] = [value / 10 if value >= 0 else None for value in least.tolist()]
    return {key: values if scores.ndim > 1 else values[0] for key, values in planned.items()}


class Scale(torch.nn.Module):
    """Converts between scores in the user's units and the standardised ones that a layer learns.

    Args:
        mean: The mean of the training scores, on their log scale if they have one.
        spread: Their standard deviation.
        unit: The log scale is ``asinh(score / unit)``. A unit of 0 means a linear scale.
        floor: The least answer, where no training score was negative: a tenth of the least of them.
    """

    mean: Tensor
    spread: Tensor
    unit: Tensor
    floor: Tensor
    log_columns: Tensor

    def __init__(
        self,
        mean: PerColumn = 0.0,
        spread: PerColumn = 1.0,
        unit: PerColumn = 0.0,
        floor: float | list[float | None] | None = None,
    ) -> None:
        super().__init__()
        floors, units = np.nan_to_num(np.array(floor, float), nan=-math.inf), np.array(unit)
        self.shape: tuple[int, ...] = np.shape(mean)
        self.is_log, self.is_positive = bool(units.any()), bool((floors > 0).all())
        columns = {"mean": mean, "spread": spread, "floor": floors}
        for name, values in (columns | {"unit": np.where(units > 0, units, 1)}).items():
            self.register_buffer(name, torch.tensor(values).float(), persistent=False)
        self.register_buffer("log_columns", torch.tensor(units > 0), persistent=False)

    def logs(self, scores: Tensor) -> Tensor:
        """Put the columns that have a log scale on it."""
        if not self.is_log:
            return scores
        logs = (scores / self.unit.to(scores.device)).asinh()
        return logs.where(self.log_columns.to(scores.device), scores)

    def standardized(self, scores: Tensor) -> Tensor:
        """From the user's units to what the layer learns."""
        return (self.logs(scores) - self.mean.to(scores.device)) / self.spread.to(scores.device)

    def forward(self, standardized: Tensor) -> Tensor:
        """From the layer's output to the user's units."""
        scores = standardized * self.spread + self.mean
        if self.is_log:
            exponents = scores.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT)
            scores = (exponents.sinh() * self.unit).where(self.log_columns, scores)
        return scores.maximum(self.floor)
