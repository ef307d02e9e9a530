"""How many problems have an equation that the solver can write, without and with the constant 2.

python benchmarks/expressible.py [--data math23k]
"""

import argparse

from gtree.encoders.words import WordEncoder
from gtree.tasks import Solver
from gtree.training.data import NAMED_DEFAULTS, load_splits
from gtree.training.settings import choose_settings


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--data", default="math23k", help="A data set, file or folder of problems.")
    data = flags.parse_args().data
    settings = choose_settings(Solver, NAMED_DEFAULTS.get(data, {}))
    splits = {
        split: list(Solver.prepare(problems, {}, settings.pipeline))
        for split, problems in load_splits(Solver, data, None, None, settings).items()
    }
    encoder = WordEncoder.for_training(splits["train"], settings)
    head = Solver.estimate(splits["train"]) | {"decoder": "tree", "beam": 1}
    solvers = [Solver(encoder, **head, extra_constants=extra) for extra in ("", "2")]
    print("| Split | Problems | Without the constant 2 | With it |")
    for split, problems in splits.items():
        without, with_two = (
            sum(len(solver.encode(problem).target) > 0 for problem in problems)
            for solver in solvers
        )
        print(f"| {split} | {len(problems):,} | {without:,} | {with_two:,} |")


if __name__ == "__main__":
    main()
