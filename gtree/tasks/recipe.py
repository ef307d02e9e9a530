"""An experiment: a task, a data set, and settings that were chosen on dev data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gtree.support.options import layered
from gtree.support.services import service


@dataclass(frozen=True)
class Recipe:
    """An experiment that ``gtree reproduce`` runs by name.

    Attributes:
        description: One line, for the list of recipes.
        task, data, settings: The arguments of :func:`gtree.train`.
    """

    description: str
    task: str
    data: str
    settings: Mapping[str, Any]

    def run(self, **options: Any) -> dict[str, float]:
        """Train with any further options of :func:`gtree.train`; return dev and test scores."""
        model = service("train")(self.task, self.data, **layered(self.settings, options))
        return model.record["metrics"]
