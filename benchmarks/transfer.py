"""How fast the column patterns are learned with the frozen parts of a model of between.

python benchmarks/transfer.py [--chart docs/transfer.svg]
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from runs import logged

import gtree
from gtree.datasets.relations_game import RelationsGame, game_split
from gtree.viz.plots import as_svg

READINGS = 16

STAGES: dict[str, dict[str, Any]] = {
    "CNN and PrediNet frozen": {"reuse_parts": "all", "lr": 0.002},
    "Only the CNN frozen": {"reuse_parts": "cnn"},
    "From scratch": {"reuse": None},
}
"""The learning rates were chosen on dev data."""


def curves(source: str, images: int, seed: int) -> dict[str, list[float]]:
    """For each stage, the accuracy on hexominoes at even steps."""
    train = partial(gtree.train, "game", epochs=1, seed=seed)
    columns, held_out = RelationsGame("columns", count=images), game_split("columns", "hexominoes")

    def curve(**settings: Any) -> list[float]:
        found: list[float] = []
        train(
            columns,
            dev=game_split("columns", "dev"),
            batch_size=32,
            checkpoint_every=images // 32 // READINGS,
            watch=lambda model, _: found.append(model.evaluate(held_out)["accuracy"]),
            **settings,
        )
        return found[:READINGS]

    with TemporaryDirectory() as folder:
        train(RelationsGame(source, count=images), dev=game_split(source, "dev"), out=folder)
        return {name: curve(**{"reuse": folder} | own) for name, own in STAGES.items()}


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--sources", nargs="+", default=["between"])
    flags.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    flags.add_argument("--images", type=int, default=128_000, help="for each stage")
    flags.add_argument("--log", type=Path, default=Path("runs.jsonl"))
    flags.add_argument("--chart", type=Path)
    options = flags.parse_args()

    seen = options.images * np.arange(1, READINGS + 1) / READINGS / 1000
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    panels = figure.subplots(1, len(options.sources), sharey=True, squeeze=False)[0]
    for axes, source in zip(panels, options.sources, strict=True):
        key = {"transfer": source, "images": options.images, "stages": STAGES}
        runs = [
            logged(key | {"seed": seed}, options.log, partial(curves, source, options.images, seed))
            for seed in options.seeds
        ]
        for name in STAGES:
            own = 100 * np.array([run[name] for run in runs])
            axes.plot(seen, own.mean(0), label=name)
            axes.fill_between(seen, own.min(0), own.max(0), alpha=0.2)
            cells = (f"{own[:, i].mean():.1f} at {seen[i]:g}k" for i in (0, 3, -1))
            print(f"{source}, {name}: {', '.join(cells)}")
        axes.set(title=f"First trained on {source}", xlabel="Thousands of column images")
    panels[0].set_ylabel("Accuracy on hexominoes, %")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    if options.chart:
        options.chart.write_text(as_svg(figure), encoding="utf-8")


if __name__ == "__main__":
    main()
