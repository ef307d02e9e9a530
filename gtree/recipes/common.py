"""Settings and helpers that the recipes of several tasks share."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from gtree.support.options import layered
from gtree.tasks import Recipe

GLOVE = {"vectors": "en_core_web_lg", "lowercase": True}
PARSED = {"pipeline": "en_core_web_lg"}
SYMBOLS: dict[str, Any] = {
    "word_size": 32,
    "optimizer": "adam",
    "input_dropout": 0.0,
    "weight_decay": 0.0,
}
SYMBOLS |= {"average": 0.995, "clip": 1.0, "hidden": 100}
"""For formulas and graphs, which have few symbols and no noise."""


@dataclass(frozen=True)
class Comparison(Recipe):
    """Several models or test sets.

    ``module`` names the module whose ``run(data, **options)`` scores them.
    """

    module: str

    def run(self, **options: Any) -> dict[str, float]:
        return import_module(self.module).run(self.data, **layered(self.settings, options))


def in_folder(out: Any, rival: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of one model of a comparison. A rival is kept only if the run may resume."""
    if rival is None or out is None:
        return {**options, "out": out}
    return {**options, "out": Path(out, ".rivals", rival) if options.get("resume") else None}
