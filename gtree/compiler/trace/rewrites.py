"""torch functions that are traced as other calls, which give the same.

Each takes the arguments of its function, and returns ``None`` where it does not apply.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from gtree.compiler.private_torch import plain_torch
from gtree.compiler.trace.symbols import Symbol

_MOST_CLASSES = 1024
"""An id's row of an identity matrix is its one-hot code, and that matrix must stay small."""


@lru_cache(maxsize=16)
def _identity(size: int, device: torch.device) -> Tensor:
    with plain_torch():
        return torch.eye(size, dtype=torch.bool, device=device)


def _is_chosen(ids: Any, classes: Any) -> Tensor | None:
    if type(ids) is not Symbol or ids.dtype != torch.long or type(classes) is not int:
        return None
    if not 0 < classes <= _MOST_CLASSES:
        return None
    return torch.nn.functional.embedding(ids, _identity(classes, ids.device))


def _one_hot(input: Tensor, num_classes: int = -1) -> Tensor | None:
    is_chosen = _is_chosen(input, num_classes)
    return None if is_chosen is None else is_chosen.long()


def _gather(input: Tensor, dim: int, index: Tensor, **options: Any) -> Tensor | None:
    """Each row's own columns, by its ids."""
    if options or type(input) is not Symbol or type(input.size(dim)) is not int:
        return None
    columns, ids = input.movedim(dim, -1), index.movedim(dim, -1)
    is_chosen = _is_chosen(ids, input.size(dim))
    if is_chosen is None or columns.shape[:-1] != ids.shape[:-1]:
        return None
    return torch.where(is_chosen, columns.unsqueeze(-2), 0).sum(-1).movedim(-1, dim)


REWRITES: dict[Any, Callable[..., Any]] = {
    torch.is_floating_point: lambda input: input.is_floating_point(),
    torch.numel: lambda input: input.numel(),
    torch.nn.functional.one_hot: _one_hot,
    torch.gather: _gather,
    Tensor.gather: _gather,
}
