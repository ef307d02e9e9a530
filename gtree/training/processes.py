"""The processes of a run that ``torchrun`` or ``accelerate launch`` started, or the only one.

Gradients are summed here rather than by ``DistributedDataParallel``, which cannot send sparse ones
over NCCL, and needs every process to have a part of every batch.
"""

import os
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from accelerate import Accelerator
from torch import Tensor
from torch_geometric.data import Data

from gtree.encoders.base import SCORING_BATCH
from gtree.tasks import Task
from gtree.tasks.base import join_outputs
from gtree.training.optimizers import used_rows


class Processes:
    """Communication among a run's processes. With only one process, nothing is sent."""

    def __init__(self, *, cpu: bool) -> None:
        cpu = cpu or not torch.cuda.is_available()
        launched = int(os.environ.get("WORLD_SIZE", 1)) > 1
        # accelerate fixes its device for the whole process, so a lone run on the CPU places itself.
        self.accelerator = Accelerator(device_placement=False, cpu=cpu and launched)
        self.device = torch.device("cpu") if cpu else self.accelerator.device
        self.rank, self.size = self.accelerator.process_index, self.accelerator.num_processes

    def wait(self) -> None:
        if self.size > 1:
            self.accelerator.wait_for_everyone()

    def start_alike(self, model: Task) -> None:
        for tensor in model.state_dict().values() if self.size > 1 else ():
            dist.broadcast(tensor, 0)

    def collect(self, value: Any) -> list[Any]:
        """Return the list of all processes' values."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def share(self, value: Any) -> Any:
        """Return the first process's value, in every process."""
        return self.collect(None if self.rank else value)[0]

    def sum(self, tensor: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def sum_gradients(self, dense: Sequence[Tensor], tables: Sequence[Tensor]) -> None:
        if self.size == 1:
            return
        grads = [torch.zeros_like(w) if w.grad is None else w.grad for w in dense]
        used = grads[0].new_tensor([weight.grad is not None for weight in dense])
        joined = self.sum(torch.cat([*(grad.flatten() for grad in grads), used]))
        *grads, used = joined.split([*(weight.numel() for weight in dense), len(dense)])
        for weight, grad, anywhere in zip(dense, grads, used.tolist(), strict=True):
            weight.grad = grad.view_as(weight) if anywhere else None
        for table in tables:
            rows, values = used_rows(table)
            counts = torch.cat(self._gather(rows.new_tensor([len(rows)]), [1] * self.size)).tolist()
            rows, values = (torch.cat(self._gather(part, counts)) for part in (rows, values))
            # Coalescing adds repeated rows in a fixed order, so that all copies stay the same.
            grad = torch.sparse_coo_tensor(rows[None], values, table.shape, check_invariants=False)
            table.grad = grad.coalesce()

    def score(self, model: Task, encoded: Sequence[Data]) -> dict[str, float]:
        """Each process runs some of the batches, and all get the metrics of the whole."""
        if self.size == 1:
            return model.score(encoded)
        batches = -(-len(encoded) // SCORING_BATCH)
        begin, end = (
            SCORING_BATCH * (batches * k // self.size) for k in (self.rank, self.rank + 1)
        )
        parts = self.collect([outputs for _, outputs in model.run(encoded[begin:end])])
        return model.metrics(join_outputs([outputs for part in parts for outputs in part]))

    def _gather(self, rows: Tensor, counts: list[int]) -> list[Tensor]:
        padded = torch.cat([rows, rows.new_zeros(max(1, *counts) - len(rows), *rows.shape[1:])])
        parts = [torch.empty_like(padded) for _ in counts]
        dist.all_gather(parts, padded)
        return [part[:count] for part, count in zip(parts, counts, strict=True)]
