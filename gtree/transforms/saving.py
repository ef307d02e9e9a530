"""Stores transforms as JSON in a model folder. Only gtree's own transforms can be rebuilt."""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any

from torch_geometric.data import Data
from torch_geometric.transforms import Compose

from gtree import transforms

Transform = Callable[[Data], Data]


def as_list(given: Any) -> list[Transform]:
    """Flatten a transform, a ``Compose``, a list of those, or ``None`` into one list."""
    if isinstance(given, Compose | list | tuple):
        return [step for part in getattr(given, "transforms", given) for step in as_list(part)]
    if given is not None and (isinstance(given, type) or not callable(given)):
        raise ValueError(
            f"A transform takes a graph and returns one, as Binarize() does; got {given!r}."
        )
    return [] if given is None else [given]


def describe(steps: Sequence[Transform]) -> list[dict[str, Any]]:
    """Return a dict for each transform: its ``name``, and for gtree's own also ``arguments``."""
    described = []
    for step in steps:
        inner, kind = getattr(step, "func", step), type(step)
        entry: dict[str, Any] = {"name": getattr(inner, "__name__", type(inner).__name__)}
        if isinstance(step, transforms.Vocabulary):
            entry["arguments"] = step.to_dict()
        elif getattr(transforms, kind.__name__, None) is kind:
            values = {name: getattr(step, name) for name in signature(kind).parameters}
            entry["arguments"] = {
                name: list(value) if isinstance(value, tuple | set) else value
                for name, value in values.items()
            }
        described.append(entry)
    return described


def rebuild(described: Sequence[dict[str, Any]]) -> list[Transform]:
    """Make the transforms that :func:`describe` described. They must all be gtree's own."""
    kinds = {name: getattr(transforms, name) for name in transforms.__all__}
    return [kinds[entry["name"]](**entry["arguments"]) for entry in described]
