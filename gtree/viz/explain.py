"""What a trained model makes of an input, as a scene."""

from collections.abc import Iterable, Mapping
from typing import Any

from gtree.tasks import Task
from gtree.tasks.explanation import MAX_EXPLAINED
from gtree.tasks.slots.answers import heap_tree
from gtree.viz.scene import Scene

__all__ = ["MAX_EXPLAINED", "explain", "heap_scene"]


def explain(model: Task, given: Any) -> Scene:
    return Scene(**vars(model.explain(given)))


def heap_scene(heaps: Iterable[Mapping[str, Mapping[str, Any]]]) -> Scene:
    """From heaps whose slots have names, words and probabilities."""
    return Scene(heap_tree(heaps), style="tree")
