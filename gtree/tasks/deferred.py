"""Outputs for a task whose loss takes work that its scores do not need."""

from collections.abc import Callable

from torch import Tensor


class DeferredLoss(dict[str, Tensor]):
    """The given outputs. ``["loss"]`` is computed only on request, so scoring is spared it."""

    def __init__(self, outputs: dict[str, Tensor], loss: Callable[[], Tensor]) -> None:
        super().__init__(outputs)
        self._loss = loss

    def __missing__(self, key: str) -> Tensor:
        if key != "loss":
            raise KeyError(key)
        return self._loss()
