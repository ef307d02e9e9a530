"""Outputs for a task whose loss takes work that its scores do not need."""

from collections.abc import Callable

from torch import Tensor


class DeferredLoss(dict[str, Tensor]):
    """Outputs whose ``["loss"]`` is computed only when it is read, so that scoring skips it."""

    def __init__(self, outputs: dict[str, Tensor], loss: Callable[[], Tensor]) -> None:
        super().__init__(outputs)
        self._loss = loss

    def __missing__(self, key: str) -> Tensor:
        if key != "loss":
            raise KeyError(key)
        return self._loss()
