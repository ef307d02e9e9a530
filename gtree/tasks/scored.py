"""The metrics of the tasks whose answer is a number."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import torch
from scipy.stats import rankdata
from torch import Tensor

from gtree.encoders.base import Encoder
from gtree.support.options import Options
from gtree.tasks.base import Measure, Outputs, Task
from gtree.tasks.scale import Scale, ScaleOptions

_ERRORS: dict[str, Callable[[Scale, Tensor, Tensor], Tensor]] = {
    "mse": lambda _, score, y: (score - y).square(),
    "mae": lambda _, score, y: (score - y).abs(),
    "log_mae": lambda scale, score, y: (scale.logs(score) - scale.logs(y)).abs(),
    "scaled_mae": lambda scale, score, y: (scale.standardized(score) - scale.standardized(y)).abs(),
}
"""The metrics that are a mean over the scores, and the error of one score by each."""


class ScoredTask(Task):
    """The base of tasks that predict numbers. ``forward`` returns ``score`` and the gold ``y``.

    Each has a row for each example. If the rows are nodes, ``sizes`` has each example's number of
    them. If there is a ``baseline``, another method's estimate of ``y``, that is scored too.
    """

    selection = "mse"
    lower_is_better = (*_ERRORS, "q_error", "q_error_90", "loss")
    targets: ClassVar[tuple[str, ...]] = ("y",)
    options: ClassVar[type[Options]] = ScaleOptions

    def __init__(self, encoder: Encoder, scaling: Scale, **head: Any) -> None:
        super().__init__(encoder, **{k: value for k, value in head.items() if value is not None})
        self.scale = scaling
        if scaling.shape or scaling.is_log:
            self.selection = "scaled_mae" if scaling.shape else "log_mae"
        self.measures = self._errors()
        if not scaling.shape:
            self.measures |= {"pearson": Measure(_both, pearson)}
            self.measures |= {"spearman": Measure(_ranks, pearson)}
            self.measures |= {"q_error": Measure(_q_errors, _median)} if scaling.is_positive else {}

    def _errors(self) -> dict[str, Measure]:
        names = dict.fromkeys(("mse", "mae", self.selection))
        return {name: Measure(_summed(_ERRORS[name]), Task.weighted_score) for name in names}

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        """The correlations of vectors are the means over their places."""
        score, y = outputs["score"].double(), outputs["y"].double()
        if not len(y):
            raise ValueError("No example has a score to compare the answers with.")
        columns = _both(self, outputs).view(len(y), 2, -1).unbind(2)
        ranks = [torch.from_numpy(rankdata(column.numpy(), axis=0)) for column in columns]
        scores = {
            name: float(torch.cat([pearson(rows, y.new_ones(1, len(y))) for rows in each]).mean())
            for name, each in (("pearson", columns), ("spearman", ranks))
        }
        scores |= self._sizes_of_errors(score, y)
        if "baseline" in outputs:
            errors = self._sizes_of_errors(outputs["baseline"].double(), y)
            scores |= {f"baseline_{name}": error for name, error in errors.items()}
        return scores

    def _sizes_of_errors(self, score: Tensor, y: Tensor) -> dict[str, float]:
        errors = {name: _ERRORS[name](self.scale, score, y).mean() for name in self._errors()}
        if self.scale.is_positive and (y > 0).any():
            ratios = _ratios(score, y)[y > 0].sort().values
            for name, share in (("q_error", 0.5), ("q_error_90", 0.9)):
                place = share * (len(ratios) - 1)
                errors[name] = ratios[int(place)].lerp(ratios[-int(-place // 1)], place % 1)
        return {name: float(error) for name, error in errors.items()}

    def example_scores(self, outputs: Outputs) -> Tensor:
        """Each example's summed error by the metric ``selection``, and its number of scores."""
        return self.measures[self.selection].rows(self, outputs)

    def errors(self, outputs: Outputs) -> Tensor:
        """How far off each row is, on the scale on which the model has learned."""
        errors = _ERRORS["scaled_mae"](self.scale, outputs["score"], outputs["y"])
        return errors.view(len(errors), -1).mean(1)


def pearson(rows: Tensor, weights: Tensor) -> Tensor:
    """Pearson's r of ``[examples, 2]`` for each weighting; 0 where one side is constant."""
    shares, rows = weights / weights.sum(1, keepdim=True), rows - rows.mean(0)
    means, squares = shares @ rows, shares @ rows.square()
    variances = squares - means.square()
    r = (shares @ rows.prod(1) - means.prod(1)) / variances.prod(1).sqrt()
    return torch.where((variances > 1e-12 * squares).all(1), r, 0.0)


def score_text(score: float | list[float] | None) -> str:
    """A score or a vector as ``gtree predict`` prints it."""
    if isinstance(score, list):
        return " ".join(map(score_text, score))
    return "-" if score is None else format(score, ".2f" if abs(score) >= 0.1 else ".2g")


def _both(_: Task, outputs: Mapping[str, Tensor]) -> Tensor:
    return torch.stack([outputs["score"], outputs["y"]], dim=1).double()


def _ranks(model: Task, outputs: Outputs) -> Tensor:
    return torch.from_numpy(rankdata(_both(model, outputs).numpy(), axis=0))


def _summed(error: Callable[[Scale, Tensor, Tensor], Tensor]) -> Callable[[Any, Outputs], Tensor]:
    def rows(model: ScoredTask, outputs: Outputs) -> Tensor:
        errors = error(model.scale, outputs["score"].double(), outputs["y"].double())
        errors = errors.view(len(errors), -1).mean(1)
        sizes = outputs.get("sizes", torch.ones(len(errors), dtype=torch.long))
        sums = errors.new_zeros(len(sizes)).index_add(0, torch.repeat_interleave(sizes), errors)
        return torch.stack([sums, sizes.double()], dim=1)

    return rows


def _ratios(score: Tensor, y: Tensor) -> Tensor:
    """The q-error of each score: the factor by which it is too high or too low."""
    score, y = score.clamp(min=1e-30), y.clamp(min=1e-30)
    return torch.maximum(score / y, y / score)


def _q_errors(model: Task, outputs: Outputs) -> Tensor:
    score, y = _both(model, outputs).unbind(1)
    return torch.stack([_ratios(score, y), (y > 0).double()], dim=1)


def _median(rows: Tensor, weights: Tensor) -> Tensor:
    """The weighted median of the first column. The second is 0 for a row that does not count."""
    values, order = rows[:, 0].sort()
    below = (weights * rows[:, 1])[:, order].cumsum(1)
    half, last = below[:, -1:] / 2, len(values) - 1
    return (values[(below < half).sum(1)] + values[(below <= half).sum(1).clamp(max=last)]) / 2
