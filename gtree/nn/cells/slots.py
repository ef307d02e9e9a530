"""Ordered children: a slot of the parent for each rank."""

from torch import Tensor


def into_slots(messages: Tensor, index: Tensor, edge_rank: Tensor, size: int, arity: int) -> Tensor:
    """Put each message in the slot of its rank: ``[size, arity, ...]``, zero where none comes."""
    slots = messages.new_zeros(size * arity, *messages.shape[1:])
    return slots.index_add(0, index * arity + edge_rank, messages).unflatten(0, (size, arity))
