"""Turns a trained model's answer for an input into a :class:`Scene` that can be drawn."""

from collections.abc import Iterable, Mapping
from typing import Any

from gtree.tasks import Task
from gtree.tasks.explanation import MAX_EXPLAINED
from gtree.tasks.slots.answers import heap_tree
from gtree.viz.scene import Scene

__all__ = ["MAX_EXPLAINED", "explain", "heap_scene"]


def explain(model: Task, given: Any) -> Scene:
    """Return the scene that shows the model's answer for one input."""
    return Scene(**vars(model.explain(given)))


def heap_scene(heaps: Iterable[Mapping[str, Mapping[str, Any]]]) -> Scene:
    """Return a scene that shows heaps as trees. A heap maps slot names to word and probability."""
    return Scene(heap_tree(heaps), style="tree")
