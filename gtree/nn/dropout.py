"""Dropout whose mask costs little on a CPU, where torch draws a double for each element."""

import torch
from torch import Tensor

_STEPS = 1 << 16


def dropout(x: Tensor, p: float, training: bool) -> Tensor:
    """As ``torch.nn.functional.dropout``. On a CPU, ``p`` is rounded to a multiple of 2^-16."""
    if not (training and p and x.is_cpu):
        return torch.nn.functional.dropout(x, p, training)
    lost = min(round(p * _STEPS), _STEPS - 1)
    bits = torch.empty(-(-x.numel() // 4), dtype=torch.long).random_(-(1 << 63), None)
    draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
    kept = torch.ge(draws, lost - _STEPS // 2).view(torch.uint8).to(x.dtype)
    return x * kept.mul_(_STEPS / (_STEPS - lost))
