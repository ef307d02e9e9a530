"""The published experiments on neural architectures."""

from typing import Any

from gtree.recipes.common import SYMBOLS
from gtree.tasks import Recipe

_NA = SYMBOLS | {"lr": 0.004, "batch_size": 32, "epochs": 24, "steady_epochs": 10, "lr_decay": 0.8}


def _na(description: str, **changes: Any) -> Recipe:
    return Recipe(description, "regress", "na", _NA | {"select": "pearson"} | changes)


RECIPES = {
    "na": _na("The accuracy of neural architectures, by the default layer", lr=0.002),
    "na-child-sum": _na("The same by Child-Sum", layer="child-sum"),
    "na-dagnn": _na("The same by DAGNN", layer="dagnn", hidden=64),
    "na-gin": _na("Baseline: five layers of GIN", layer="gin", hidden=64, lr=0.002),
}
