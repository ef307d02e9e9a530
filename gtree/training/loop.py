"""The one training loop. It knows no task by name."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor
from torch.optim import SGD, Adagrad, Adam, Optimizer
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from gtree.io.progress import say, track
from gtree.tasks import Task
from gtree.training.settings import Settings


def fit(
    model: Task,
    train: Sequence[Data],
    dev: Sequence[Data],
    settings: Settings,
    *,
    progress: bool = True,
) -> None:
    """Train on encoded graphs, and leave the model with the weights of its best dev epoch.

    That holds too if an error or Ctrl-C ends the run. ``model.record`` gets ``history``, and
    ``best_epoch`` and ``metrics`` as soon as an epoch has been scored.
    """
    # accelerate fixes its device for the whole process, so a run on the CPU places itself.
    accelerator = Accelerator(device_placement=False)
    device = accelerator.device if torch.cuda.is_available() and not settings.cpu else "cpu"
    if accelerator.num_processes > 1:
        raise ValueError("gtree trains in one process; start it without a launcher.")
    order = torch.Generator().manual_seed(settings.seed)
    batches = DataLoader(train, settings.batch_size, shuffle=True, generator=order)
    prepared, batches = accelerator.prepare(model.to(device), batches)
    optimizers = [accelerator.prepare(optimizer) for optimizer in _optimizers(model, settings)]
    weights = [p for p in model.parameters() if p.requires_grad]
    average = _Average(weights, settings.average)
    if progress:
        say(f"Training on {len(train):,} examples, {len(dev):,} for dev, on {device}.")

    history: list[dict[str, Any]] = []
    model.record["history"] = history
    best_score, best_weights = -math.inf, None
    try:
        for epoch in range(1, settings.epochs + 1):
            started, label = time.perf_counter(), f"Epoch {epoch}/{settings.epochs}"
            total = torch.zeros((), device=device)
            prepared.train()
            for batch in track(batches, label, len(batches), show=progress):
                loss = model.loss(prepared(batch.to(device)))
                accelerator.backward(loss)
                with torch.sparse.check_sparse_tensor_invariants(False):
                    for optimizer in optimizers:
                        optimizer.step()
                        optimizer.zero_grad()
                average.update()
                total += loss.detach() * batch.num_graphs
            if not total.isfinite():
                raise ValueError(f"The loss is not finite in epoch {epoch}. Try a lower lr.")

            with average.applied():
                scores = {f"dev.{name}": value for name, value in model.score(dev).items()}
                score = scores[f"dev.{model.selection}"]
                improved = score > best_score
                if improved:
                    best_score, best_weights = score, _copies(weights)
                    model.record |= {"best_epoch": epoch, "metrics": scores}
            history.append({"epoch": epoch, "loss": float(total) / len(train), **scores})
            if progress:
                say(
                    f"{label}  loss {history[-1]['loss']:.4f}  dev {model.selection} {score:.4f}  "
                    f"{time.perf_counter() - started:.1f} s{'  best' if improved else ''}"
                )
    finally:
        if best_weights is not None:
            _assign(weights, best_weights)
        model.eval()


def _optimizers(model: Task, settings: Settings) -> list[Optimizer]:
    tables = model.encoder.word_tables()
    others = [p for p in model.parameters() if not any(p is table for table in tables)]
    kind = Adam if settings.optimizer == "adam" else Adagrad
    optimizers: list[Optimizer] = [kind(others, settings.lr, weight_decay=settings.weight_decay)]
    if words := [table for table in tables if table.requires_grad]:
        word_kind = SGD if settings.word_optimizer == "sgd" else Adagrad
        optimizers.append(word_kind(words, settings.word_lr))
    return optimizers


class _Average:
    """An exponential moving average of the weights; with decay 0, the weights themselves."""

    def __init__(self, weights: Sequence[Tensor], decay: float) -> None:
        self.weights, self.decay, self.steps = weights if decay else [], decay, 0
        self.values = _copies(self.weights)

    @torch.no_grad()
    def update(self) -> None:
        self.steps += 1
        decay = min(self.decay, self.steps / (self.steps + 9))  # Soon forgets the random start.
        for value, weight in zip(self.values, self.weights, strict=True):
            value.lerp_(weight, 1 - decay)

    @contextmanager
    def applied(self) -> Iterator[None]:
        current = _copies(self.weights)
        _assign(self.weights, self.values)
        yield
        _assign(self.weights, current)


def _copies(weights: Sequence[Tensor]) -> list[Tensor]:
    return [weight.detach().clone() for weight in weights]


@torch.no_grad()
def _assign(weights: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for weight, value in zip(weights, values, strict=True):
        weight.copy_(value)
