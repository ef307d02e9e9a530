"""Train on a game's pentominoes, and score each held-out set of objects."""

from typing import Any

from gtree.datasets.relations_game import RelationsGame, game_split, held_out_sets
from gtree.recipes.common import Comparison
from gtree.training.run import train


def run(data: str, *, count: int = 250_000, **options: Any) -> dict[str, float]:
    """``count`` is the number of training images."""
    game = data.removeprefix("relations-")
    held_out = {objects: game_split(game, objects) for objects in held_out_sets(game)}
    model = train("game", RelationsGame(game, count=count), dev=game_split(game, "dev"), **options)
    scores = {f"{name}.accuracy": model.evaluate(s)["accuracy"] for name, s in held_out.items()}
    return model.record["metrics"] | scores


def _between(description: str, **settings: Any) -> Comparison:
    return Comparison(description, "game", "relations-between", settings, __name__)


_PAPER_SGD: dict[str, Any] = {"optimizer": "sgd", "lr": 0.01, "batch_size": 10, "epochs": 4}
_PAPER_SGD |= {"paper_init": True, "average": 0.0}

RECIPES = {
    "relations-between": _between("PrediNet, tested on the official images", epochs=3),
    "relations-between-sgd": _between("The same with the paper's optimiser", **_PAPER_SGD),
}
