"""Mean and standard deviation of recipes' scores over seeds.

    python benchmarks/accuracy.py sst-treelstm sst-bag

Each finished run is added to a JSON Lines file, and a later call carries on from that file.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import mean, stdev

from runs import logged

from gtree.training import RECIPES


def scores(recipe: str, seed: int, log: Path) -> dict[str, float]:
    key = {"recipe": recipe, "settings": RECIPES[recipe].settings, "seed": seed}
    return logged(key, log, partial(RECIPES[recipe].run, seed=seed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="+", choices=RECIPES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--log", type=Path, default=Path("runs.jsonl"))
    options = parser.parse_args()
    for recipe in options.recipes:
        runs = [scores(recipe, seed, options.log) for seed in options.seeds]
        for name in runs[0]:
            values = [run[name] for run in runs]
            spread = f" ± {stdev(values):.4f}" if len(values) > 1 else ""
            each = ", ".join(f"{value:.4f}" for value in values)
            print(f"{recipe}  {name}  {mean(values):.4f}{spread}  ({each})", flush=True)


if __name__ == "__main__":
    main()
