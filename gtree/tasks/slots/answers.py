"""From a written heap to an answer."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.graph import from_heads
from gtree.nn.heap import Heap, path_of
from gtree.tasks.slots.gold import EMPTY


def slot_name(slot: int) -> str:
    """Name a slot by its index: ``"root"``, ``"subject"``, ``"object.subject"`` and so on."""
    return ".".join("subject" if step == "L" else "object" for step in path_of(slot)) or "root"


@torch.no_grad()
def decode(heap: Heap) -> tuple[Tensor, Tensor]:
    """Choose each slot's token. The root is never empty; a slot below an empty one always is."""
    nodes, probability = heap.best()
    nodes[:, :1], probability[:, :1] = heap.subheap(0, depth=0).best(empty=False)
    for level in range(2, heap.depth + 1):
        slots = torch.arange(2**level - 1, 2 ** (level + 1) - 1, device=nodes.device)
        nodes[:, slots] = nodes[:, slots].masked_fill(nodes[:, (slots - 1) // 2] < 0, EMPTY)
    return nodes, probability


def named(
    nodes: list[int], probability: list[float], words: list[str], tokens: list[int]
) -> dict[str, dict[str, Any]]:
    return {
        slot_name(slot): {
            "word": None if node == EMPTY else words[node],
            "token": None if node == EMPTY else tokens[node],
            "probability": probability[slot],
        }
        for slot, node in enumerate(nodes)
        if slot < 3 or node != EMPTY
    }


def heap_tree(heaps: Iterable[Mapping[str, Mapping[str, Any]]]) -> Data:
    """The ``heaps`` of an answer as a forest, for a picture."""
    heads, words, tags = list[int](), [], []
    for heap in heaps:
        nodes: dict[str, int] = {}
        for name, slot in heap.items():
            above, _, role = name.rpartition(".")
            nodes[name] = len(heads)
            heads.append(-1 if name == "root" else nodes[above or "root"])
            words.append(slot["word"] or "-")
            tags.append(f"{role} {slot['probability']:.2f}")
    return from_heads(heads, words, tags)
