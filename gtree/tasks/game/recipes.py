"""Train on a game's pentominoes, and score each held-out set of objects."""

from typing import Any

from gtree.datasets.relations_game import RelationsGame, game_split, held_out_sets
from gtree.training.run import train


def run(data: str, *, count: int = 250_000, **options: Any) -> dict[str, float]:
    """``count`` is the number of training images."""
    game = data.removeprefix("relations-")
    held_out = {objects: game_split(game, objects) for objects in held_out_sets(game)}
    model = train("game", RelationsGame(game, count=count), dev=game_split(game, "dev"), **options)
    scores = {f"{name}.accuracy": model.evaluate(own)["accuracy"] for name, own in held_out.items()}
    return model.record["metrics"] | scores
