"""Slots and clauses from a treebank's words alone, on the trees of gtree's own parser."""

from typing import Any

from gtree.io.text.parsers import load_parser
from gtree.recipes.common import in_folder
from gtree.recipes.depend import RECIPES as PARSERS
from gtree.support.progress import announce
from gtree.tasks import Slots
from gtree.tasks.clauses import clause_scores, clauses_by_rule
from gtree.tasks.clauses.answers import as_answer
from gtree.tasks.slots.folds import trained_parser
from gtree.tasks.slots.prediction import learned_clauses
from gtree.training.data import load_examples
from gtree.training.run import train


def run(data: str, *, out: Any = None, **options: Any) -> dict[str, float]:
    """TreeHeap's scores have no prefix, and ``out`` gets its model.

    All seeds share one parser, that of the recipe ``DATA-depend`` with seed 0, and its folds.
    """
    training, dev, test = (load_examples(Slots, data, s, "") for s in ("train", "dev", "test"))
    parser = trained_parser(training, dev, PARSERS[f"{data}-depend"].settings)
    words, metrics = [tree.words for tree in test], dict[str, float]()
    gold, parses = list(map(clauses_by_rule, words, test)), load_parser(parser).parse(words)
    for prefix, kernel in (("", "structure"), ("pointer.", "pointer")):
        if options.get("progress", True):
            announce(f"Kernel: {kernel}")
        placed = in_folder(out, kernel if prefix else None, options)
        model = train("slots", data, kernel=kernel, pipeline=parser, **placed)
        metrics |= {prefix + name: value for name, value in model.record["metrics"].items()}
        predicted = list(map(as_answer, words, parses, learned_clauses(model, parses)))
        metrics[f"{prefix}test.clauses.phrase_f1"] = clause_scores(gold, predicted)["phrase_f1"]

    by_rule = clause_scores(gold, list(map(clauses_by_rule, words, parses)))
    metrics |= {f"rule.test.clauses.{name}": value for name, value in by_rule.items()}
    return metrics | {
        f"rule.test.{name}": metrics[f"test.rule_{name}"] for name in ("exact", "all_slots")
    }
