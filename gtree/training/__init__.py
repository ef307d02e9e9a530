"""The training loop, model folders and recipes.

Only what the command line needs for its help is imported here, as it loads no torch.
"""

from gtree.training.recipes import RECIPES, Recipe
from gtree.training.settings import Settings

__all__ = ["RECIPES", "Recipe", "Settings"]
