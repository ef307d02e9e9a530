"""The published experiments on relations and aspects."""

RECIPES: dict = {}
