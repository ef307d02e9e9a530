"""Slots in a treebank, from gold trees and from raw words, beside a pointer and a rule."""

from typing import Any

import torch

from gtree.io.text.spacy import DEFAULT_PIPELINE, describe_pipeline
from gtree.recipes.common import in_folder
from gtree.support.progress import announce
from gtree.tasks import Slots, Task
from gtree.tasks.slots import slots_by_rule
from gtree.tasks.slots.task import exact_match
from gtree.training.data import load_examples
from gtree.training.run import train

_MODELS = {
    "raw.": ("structure", "parsed"),
    "raw.pointer.": ("pointer", "parsed"),
    "": ("structure", "gold"),
    "pointer.": ("pointer", "gold"),
}


def run(data: str, *, out: Any = None, **options: Any) -> dict[str, float]:
    """Train and score all four models. ``out`` gets the TreeHeap that reads raw text.

    The names of the scores on raw words begin with ``raw``.
    """
    describe_pipeline(options.get("pipeline", DEFAULT_PIPELINE))  # Fails now if it is missing.
    metrics: dict[str, float] = {}
    for prefix, (kernel, trees) in _MODELS.items():
        if options.get("progress", True):
            announce(f"Kernel: {kernel}, on {trees} trees")
        placed = in_folder(out, None if prefix == "raw." else f"{kernel}-{trees}", options)
        model = train("slots", data, kernel=kernel, trees=trees, **placed)
        if prefix == "raw.":
            metrics |= _score_the_rule(model, data)
        metrics |= {prefix + name: value for name, value in model.record["metrics"].items()}
    return metrics


def _score_the_rule(model: Task, data: str) -> dict[str, float]:
    """On the model's own parses, and with its groups of sentences."""
    metrics, pipeline = dict[str, float](), model.encoder.config.pipeline
    for split in ("dev", "test"):
        examples = load_examples(Slots, data, split, pipeline)
        parses = list(model.prepare(examples, model.head, pipeline))
        gold = torch.stack([parse.gold[0, :3] for parse in parses])
        groups = torch.cat([model.encode(parse).groups for parse in parses])
        predicted = [slots_by_rule(parse, last_clause=data == "gsd") for parse in parses]
        scores = exact_match(torch.tensor(predicted) == gold, groups)
        metrics |= {f"raw.rule.{split}.{name}": value for name, value in scores.items()}
    return metrics
