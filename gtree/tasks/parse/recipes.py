"""The untied parser on a treebank's sentences of at most 40 words, and its simpler rivals."""

from typing import Any

from gtree.io.progress import say
from gtree.tasks import Parser
from gtree.tasks.base import tokens
from gtree.tasks.recipe import Comparison, in_folder
from gtree.training.data import load_examples
from gtree.training.run import train

_LONGEST = 40

_RIVALS: list[tuple[str, str, dict[str, Any], dict[str, str]]] = [
    ("The tied net", "parse", {"tied": True}, {"f1": "tied_f1"}),
    (
        "The parser without a grammar",
        "bracket",
        {},
        {"unlabelled_f1": "unlabelled.beam_f1"}
        | {f"{way}_f1": f"unlabelled.{way}_f1" for way in ("greedy", "right_branching", "oracle")},
    ),
]
"""A title, a task, its settings, and the names that its scores get."""


def run(data: str, *, out: Any = None, **options: Any) -> dict[str, float]:
    """``out`` gets the untied parser. The rivals run on CRAFT, whose trees are manual."""
    trees = load_examples(Parser, data, "train", "")
    for split in ("dev", "test"):
        every = load_examples(Parser, data, split, "")
        options[split] = [tree for tree in every if len(tokens(tree)) <= _LONGEST]
    metrics = dict(train("parse", trees, out=out, **options).record["metrics"])
    for title, task, settings, names in _RIVALS if data == "craft" else ():
        if options.get("progress", True):
            say(title)
        scores = train(task, trees, **settings, **in_folder(out, task, options)).record["metrics"]
        for split in ("dev", "test"):
            metrics |= {f"{split}.{new}": scores[f"{split}.{old}"] for old, new in names.items()}
    return metrics


def _cvg(description: str, data: str) -> Comparison:
    return Comparison(description, "parse", data, {"epochs": 4}, __name__)


RECIPES = {
    "craft-cvg": _cvg("The parsers on CRAFT, beside a PCFG", "craft"),
    "gum-cvg": _cvg("A parser of general English, from GUM", "gum"),
}
