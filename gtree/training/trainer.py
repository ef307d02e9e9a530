"""The steps of training, and all the state that they leave behind."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.graph import TreeLoader
from gtree.storage.journal import Checkpoint
from gtree.support.progress import track
from gtree.tasks import Task
from gtree.training.average import Average, assign, copies
from gtree.training.optimizers import make_optimizers
from gtree.training.processes import Processes
from gtree.training.settings import Settings


class Trainer:
    """A model with its batches and optimisers. Several processes share each batch.

    Attributes:
        epochs: The number of complete epochs.
        steps: The number of steps in the current epoch so far.
        epoch_steps: The number of steps of the last complete epoch.
        best: The weights of the best epoch. The caller sets them.
    """

    def __init__(self, model: Task, train: Sequence[Data], settings: Settings) -> None:
        self.processes = processes = Processes(cpu=settings.cpu)
        self.model, self.settings = model.to(processes.device), settings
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
        pretrained = model.encoder.pretrained
        tuned = set() if pretrained is None else set(pretrained.parameters())
        from_scratch, fine_tuned = (
            [p for p in self.dense if (p in tuned) == is_tuned] for is_tuned in (False, True)
        )
        self.optimizers = make_optimizers(from_scratch, self.tables, settings, fine_tuned)
        self.average = Average(self.dense, self.tables, settings.average)
        self.epochs = self.steps = self.epoch_steps = self._all_steps = 0
        self._rates = [optimizer.param_groups[0]["lr"] for optimizer in self.optimizers]
        self.best: list[Tensor] = []
        self._total = torch.zeros((), dtype=torch.float64, device=processes.device)

    def epoch(
        self, label: str = "", *, progress: bool = False, pause: Callable[[], None] | None = None
    ) -> float:
        """Complete a pass over the training data, and return its mean loss.

        ``pause`` is called every ``checkpoint_every`` steps.
        """
        self.model.train()
        self.batches.epoch, count = self.epochs, len(self.batches.dataset)
        examples_left = max(count - self.steps * self.settings.batch_size, 0) // self.processes.size
        remaining = self.batches.skip(self.steps)
        for batch in track(remaining, label, examples_left or None, show=progress, weigh=len):
            self._set_rates()
            self._total.add_(self._step(batch), alpha=batch.num_graphs)
            self.steps, self._all_steps = self.steps + 1, self._all_steps + 1
            if self.steps % self.settings.checkpoint_every == 0:
                self._finite_total()
                if pause is not None:
                    pause()
        loss = self._finite_total() / count
        self.epochs, self.epoch_steps, self.steps = self.epochs + 1, self.steps, 0
        self._total.zero_()
        return loss

    def checkpoint(self) -> Checkpoint:
        """Return the state from which training can resume. All processes must call it together."""
        tensors = {f"{name}.{i}": t for name, group in self._lists() for i, t in enumerate(group)}
        for number, optimizer in enumerate(self.optimizers):
            for i, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer.{number}.{i}.{key}": t for key, t in state.items()}
        device, scaler = self.processes.device, self.processes.accelerator.scaler
        local = {"total": self._total.cpu(), "random": torch.get_rng_state()}
        if device.type == "cuda":
            local["cuda"] = torch.cuda.get_rng_state(device)
        for rank, theirs in enumerate(self.processes.collect(local)):
            tensors |= {f"process.{rank}.{key}": t for key, t in theirs.items()}
        values = {"record": self.model.record, "epochs": self.epochs, "steps": self.steps}
        values["all_steps"] = self._all_steps
        values["average"] = [self.average.steps, self.average.clock]
        return Checkpoint(tensors, values | {"scaler": scaler and scaler.state_dict()})

    def restore(self, checkpoint: Checkpoint) -> None:
        tensors, values = checkpoint
        self.best = copies(self.weights) if "best.0" in tensors else []
        for name, group in self._lists():
            assign(group, [tensors[f"{name}.{i}"] for i in range(len(group))])
        for number, optimizer in enumerate(self.optimizers):
            state: dict[int, dict[str, Any]] = {}
            for name, tensor in tensors.items():
                if name.startswith(f"optimizer.{number}."):
                    _, _, i, key = name.split(".")
                    state.setdefault(int(i), {})[key] = tensor
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        local, device = f"process.{self.processes.rank}.", self.processes.device
        self._total.copy_(tensors[local + "total"])
        torch.set_rng_state(tensors[local + "random"])
        if device.type == "cuda" and local + "cuda" in tensors:
            torch.cuda.set_rng_state(tensors[local + "cuda"], device)
        if (scaler := self.processes.accelerator.scaler) and values["scaler"]:
            scaler.load_state_dict(values["scaler"])
        self.epochs, self.steps = values["epochs"], values["steps"]
        self._all_steps = values["all_steps"]
        self.average.steps, self.average.clock = values["average"]

    def _set_rates(self) -> None:
        """Warm-up is for all optimisers, and decay for the first."""
        late = max(self.epochs + 1 - self.settings.steady_epochs, 0)
        warm = min(1.0, (self._all_steps + 1) / max(self.settings.warmup, 1))
        for i, (optimizer, rate) in enumerate(zip(self.optimizers, self._rates, strict=True)):
            decay = self.settings.lr_decay**late if i == 0 else 1.0
            optimizer.param_groups[0]["lr"] = rate * decay * warm

    def _lists(self) -> list[tuple[str, list[Tensor]]]:
        average = [*self.average.dense_means, *self.average.table_means, *self.average.stamps]
        return [("weight", self.weights), ("best", self.best), ("average", average)]

    def _finite_total(self) -> float:
        total = float(self.processes.sum(self._total.clone()))
        if not math.isfinite(total):
            raise ValueError(f"The loss is not finite in epoch {self.epochs + 1}. Try a lower lr.")
        return total

    def _step(self, batch: Batch) -> Tensor | float:
        processes, loss = self.processes, None
        if batch.num_graphs:
            with processes.accelerator.autocast():
                loss = self.model.loss(self.model(batch.to(processes.device, non_blocking=True)))
            processes.accelerator.backward(loss if batch.share == 1 else loss * batch.share)
        processes.sum_gradients(self.dense, self.tables)
        self._update()
        for weight in self.weights:
            weight.grad = None
        return 0.0 if loss is None else loss.detach()

    def _update(self) -> None:
        """With fp16, all optimisers share one loss scale, which may change only after the last."""
        scaler = self.processes.accelerator.scaler
        for optimizer in self.optimizers if scaler else ():
            scaler.unscale_(optimizer)
        if self.settings.clip:
            torch.nn.utils.clip_grad_norm_(self.dense, self.settings.clip)
        with self.average.following():
            for optimizer in self.optimizers:
                if not scaler:
                    optimizer.step()
                elif any(weight.grad is not None for weight in optimizer.param_groups[0]["params"]):
                    scaler.step(optimizer)
        if scaler:
            scaler.update()
