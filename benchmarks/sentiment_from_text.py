"""What an SST model loses when it gets raw text, and a parser's trees in place of the given ones.

python benchmarks/sentiment_from_text.py MODEL... --parsers en_core_web_lg PARSER_FOLDER
"""

import argparse
from statistics import mean, stdev

import gtree
from gtree.datasets import SST
from gtree.tasks.base import tokens
from gtree.transforms import CollapseUnaries


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("models", nargs="+", help="Models trained on SST, one for each seed.")
    flags.add_argument("--parsers", nargs="+", required=True, help="Pipelines or parsers' folders.")
    options = flags.parse_args()
    given = SST("test")
    gold = [given.labels[int(tree.y)] for tree in given]
    texts = [" ".join(tokens(tree)) for tree in given]
    trees = {"The given trees": list(given)}
    for parser in options.parsers:  # No tree of SST has a phrase with one child.
        trees[parser] = list(map(CollapseUnaries(), gtree.from_text(texts, parser)))

    accuracy: dict[str, list[float]] = {source: [] for source in trees}
    for model in map(gtree.load, options.models):
        for source, own in trees.items():
            pairs = zip(model.predict(own), gold, strict=True)
            accuracy[source].append(100 * mean(answer["label"] == label for answer, label in pairs))
    for source, values in accuracy.items():
        spread = f" ± {stdev(values):.1f}" if len(values) > 1 else ""
        print(f"| {source} | {mean(values):.1f}{spread} |")


if __name__ == "__main__":
    main()
