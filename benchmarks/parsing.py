"""Sentences a second for a trained parser, and what sharing subtrees saves.

python benchmarks/parsing.py MODEL [--data gum]
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from timing import hardware, milliseconds

import gtree
from gtree.graph import PackedGraphs
from gtree.tasks import Parser
from gtree.tasks.base import tokens
from gtree.tasks.parse.forest import Forest, members
from gtree.training.data import load_examples


def unshared(forest: Forest) -> Forest:
    """The same candidates, each with nodes of its own."""
    candidate, node = members(forest.children, forest.roots)
    size = len(forest.nodes)
    keys = np.sort(candidate * size + node)
    nodes = forest.nodes[keys % size]
    children = keys.searchsorted((keys // size * size)[:, None] + nodes[:, 1:3])
    nodes[:, 1:3] = np.where(nodes[:, 1:3] < 0, -1, children)
    roots = keys.searchsorted(np.arange(len(forest.roots)) * size + forest.roots)
    return Forest(nodes, roots, forest.log_prob)


@torch.no_grad()
def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("model")
    flags.add_argument("--data", default="gum")
    flags.add_argument("--words", type=int, default=25)
    flags.add_argument("--rounds", type=int, default=5)
    options = flags.parse_args()
    model = gtree.load(options.model)
    if not isinstance(model, Parser):
        raise SystemExit("Give a model from: gtree train parse")
    every = map(tokens, load_examples(Parser, options.data, "test", ""))
    sentences = [words for words in every if len(words) == options.words][:32]
    k = model.head["candidates"]

    forests = list(model.grammar.lists(sentences, k))
    shared, apart = (
        PackedGraphs(map(model.encode_list, sentences, own)).collate()
        for own in (forests, map(unshared, forests))
    )
    torch.testing.assert_close(model.score_lists(shared)[0], model.score_lists(apart)[0])
    texts = [" ".join(words) for words in sentences]
    steps: dict[str, Callable[[], object]] = {
        "Raw text to brackets": partial(model.predict, texts),
        "Words to brackets": partial(model.predict, sentences),
        "The lists alone": lambda: list(model.grammar.lists(sentences, k)),
        "Scoring them as a DAG": partial(model.score_lists, shared),
        "Scoring each tree apart": partial(model.score_lists, apart),
    }
    times = milliseconds({name: [step] for name, step in steps.items()}, options.rounds)
    print(f"{len(sentences)} sentences of {options.words} words, {k} candidates, {hardware('cpu')}")
    for name, value in times.items():
        print(
            f"| {name} | {value / len(texts):.2f} ms | {1000 * len(texts) / value:,.0f} a second |"
        )
    *_, dag, trees = times.values()
    print(
        f"Sharing: {apart.num_nodes / shared.num_nodes:.1f}x fewer nodes, {trees / dag:.1f}x faster"
    )


if __name__ == "__main__":
    main()
