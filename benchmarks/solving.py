"""Training problems a second for a trained solver's design, and its time to solve one.

python benchmarks/solving.py MODEL [--data math23k]
"""

import argparse
from functools import partial

from timing import hardware, milliseconds

import gtree
from gtree.graph import PackedGraphs
from gtree.tasks import Solver
from gtree.training.data import load_examples
from gtree.training.settings import choose_settings
from gtree.training.trainer import Trainer


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("model")
    flags.add_argument("--data", default="math23k")
    flags.add_argument("--rounds", type=int, default=3)
    options = flags.parse_args()
    model = gtree.load(options.model)
    pipeline = model.encoder.config.pipeline
    problems = list(load_examples(Solver, options.data, "dev", pipeline))[:640]
    texts = [problem.text for problem in problems[:64]]
    solving = {
        "alone": [partial(model.predict, [text]) for text in texts],
        "together": [partial(model.predict, texts)],
    }
    times = milliseconds(solving, options.rounds)

    encoded = PackedGraphs(model.encode_training(Solver.prepare(problems, model.head, pipeline)))
    trainer = Trainer(
        model, encoded, choose_settings(type(model), model.record["settings"] | {"cpu": True})
    )
    epoch = milliseconds({"epoch": [trainer.epoch]}, options.rounds)["epoch"]
    print(f"{model.head['decoder']}, {hardware('cpu')}")
    print(f"Training: {1000 * len(encoded) / epoch:.0f} problems a second")
    print(f"Solving raw text: {times['alone']:.0f} ms for one problem alone, ", end="")
    print(f"{times['together'] / len(texts):.1f} ms each among {len(texts)}")


if __name__ == "__main__":
    main()
