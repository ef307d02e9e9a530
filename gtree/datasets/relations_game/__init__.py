"""The Relations Game (Shanahan et al. 2020): a generator, and the official held-out files."""

from gtree.datasets.relations_game.games import (
    RelationsGame,
    game_split,
    held_out_sets,
    official_relations_game,
)
from gtree.datasets.relations_game.rules import GAMES

__all__ = ["GAMES", "RelationsGame", "game_split", "held_out_sets", "official_relations_game"]
