"""The recipes by name: gtree's own, and those that users' tasks bring."""

from gtree.support.registry import TASKS, resolve
from gtree.support.services import service
from gtree.tasks import Recipe

RECIPES: dict[str, Recipe] = dict(service("recipes"))
"""The experiments that ``gtree reproduce`` can run, by name."""


def all_recipes() -> dict[str, Recipe]:
    """Return ``RECIPES``, after adding those of any tasks that were registered since import."""
    for task in TASKS.values():
        recipes = resolve(task.recipes) if isinstance(task.recipes, str) else task.recipes
        RECIPES.update({name: recipe for name, recipe in recipes.items() if name not in RECIPES})
    return RECIPES


all_recipes()
