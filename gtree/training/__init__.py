"""The training loop, its settings, splits and comparisons.

Names are imported when they are first used, as the command line's help must load no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gtree.tasks import Recipe
    from gtree.training.recipes import RECIPES
    from gtree.training.settings import Settings

__all__ = ["RECIPES", "Recipe", "Settings"]


def __getattr__(name: str) -> Any:
    if name in ("recipes", "settings"):
        return import_module(f"{__name__}.{name}")
    if name in __all__:
        return getattr(__getattr__("settings" if name == "Settings" else "recipes"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
