"""The optimisers of a run. A step on a word table costs only the rows that the batch used."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, Adagrad, Adam, AdamW, Optimizer

from gtree.training.settings import Settings


def make_optimizers(
    dense: Sequence[Tensor],
    tables: Sequence[Tensor],
    settings: Settings,
    pretrained: Sequence[Tensor] = (),
) -> list[Optimizer]:
    kind = {"adagrad": Adagrad, "adam": Adam, "sgd": SGD}[settings.optimizer]
    fused = kind is not Adagrad or dense[0].is_cpu or None  # Adagrad is fused on a CPU only.
    optimizers: list[Optimizer] = [
        kind(dense, settings.lr, weight_decay=settings.weight_decay, fused=fused)
    ]
    if tables:
        optimizers.append(
            RowOptimizer(tables, settings.word_lr, settings.word_optimizer == "adagrad")
        )
    if pretrained:
        optimizers.append(AdamW(pretrained, settings.encoder_lr, fused=True))
    return optimizers


def used_rows(table: Tensor) -> tuple[Tensor, Tensor]:
    """The rows of a table's sparse gradient, perhaps repeated, and their values."""
    if table.grad is None:
        return table.new_zeros(0, dtype=torch.long), table.new_zeros(0, *table.shape[1:])
    return table.grad._indices()[0], table.grad._values()


class RowOptimizer(Optimizer):
    """SGD or Adagrad, as in torch, for sparse gradients. It neither sorts nor waits for a GPU."""

    def __init__(self, tables: Sequence[Tensor], lr: float, adagrad: bool) -> None:
        super().__init__(tables, {"lr": lr, "adagrad": adagrad})

    @torch.no_grad()
    def step(self, closure: None = None) -> Any:  # type: ignore[override]
        for group in self.param_groups:
            for table in group["params"]:
                rows, values = used_rows(table)
                if group["adagrad"]:
                    values = self._scaled(table, rows, values)
                table.index_add_(0, rows, values, alpha=-group["lr"])

    def _scaled(self, table: Tensor, rows: Tensor, values: Tensor) -> Tensor:
        state = self.state[table]
        if not state:
            state["sum"] = torch.zeros_like(table)
        # One use of each row, whichever is written last, collects the gradients of all its uses.
        chosen = rows.new_empty(len(table))
        chosen[rows] = torch.arange(len(rows), device=rows.device)
        total = torch.zeros_like(values).index_add_(0, chosen[rows], values)
        state["sum"].index_add_(0, rows, total.square())
        return total.div_(state["sum"].index_select(0, rows).sqrt_().add_(1e-10))
