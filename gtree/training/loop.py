"""The one training loop. It knows no task by name."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from torch_geometric.data import Data

from gtree.graph.packed import stored
from gtree.io.progress import say
from gtree.tasks import Task
from gtree.training.average import assign, copies
from gtree.training.journal import Checkpoint, Journal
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
        place = f"{processes.device}" + f" in {processes.size} processes" * (processes.size > 1)
        say(f"Training on {len(train):,} examples, {len(dev):,} for dev, on {place}.")
    if start is not None:
        trainer.restore(start)
        record |= start.values["record"] | {"settings": record["settings"]}
        if progress:
            say(f"Going on after {trainer.epochs} epochs and {trainer.steps:,} steps.")

    def pause() -> None:
        if journal is not None:
            journal.keep(trainer.checkpoint())

    def within_epoch() -> None:
        pause()
        if watch is not None:
            with trainer.average.applied():
                watch(model, trainer.steps)

    metric = settings.select or model.selection
    if metric != model.selection and metric not in (known := processes.score(model, dev)):
        raise ValueError(f"select must be one of {', '.join(known)}; got {metric!r}.")
    selection, sign = f"dev.{metric}", -1 if metric in model.lower_is_better else 1
    try:
        for epoch in range(trainer.epochs + 1, settings.epochs + 1):
            if epoch - record.get("best_epoch", epoch) > (settings.patience or math.inf):
                if progress:
                    say(f"Stopping: no better dev {metric} for {settings.patience} epochs.")
                break
            started, label = time.perf_counter(), f"Epoch {epoch}/{settings.epochs}"
            loss = trainer.epoch(label, progress=progress, pause=within_epoch)
            with trainer.average.applied():
                if not all(weight.isfinite().all() for weight in trainer.weights):
                    raise ValueError(
                        f"The weights are not finite in epoch {epoch}. Try a lower lr."
                    )
                scores = {f"dev.{k}": value for k, value in processes.score(model, dev).items()}
                best = sign * record["metrics"][selection] if trainer.best else -math.inf
                if improved := sign * scores[selection] > best:
                    trainer.best = copies(trainer.weights)
                    record |= {"best_epoch": epoch, "metrics": scores}
            seconds = time.perf_counter() - started
            record["history"].append({"epoch": epoch, "loss": loss, **scores})
            record["seconds"].append(seconds)
            pause()
            notes.log(record)
            if progress:
                say(
                    f"{label}  loss {loss:.4f}  dev {metric} {scores[selection]:.4f}  "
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
