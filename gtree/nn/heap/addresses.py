"""Places in a heap. Slot 0 is the root, and slot i has the children 2i + 1 and 2i + 2."""

import torch
from torch import Tensor
from torch.nn.functional import pad

MAX_HEAP_DEPTH = 16

Address = int | str | Tensor
"""A slot; a path such as ``"RL"``; a slot for each heap, ``[B]``; or their weights, ``[B, S]``."""


def count_slots(depth: int) -> int:
    """The slots of a heap that reaches ``depth`` steps below its root."""
    if not 0 <= depth <= MAX_HEAP_DEPTH:
        raise ValueError(f"A heap's depth must be from 0 to {MAX_HEAP_DEPTH}, got {depth}.")
    return 2 ** (depth + 1) - 1


def level_of(slot: int) -> int:
    """The steps from the root to a slot."""
    return (slot + 1).bit_length() - 1


def slot_of(path: str) -> int:
    """The slot that steps to the left and right lead to: 0 for ``""``, 5 for ``"RL"``."""
    if set(path.upper()) - {"L", "R"}:
        raise ValueError(f"A path has only the letters L and R, got {path!r}.")
    return int("1" + path.upper().replace("L", "0").replace("R", "1"), 2) - 1


def path_of(slot: int) -> str:
    """The inverse of :func:`slot_of`."""
    if slot < 0:
        raise ValueError(f"Slots are numbered from 0, got {slot}.")
    return f"{slot + 1:b}"[1:].replace("0", "L").replace("1", "R")


def route(right: Tensor, depth: int) -> Tensor:
    """A soft path as a soft address in heaps of this depth.

    ``right [B, steps]`` holds each step's probability of going right. The result is ``[B, S]``.
    """
    if right.dim() != 2 or right.size(1) > depth:
        raise ValueError(
            f"A soft path needs shape [heaps, at most {depth} steps], got {list(right.shape)}."
        )
    reached = right.new_ones(len(right), 1)
    for turn in right.unsqueeze(2).unbind(1):
        reached = torch.stack([reached * (1 - turn), reached * turn], dim=2).flatten(1)
    above = reached.size(1) - 1
    return pad(reached, (above, count_slots(depth) - above - reached.size(1)))


def levels(values: Tensor) -> tuple[Tensor, ...]:
    """Cut ``[rows, S, ...]`` into one piece for each level, from the root down."""
    return values.split([2**level for level in range(values.size(1).bit_length())], dim=1)
