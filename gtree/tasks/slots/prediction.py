"""Runs a slots model on raw input: parses it, and reads each sentence once for each predicate."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch_geometric.data import Data

from gtree.io.text.parsers import is_model_folder, load_parser
from gtree.tasks.base import Task
from gtree.tasks.clauses import Clause
from gtree.tasks.slots.by_rule import heaps_by_rule
from gtree.tasks.slots.gold import EMPTY
from gtree.tasks.slots.readings import readings
from gtree.tasks.slots.sentences import split_forest, unlabelled
from gtree.tasks.types import Text


class InputSentence(NamedTuple):
    """One sentence of the inputs.

    Attributes:
        input: The index of the input that holds the sentence.
        tokens: The index of each of the sentence's words within that input.
        tree: The sentence's tree, as the model reads it.
    """

    input: int
    tokens: list[int]
    tree: Data


class FilledHeap(NamedTuple):
    """What one reading of a sentence gives.

    Attributes:
        nodes: The node in each slot, or -1 for an empty slot.
        probabilities: The probability of each slot's choice.
        further: The sentence's other main predicates, each of which needs a reading of its own.
    """

    nodes: list[int]
    probabilities: list[float]
    further: list[int]


def sentences_of(model: Task, inputs: list[Text]) -> list[InputSentence]:
    """Parse the inputs, and split them into sentences."""
    sentences = _split(model.parse(inputs))
    if model.head["trees"] != "parsed":
        return [sentence._replace(tree=unlabelled(sentence.tree)) for sentence in sentences]
    # A given graph's tree and labels need not be the pipeline's, so its words are parsed anew.
    trees = model.parse(
        [s.tree.words if isinstance(inputs[s.input], Data) else s.tree for s in sentences]
    )
    return [s._replace(tree=tree) for s, tree in zip(sentences, trees, strict=True)]


def learned_heaps(model: Task, trees: list[Data]) -> list[list[FilledHeap]]:
    """Fill each sentence's main heap, and then one for each further predicate that it found."""
    main = _fill_heaps(model, [readings(model, tree, [None]) for tree in trees])
    pairs = zip(trees, main, strict=True)
    again = [readings(model, tree, heap.further) for tree, heap in pairs if heap.further]
    others = iter(_fill_heaps(model, again))
    return [[heap, *(next(others) for _ in heap.further)] for heap in main]


def rule_heaps(model: Task, trees: list[Data]) -> list[list[FilledHeap]]:
    """Fill each sentence's heaps by the rule, with the model's probability of each choice."""
    chosen = [heaps_by_rule(tree, model.head["depth"]) for tree in trees]
    encoded = [
        readings(model, tree, [None, *(heap[0] for heap in heaps[1:])]).update(
            {"chosen": torch.tensor(heaps)}
        )
        for tree, heaps in zip(trees, chosen, strict=True)
    ]
    rated = iter(_fill_heaps(model, encoded))
    return [[next(rated) for _ in heaps] for heaps in chosen]


def _fill_heaps(model: Task, encoded: Sequence[Data]) -> list[FilledHeap]:
    """Run the model on graphs from :func:`readings`, and return the heap of each reading."""
    heaps: list[FilledHeap] = []
    for batch, outputs in model.run(encoded):
        masks = outputs["further"].split(batch.sizes.tolist())
        further = (mask.nonzero().flatten().tolist() for mask in masks)
        heaps += map(
            FilledHeap, outputs["nodes"].tolist(), outputs["probability"].tolist(), further
        )
    return heaps


def labelled_forests(model: Task, texts: list[Text]) -> list[Data]:
    """Parse each text. A given graph is parsed anew too, unless the model reads gold trees."""
    if model.head["trees"] == "gold":
        raw = [text for text in texts if not isinstance(text, Data)]
        parses = iter(_parsed(model, raw))
        return model.parse([text if isinstance(text, Data) else next(parses) for text in texts])
    return _parsed(model, texts)


def learned_clauses(model: Task, forests: list[Data]) -> list[list[Clause]]:
    """Find each forest's predicates in one pass, and then the other roles of each in a second."""
    sentences = _split(forests)
    if model.head["trees"] != "parsed":
        sentences = [sentence._replace(tree=unlabelled(sentence.tree)) for sentence in sentences]
    predicates: list[list[int]] = []
    for batch, outputs in model.run([readings(model, s.tree, [None]) for s in sentences]):
        masks = outputs["predicates"].split(batch.sizes.tolist())
        predicates += (mask.nonzero().flatten().tolist() for mask in masks)

    pairs = list(zip(sentences, predicates, strict=True))
    again = [readings(model, sentence.tree, [], verbs) for sentence, verbs in pairs if verbs]
    roles = (row for _, outputs in model.run(again) for row in outputs["roles"].tolist())
    clauses: list[list[Clause]] = [[] for _ in forests]
    for (number, tokens, _), verbs in pairs:
        for predicate in verbs:
            nodes = predicate, *(EMPTY if n == predicate else n for n in next(roles)[1:])
            clauses[number].append(Clause(*(EMPTY if n == EMPTY else tokens[n] for n in nodes)))
    return clauses


def _parsed(model: Task, texts: list[Text]) -> list[Data]:
    """gtree's own parser is called directly, for its offsets: *del* does not spell *de el*."""
    if is_model_folder(model.encoder.pipeline):
        return load_parser(model.encoder.pipeline).parse(texts)
    return model.parse([text.words if isinstance(text, Data) else text for text in texts])


def _split(forests: list[Data]) -> list[InputSentence]:
    return [
        InputSentence(number, tokens, tree)
        for number, forest in enumerate(forests)
        for tokens, tree in split_forest(forest)
    ]
