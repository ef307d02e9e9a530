"""The recipes of all tasks, by name."""

from gtree.support.registry import TASKS, resolve
from gtree.tasks.recipe import Comparison, Recipe

__all__ = ["RECIPES", "Comparison", "Recipe", "all_recipes"]

RECIPES: dict[str, Recipe] = {}
"""The experiments that ``gtree reproduce`` can run, by name."""


def all_recipes() -> dict[str, Recipe]:
    """Return ``RECIPES``, after adding those of any tasks that were registered since import."""
    for task in TASKS.values():
        recipes = resolve(task.recipes) if isinstance(task.recipes, str) else task.recipes
        RECIPES.update({name: recipe for name, recipe in recipes.items() if name not in RECIPES})
    return RECIPES


all_recipes()
