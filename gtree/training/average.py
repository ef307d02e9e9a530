"""A running average of the weights, and snapshots of them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from gtree.training.optimizers import used_rows


class Average:
    """An exponential moving average of the weights. With decay 0, it is the weights themselves.

    A step changes only a few rows of a word table. So a row's average is not updated at every step,
    but catches up in one go just before that row changes again.
    """

    def __init__(self, dense: Sequence[Tensor], tables: Sequence[Tensor], decay: float) -> None:
        self.dense, self.tables = (list(dense), list(tables)) if decay else ([], [])
        self.dense_means, self.table_means = copies(self.dense), copies(self.tables)
        self.decay, self.steps = decay, 0
        self.clock = 0.0  # The logarithm of the product of all decays so far.
        self.stamps = [table.new_zeros(len(table), dtype=torch.float64) for table in self.tables]

    @contextmanager
    def following(self) -> Iterator[None]:
        """A context to put around an optimiser step, so that the average follows it."""
        for number, table in enumerate(self.tables):
            self._catch_up(number, used_rows(table)[0])
        yield
        if self.decay:
            self.steps += 1
            decay = min(self.decay, self.steps / (self.steps + 9))  # Soon forgets the random start.
            self.clock += math.log(decay)
            with torch.no_grad():
                torch._foreach_lerp_(self.dense_means, self.dense, 1 - decay)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """A context in which the model has the averaged weights."""
        for number, table in enumerate(self.tables):
            self._catch_up(number, torch.arange(len(table), device=table.device))
        with swapped(self.dense + self.tables, self.dense_means + self.table_means):
            yield

    @torch.no_grad()
    def _catch_up(self, number: int, rows: Tensor) -> None:
        table, mean, stamp = self.tables[number], self.table_means[number], self.stamps[number]
        kept = (self.clock - stamp[rows]).exp().to(table.dtype).unsqueeze(1)
        mean.index_copy_(
            0, rows, table.index_select(0, rows).lerp_(mean.index_select(0, rows), kept)
        )
        stamp.index_fill_(0, rows, self.clock)


@contextmanager
def swapped(weights: Sequence[Tensor], values: Sequence[Tensor]) -> Iterator[None]:
    """A context in which the weights have these values instead of their own."""
    current = copies(weights)
    try:
        assign(weights, values)
        yield
    finally:
        assign(weights, current)


def copies(weights: Sequence[Tensor]) -> list[Tensor]:
    return [weight.detach().clone() for weight in weights]


@torch.no_grad()
def assign(weights: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for weight, value in zip(weights, values, strict=True):
        weight.copy_(value)
