"""The published experiments. They call ``gtree.train``, as a user's script does."""

from gtree.recipes import classify, depend, game, pairs, parse, regress, slots, solve, spans

RECIPES = {
    name: recipe
    for module in (classify, regress, pairs, spans, depend, slots, parse, solve, game)
    for name, recipe in module.RECIPES.items()
}
