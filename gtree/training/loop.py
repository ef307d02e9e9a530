"""The one training loop. It knows no task by name."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from torch_geometric.data import Data

from gtree.graph.packed import stored
from gtree.storage.journal import Checkpoint, Journal
from gtree.support.progress import announce
from gtree.tasks import Task
from gtree.training.average import assign
from gtree.training.selection import Selection
from gtree.training.settings import Settings
from gtree.training.trainer import Trainer


def fit(
    model: Task,
    train: Sequence[Data],
    dev: Sequence[Data],
    settings: Settings,
    *,
    progress: bool = True,
    journal: Journal | None = None,
    start: Checkpoint | None = None,
    watch: Callable[[Task, int], None] | None = None,
    on_epoch: Callable[[dict[str, Any]], bool | None] | None = None,
) -> None:
    """Train on encoded graphs, and leave the model with the weights of its best dev epoch.

    That holds too if an error or Ctrl-C ends the run. ``model.record`` gets ``history`` and
    ``seconds``, and ``best_epoch`` and ``metrics`` as soon as an epoch has been scored.
    ``journal`` gets checkpoints, and ``start`` is one to go on from. ``watch`` and ``on_epoch``
    are as for :func:`gtree.train`.
    """
    trainer, dev = Trainer(model, train, settings), stored(dev)
    processes, record, notes = trainer.processes, model.record, journal or Journal()
    record |= {"history": [], "seconds": []}
    if progress:
        place = str(processes.device)
        if processes.size > 1:
            place += f" in {processes.size} processes"
        announce(f"Training on {len(train):,} examples, {len(dev):,} for dev, on {place}.")
    if start is not None:
        trainer.restore(start)
        record |= start.values["record"] | {"settings": record["settings"]}
        if progress:
            announce(f"Going on after {trainer.epochs} epochs and {trainer.steps:,} steps.")

    def pause() -> None:
        if journal is not None:
            journal.keep(trainer.checkpoint())

    def show(steps: int) -> None:
        if watch is not None:
            with trainer.average.applied():
                watch(model, steps)

    def within_epoch() -> None:
        pause()
        show(trainer.steps)

    selection = Selection(trainer, dev)
    metric = selection.metric
    try:
        for epoch in range(trainer.epochs + 1, settings.epochs + 1):
            if selection.epochs_without_gain() >= (settings.patience or math.inf):
                if progress:
                    announce(f"Stopping: no better dev {metric} for {settings.patience} epochs.")
                break
            started, label = time.perf_counter(), f"Epoch {epoch}/{settings.epochs}"
            loss = trainer.epoch(label, progress=progress, pause=within_epoch)
            with trainer.average.applied():
                if not all(weight.isfinite().all() for weight in trainer.weights):
                    raise ValueError(
                        f"The weights are not finite in epoch {epoch}. Try a lower lr."
                    )
                scores = {f"dev.{k}": value for k, value in processes.score(model, dev).items()}
                improved = selection.offer(epoch, scores)
            seconds = time.perf_counter() - started
            record["history"].append({"epoch": epoch, "loss": loss, **scores})
            record["seconds"].append(seconds)
            pause()
            notes.log(record)
            if trainer.epoch_steps % settings.checkpoint_every:
                show(trainer.epoch_steps)
            if progress:
                announce(
                    f"{label}  loss {loss:.4f}  dev {metric} {scores[selection.key]:.4f}  "
                    f"{seconds:.1f} s{'  best' if improved else ''}"
                )
            if on_epoch is not None and any(
                processes.collect(bool(on_epoch({**record["history"][-1]})))
            ):
                break
    finally:
        if trainer.best:
            assign(trainer.weights, trainer.best)
        model.eval()
