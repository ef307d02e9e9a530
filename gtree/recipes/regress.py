"""The published experiments on neural architectures, query plans and circuits."""

from typing import Any

from gtree.recipes.common import SYMBOLS
from gtree.tasks import Recipe

_NA = SYMBOLS | {"lr": 0.004, "batch_size": 32, "epochs": 24, "steady_epochs": 10, "lr_decay": 0.8}

_LIKE_DEFAULT = {key: SYMBOLS[key] for key in ("input_dropout", "weight_decay", "clip")}
_LIKE_DEFAULT |= {"average": 0.99}
_EPFL = SYMBOLS | {"hidden": 48, "word_size": 16, "bidirectional": False, "log_inputs": False}
_EPFL |= {"lr": 0.005, "batch_size": 8, "average": 0.99, "scale": "linear"}
_EPFL |= {"epochs": 12, "steady_epochs": 5, "lr_decay": 0.7}


def _na(description: str, **changes: Any) -> Recipe:
    return Recipe(description, "regress", "na", _NA | {"select": "pearson"} | changes)


def _plans(description: str, **changes: Any) -> Recipe:
    return Recipe(description, "regress", "plans", changes)


def _epfl(description: str, **changes: Any) -> Recipe:
    return Recipe(description, "regress", "epfl", _EPFL | changes)


RECIPES = {
    "na": _na("The accuracy of neural architectures, by the default layer", lr=0.002),
    "na-child-sum": _na("The same by Child-Sum", layer="child-sum"),
    "na-dagnn": _na("The same by DAGNN", layer="dagnn", hidden=64),
    "na-gin": _na("Baseline: five layers of GIN", layer="gin", hidden=64, lr=0.002),
    "plans": _plans("The run times of query plans, with default settings"),
    "plans-gin": _plans("Baseline: five layers of GIN", **_LIKE_DEFAULT, layer="gin", hidden=64),
    "plans-bilstm": _plans("Baseline: a BiLSTM", **_LIKE_DEFAULT, layer="bilstm", hidden=48),
    "epfl": _epfl("How often each gate of a circuit is 1, by the default layer"),
    "epfl-alone": _epfl("The same without the estimate from independent inputs", features=[]),
    "epfl-gin": _epfl("Baseline: five layers of GIN", layer="gin", hidden=32),
    "epfl-bilstm": _epfl("Baseline: a BiLSTM", layer="bilstm", hidden=32),
}
