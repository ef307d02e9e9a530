"""Places in a heap. Slot 0 is the root, and slot i has the children 2i + 1 and 2i + 2."""

import torch
from torch import Tensor
from torch.nn.functional import pad

MAX_HEAP_DEPTH = 16

Address = int | str | Tensor
"""A slot number; a path such as ``"RL"``; a slot for each heap; or slot weights, ``[B, S]``."""


def count_slots(depth: int) -> int:
    """Return the number of slots in a heap that reaches ``depth`` steps below its root."""
    if not 0 <= depth <= MAX_HEAP_DEPTH:
        raise ValueError(f"A heap's depth must be from 0 to {MAX_HEAP_DEPTH}, got {depth}.")
    return 2 ** (depth + 1) - 1


def level_of(slot: int) -> int:
    """The steps from the root to a slot."""
    return (slot + 1).bit_length() - 1


def slot_of(path: str) -> int:
    """Return the number of the slot at the end of a path of left and right steps from the root.

    The empty path ``""`` leads to slot 0, and ``"RL"`` to slot 5.
    """
    if set(path.upper()) - {"L", "R"}:
        raise ValueError(f"A path has only the letters L and R, got {path!r}.")
    return int("1" + path.upper().replace("L", "0").replace("R", "1"), 2) - 1


def path_of(slot: int) -> str:
    """Return the path from the root to a slot, such as ``"RL"`` for 5. See :func:`slot_of`."""
    if slot < 0:
        raise ValueError(f"Slots are numbered from 0, got {slot}.")
    return f"{slot + 1:b}"[1:].replace("0", "L").replace("1", "R")


def route(right: Tensor, depth: int) -> Tensor:
    """Turn the probabilities of going right into a soft address: a weight for each slot.

    Args:
        right: ``[B, steps]``, the probability that each step from the root goes right.
        depth: The depth of the heaps; at least ``steps``.

    Returns:
        ``[B, S]``, the probability that the path ends at each of the S slots.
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
