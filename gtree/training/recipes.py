"""The recipes of all tasks, by name."""

from gtree.registry import TASKS, resolve
from gtree.tasks.recipe import Comparison, Recipe

__all__ = ["RECIPES", "Comparison", "Recipe", "all_recipes"]

RECIPES: dict[str, Recipe] = {}


def all_recipes() -> dict[str, Recipe]:
    """``RECIPES``, with those of the tasks that have been registered since it was made."""
    for task in TASKS.values():
        recipes = resolve(task.recipes) if isinstance(task.recipes, str) else task.recipes
        RECIPES.update({name: own for name, own in recipes.items() if name not in RECIPES})
    return RECIPES


all_recipes()
