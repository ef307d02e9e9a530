"""Published experiments, each a task, a data set and settings that were chosen on dev data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Recipe:
    description: str
    task: str
    data: str
    settings: Mapping[str, Any]

    def run(self, **options: Any) -> dict[str, float]:
        """Train with any further options of :func:`gtree.train`; return dev and test scores."""
        from gtree.training.run import train

        return train(self.task, self.data, **{**self.settings, **options}).record["metrics"]


RECIPES: dict[str, Recipe] = {}
