"""Sentences a second for any trained parser, and for a CVG what sharing subtrees saves.

python benchmarks/parsing.py MODEL [--data gum] [--words 25]
"""

import argparse
from collections.abc import Callable
from functools import partial
from statistics import mean

import numpy as np
import torch
from timing import hardware, milliseconds

import gtree
from gtree.graph import PackedGraphs
from gtree.tasks import Parser
from gtree.tasks.base import tokens
from gtree.tasks.parse.forest import Forest, members
from gtree.training.data import load_examples

Steps = dict[str, Callable[[], object]]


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


def reranking_steps(model: Parser, sentences: list[list[str]]) -> Steps:
    """The parts of a CVG's work, and the scoring of its lists without shared subtrees."""
    k = model.head["candidates"]
    forests = list(model.grammar.lists(sentences, k))
    shared, apart = (
        PackedGraphs(map(model.encode_list, sentences, own)).collate()
        for own in (forests, map(unshared, forests))
    )
    torch.testing.assert_close(model.score_lists(shared)[0], model.score_lists(apart)[0])
    print(f"A DAG of {k} candidates has {apart.num_nodes / shared.num_nodes:.1f}x fewer nodes")
    return {
        "The lists alone": lambda: list(model.grammar.lists(sentences, k)),
        "Scoring them as a DAG": partial(model.score_lists, shared),
        "Scoring each tree apart": partial(model.score_lists, apart),
    }


@torch.no_grad()
def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("model")
    flags.add_argument("--data", default="gum", help="A treebank of the model's kind.")
    flags.add_argument("--words", type=int, help="Time 32 sentences of this length, not all.")
    flags.add_argument("--rounds", type=int, default=5)
    options = flags.parse_args()
    model = gtree.load(options.model)
    if not model.is_pipeline:
        raise SystemExit("Give the folder of a dependency parser or a phrase parser.")
    sentences = list(map(tokens, load_examples(type(model), options.data, "test", "")))
    if options.words:
        sentences = [words for words in sentences if len(words) == options.words][:32]

    steps: Steps = {
        "From raw text": partial(model.predict, [" ".join(words) for words in sentences]),
        "From words": partial(model.predict, sentences),
    }
    if isinstance(model, Parser):
        steps |= reranking_steps(model, sentences)
    times = milliseconds({name: [step] for name, step in steps.items()}, options.rounds)
    count, length = len(sentences), mean(map(len, sentences))
    print(f"{count:,} sentences of {length:.0f} words on average, {hardware('cpu')}")
    for name, value in times.items():
        print(f"| {name} | {value / count:.2f} ms | {1000 * count / value:,.0f} a second |")


if __name__ == "__main__":
    main()
