"""Mean and standard deviation of recipes' scores over seeds.

    python benchmarks/accuracy.py sst-treelstm sst-bag

Each finished run is added to a JSON Lines file, and a later call carries on from that file.
"""

import argparse
import json
from pathlib import Path
from statistics import mean, stdev

from gtree.training import RECIPES


def scores(recipe: str, seed: int, log: Path) -> dict[str, float]:
    key = {"recipe": recipe, "settings": RECIPES[recipe].settings, "seed": seed}
    for line in log.read_text().splitlines() if log.exists() else ():
        run = json.loads(line)
        if key.items() <= run.items():
            return run["metrics"]
    metrics = RECIPES[recipe].run(seed=seed)
    with log.open("a") as file:
        print(json.dumps(key | {"metrics": metrics}), file=file)
    return metrics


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
