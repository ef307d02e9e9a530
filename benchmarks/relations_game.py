"""Each readout on each game, after the same images: a table of held-out accuracy.

    python benchmarks/relations_game.py [--models predinet mlp1] [--games same] [--sgd]

Each finished run is added to a JSON Lines file, and a later call carries on from that file.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from runs import logged

from gtree.datasets.relations_game import GAMES, held_out_sets
from gtree.recipes import game as games
from gtree.training import RECIPES

RATES = {"mlp1": 0.002, "mlp2": 0.0005, "relation-network": 0.002, "attention": 0.002}
RATES["predinet"] = 0.0004
"""Adam's learning rate for each, chosen on dev data. The Relation Network's is the attention's."""


def cell(runs: list[dict[str, float]], objects: str) -> str:
    values = [100 * run[f"{objects}.accuracy"] for run in runs]
    return f"{mean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--models", nargs="+", choices=RATES, default=list(RATES))
    flags.add_argument("--games", nargs="+", choices=GAMES, default=list(GAMES)[:-1])
    flags.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    flags.add_argument("--images", type=int, default=128_000, help="to train on")
    flags.add_argument("--epochs", type=int, default=1)
    flags.add_argument("--sgd", action="store_true", help="as in the paper, in place of Adam")
    flags.add_argument("--log", type=Path, default=Path("runs.jsonl"))
    options = flags.parse_args()

    def scores(game: str, model: str, seed: int) -> dict[str, float]:
        own: Any = (
            RECIPES["relations-between-sgd"].settings if options.sgd else {"lr": RATES[model]}
        )
        own = own | {"readout": model, "count": options.images, "epochs": options.epochs}
        run = partial(games.run, game, seed=seed, **own)
        return logged({"game": game, "settings": own, "seed": seed}, options.log, run)

    print(f"| Game | Objects | {' | '.join(options.models)} |")
    print("|---" * (2 + len(options.models)) + "|")
    for game in options.games:
        runs = [[scores(game, model, seed) for seed in options.seeds] for model in options.models]
        for objects in held_out_sets(game):
            cells = " | ".join(cell(own, objects) for own in runs)
            print(f"| {game} | {objects} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
