"""Which node of a tree comes next in prefix order, for many trees at once.

A stack is a ``State`` of tables with a column for each step. ``parent`` and ``sibling`` hold the
steps of a node's parent and left sibling, or -1. ``later`` counts the siblings still to come, and
``resume`` is the nearest of the node and its ancestors that has one. So all the reductions that a
leaf sets off are one lookup.
"""

import torch
from torch import Tensor

from gtree.nn.decoders.base import State


def empty_stack(rows: int, size: int, device: torch.device) -> State:
    tables = torch.full((4, rows, size + 1), -1, device=device)
    stack = dict(zip(("parent", "sibling", "later", "resume"), tables, strict=True))
    return stack | {"open": torch.ones(rows, dtype=torch.long, device=device)}


def push(stack: State, step: int, arity: Tensor) -> None:
    """Fill in the next step's column, given the arity of each row's symbol at this step."""
    finished = stack["resume"][:, step]

    def at(name: str, steps: Tensor) -> Tensor:
        return stack[name].gather(1, steps.clamp(min=0).unsqueeze(1)).squeeze(1)

    descends = arity > 0
    parent = torch.where(descends, step, at("parent", finished))
    later = torch.where(descends, arity, at("later", finished)) - 1
    stack["parent"][:, step + 1], stack["later"][:, step + 1] = parent, later
    stack["sibling"][:, step + 1] = torch.where(descends, -1, finished)
    stack["resume"][:, step + 1] = torch.where(later > 0, step + 1, at("resume", parent))
    stack["open"] = stack["open"] + arity - 1
