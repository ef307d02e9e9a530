"""The raw input of the tasks on pairs of sentences."""

from typing import Any

from torch_geometric.data import Data

from gtree.graph import join_pair
from gtree.tasks.base import Task, as_text
from gtree.tasks.types import Answer, Pairs


def checked_pairs(inputs: Any) -> list[Any]:
    pairs = list(inputs)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise ValueError("This model takes a list of pairs, such as [('A dog', 'A pet')].")
    return pairs


def parse_pairs(model: Task, inputs: Pairs) -> tuple[list[Answer], list[Data]]:
    """Return each pair's ``text_a`` and ``text_b`` for its answer, and each pair as one graph."""
    pairs = checked_pairs(inputs)
    trees = model.parse([text for pair in pairs for text in pair])
    joined = [join_pair(a, b) for a, b in zip(trees[0::2], trees[1::2], strict=True)]
    return [{"text_a": as_text(a), "text_b": as_text(b)} for a, b in pairs], joined


def has_both(pair: Data) -> bool:
    """Whether both sides of a joined pair have nodes."""
    return len(pair.side.unique()) == 2
