"""The metrics of the tasks whose answer is a number."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from scipy.stats import rankdata
from torch import Tensor

from gtree.tasks.base import Measure, Outputs, Task


def _ranks(model: Task, outputs: Outputs) -> Tensor:
    return torch.from_numpy(rankdata(model.example_scores(outputs).numpy(), axis=0))


def _squared_errors(model: Task, outputs: Outputs) -> Tensor:
    errors = model.example_scores(outputs).diff().square()
    return torch.cat([errors, torch.ones_like(errors)], dim=1)


class ScoredTask(Task):
    """The base of tasks that predict a number. ``forward`` returns ``score`` and the gold ``y``."""

    selection = "pearson"
    targets = ("y",)
    measures: ClassVar[Mapping[str, Measure]] = {
        "spearman": Measure(_ranks, lambda *both: ScoredTask.weighted_score(*both)),
        "mse": Measure(_squared_errors, Task.weighted_score),
    }

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        both = self.example_scores(outputs)
        ranks, once = _ranks(self, outputs), both.new_ones(1, len(both))
        return {
            "pearson": float(self.weighted_score(both, once)),
            "spearman": float(self.weighted_score(ranks, once)),
            "mse": float(both.diff().square().mean()),
        }

    def example_scores(self, outputs: Outputs) -> Tensor:
        """Each prediction beside its target."""
        return torch.stack([outputs["score"], outputs["y"]], dim=1).double()

    @staticmethod
    def weighted_score(rows: Tensor, weights: Tensor) -> Tensor:
        """Pearson's r, taken as 0 where one side is constant."""
        shares, rows = weights / weights.sum(1, keepdim=True), rows - rows.mean(0)
        means, squares = shares @ rows, shares @ rows.square()
        variances = squares - means.square()
        r = (shares @ rows.prod(1) - means.prod(1)) / variances.prod(1).sqrt()
        return torch.where((variances > 1e-12 * squares).all(1), r, 0.0)


def score_text(score: float | None) -> str:
    return "-" if score is None else format(score, ".2f" if abs(score) >= 0.1 else ".2g")
