"""Which epoch is the best: the one with the best dev score, and among those the lowest dev loss."""

import math
from collections.abc import Sequence
from typing import Any

from torch_geometric.data import Data

from gtree.encoders.base import SCORING_BATCH
from gtree.graph import TreeLoader
from gtree.tasks import Task
from gtree.training.average import copies, swapped
from gtree.training.trainer import Trainer


class Selection:
    """Keeps the best epoch's weights in ``trainer.best``, and its scores in the model's record."""

    def __init__(self, trainer: Trainer, dev: Sequence[Data]) -> None:
        self.trainer, self.dev, model = trainer, dev, trainer.model
        self.metric = trainer.settings.select or model.selection
        if self.metric != model.selection:
            known = trainer.processes.score(model, dev)
            if self.metric not in known:
                raise ValueError(f"select must be one of {', '.join(known)}; got {self.metric!r}.")
        self.key, self.sign = (
            f"dev.{self.metric}",
            -1 if self.metric in model.lower_is_better else 1,
        )
        self._best_loss: float | None = None  # It is computed only at a tie.

    def offer(self, epoch: int, scores: dict[str, float]) -> bool:
        """Keep the model's present weights, if they are the best so far."""
        trainer, record, loss = self.trainer, self.trainer.model.record, None
        best = self.sign * record["metrics"][self.key] if trainer.best else -math.inf
        is_better = self.sign * scores[self.key] > best
        if trainer.best and self.sign * scores[self.key] == best:
            if self._best_loss is None:
                with swapped(trainer.weights, trainer.best):
                    self._best_loss = self._loss()
            loss = self._loss()
            is_better = loss < self._best_loss
        if is_better:
            trainer.best, self._best_loss = copies(trainer.weights), loss
            record |= {"best_epoch": epoch, "metrics": scores}
        return is_better

    def epochs_without_gain(self) -> int:
        """Since the best score was first reached. A lower loss alone does not count."""
        record: dict[str, Any] = self.trainer.model.record
        scores = [self.sign * line[self.key] for line in record["history"]]
        return len(scores) - 1 - scores.index(max(scores)) if scores else 0

    def _loss(self) -> float:
        return self.trainer.processes.share(mean_loss(self.trainer.model, self.dev))


def mean_loss(model: Task, encoded: Sequence[Data]) -> float:
    """Return the mean loss of these examples, without dropout."""
    device, total = next(model.parameters()).device, 0.0
    with model.inference():
        for batch in TreeLoader(encoded, SCORING_BATCH):
            total += float(model.loss(model(batch.to(device)))) * batch.num_graphs
    return total / len(encoded)
