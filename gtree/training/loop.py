"""The one training loop. It knows no task by name."""

import math
import time
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.graph import TreeLoader
from gtree.graph.packed import stored
from gtree.io.progress import say, track
from gtree.tasks import Task
from gtree.training.average import Average, assign, copies
from gtree.training.optimizers import make_optimizers
from gtree.training.processes import Processes
from gtree.training.settings import Settings


class Trainer:
    """A model with its batches and optimisers. Several processes share each batch."""

    def __init__(self, model: Task, train: Sequence[Data], settings: Settings) -> None:
        self.processes = processes = Processes(cpu=settings.cpu)
        self.model = model.to(processes.device)
        processes.start_alike(model)
        if processes.rank:
            torch.manual_seed(settings.seed + (processes.rank << 20))  # Its own dropout.
        self.batches = TreeLoader(
            train,
            settings.batch_size,
            max_nodes=settings.max_nodes,
            shuffle=True,
            seed=settings.seed,
            rank=processes.rank,
            world_size=processes.size,
        )
        self.weights: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
        self.tables = [table for table in model.encoder.word_tables() if table.requires_grad]
        self.dense = [p for p in self.weights if not any(p is table for table in self.tables)]
        optimizers = make_optimizers(self.dense, self.tables, settings)
        self.optimizers = [processes.accelerator.prepare(optimizer) for optimizer in optimizers]
        self.average = Average(self.dense, self.tables, settings.average)

    def epoch(self, label: str = "", *, progress: bool = False) -> float:
        """Pass over the training data once, and return the mean loss."""
        self.model.train()
        total, count = torch.zeros((), dtype=torch.float64), len(self.batches.dataset)
        total, own = total.to(self.processes.device), count // self.processes.size
        for batch in track(self.batches, label, own, show=progress, weigh=len):
            total.add_(self._step(batch), alpha=batch.num_graphs)
        return float(self.processes.sum(total)) / count

    def _step(self, batch: Batch) -> Tensor | float:
        processes, loss = self.processes, None
        if batch.num_graphs:
            with processes.accelerator.autocast():
                loss = self.model.loss(self.model(batch.to(processes.device, non_blocking=True)))
            processes.accelerator.backward(loss if batch.share == 1 else loss * batch.share)
        processes.sum_gradients(self.dense, self.tables)
        with self.average.following():
            for optimizer in self.optimizers:
                optimizer.step()
        for weight in self.weights:
            weight.grad = None
        return 0.0 if loss is None else loss.detach()


def fit(
    model: Task,
    train: Sequence[Data],
    dev: Sequence[Data],
    settings: Settings,
    *,
    progress: bool = True,
) -> None:
    """Train on encoded graphs, and leave the model with the weights of its best dev epoch.

    That holds too if an error or Ctrl-C ends the run. ``model.record`` gets ``history`` and
    ``seconds``, and ``best_epoch`` and ``metrics`` as soon as an epoch has been scored.
    """
    trainer, dev = Trainer(model, train, settings), stored(dev)
    processes = trainer.processes
    if progress:
        place = f"{processes.device}" + f" in {processes.size} processes" * (processes.size > 1)
        say(f"Training on {len(train):,} examples, {len(dev):,} for dev, on {place}.")

    history: list[dict[str, Any]] = []
    model.record |= {"history": history, "seconds": 0.0}
    best_score, best_weights = -math.inf, None
    try:
        for epoch in range(1, settings.epochs + 1):
            started, label = time.perf_counter(), f"Epoch {epoch}/{settings.epochs}"
            loss = trainer.epoch(label, progress=progress)
            if not math.isfinite(loss):
                raise ValueError(f"The loss is not finite in epoch {epoch}. Try a lower lr.")

            with trainer.average.applied():
                scores = {f"dev.{k}": value for k, value in processes.score(model, dev).items()}
                score = scores[f"dev.{model.selection}"]
                improved = score > best_score
                if improved:
                    best_score, best_weights = score, copies(trainer.weights)
                    model.record |= {"best_epoch": epoch, "metrics": scores}
            history.append({"epoch": epoch, "loss": loss, **scores})
            seconds = time.perf_counter() - started
            model.record["seconds"] += seconds
            if progress:
                say(
                    f"{label}  loss {loss:.4f}  dev {model.selection} {score:.4f}  "
                    f"{seconds:.1f} s{'  best' if improved else ''}"
                )
    finally:
        if best_weights is not None:
            assign(trainer.weights, best_weights)
        model.eval()
