"""The untied parser on a treebank's sentences of at most 40 words, and its simpler rivals."""

from typing import Any

from gtree.recipes.common import Comparison, in_folder
from gtree.support.progress import announce
from gtree.tasks import Parser, Recipe
from gtree.tasks.base import tokens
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
    trees, options = load_examples(Parser, data, "train", ""), options | _short_splits(data)
    metrics = dict(train("parse", trees, out=out, **options).record["metrics"])
    for title, task, settings, names in _RIVALS if data == "craft" else ():
        if options.get("progress", True):
            announce(title)
        scores = train(task, trees, **settings, **in_folder(out, task, options)).record["metrics"]
        for split in ("dev", "test"):
            metrics |= {f"{split}.{new}": scores[f"{split}.{old}"] for old, new in names.items()}
    return metrics


def _short_splits(data: str) -> dict[str, Any]:
    every = {split: load_examples(Parser, data, split, "") for split in ("dev", "test")}
    return {s: [t for t in trees if len(tokens(t)) <= _LONGEST] for s, trees in every.items()}


class _OnShortSentences(Recipe):
    def run(self, **options: Any) -> dict[str, float]:
        return super().run(**_short_splits(self.data) | options)


_GREEDY = {"epochs": 8, "lr_decay": 0.7, "steady_epochs": 5}
_CONTEXT: dict[str, Any] = {"bilstm": 192, "hidden": 32, "optimizer": "adam", "lr": 0.002}
_CONTEXT |= {"weight_decay": 0.0, "clip": 5.0, "lr_decay": 0.6}
_WORDS = _CONTEXT | {"word_size": 100, "word_lr": 0.1, "word_dropout": 0.15}
_WORDS |= {"epochs": 8, "steady_epochs": 4}
_ROBERTA = _CONTEXT | {"encoder": "FacebookAI/roberta-base", "encoder_layers": 6}
_ROBERTA |= {"input_dropout": 0.2, "epochs": 6, "steady_epochs": 3}


def _cvg(description: str, data: str) -> Comparison:
    return Comparison(description, "parse", data, {"epochs": 4}, __name__)


RECIPES = {
    "craft-cvg": _cvg("The parsers on CRAFT, beside a PCFG", "craft"),
    "gum-cvg": _cvg("A parser of general English, from GUM", "gum"),
    "craft-bilstm": _OnShortSentences("The CVG over a BiLSTM", "parse", "craft", _WORDS),
    "craft-context": _OnShortSentences("The same over frozen RoBERTa", "parse", "craft", _ROBERTA),
    "craft-greedy": _OnShortSentences("The greedy parser: no grammar", "greedy", "craft", _GREEDY),
    "gum-greedy": _OnShortSentences("The same for general English", "greedy", "gum", _GREEDY),
}
