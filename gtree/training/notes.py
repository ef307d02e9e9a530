"""A run's warnings: about input that it does not use, and about scores that mislead."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from torch import Tensor
from torch_geometric.data import Data

from gtree.io.graphs.inference import describe
from gtree.io.shards import holds_shards
from gtree.support.progress import announce, note
from gtree.tasks import Task, TreeEncoder
from gtree.tasks.base import join_outputs
from gtree.tasks.metrics import by_class
from gtree.training.data import is_named
from gtree.training.judging import one_label_scores
from gtree.training.settings import READING, Settings
from gtree.training.splitting import count_repeats


def note_unused(
    model: Task, example: Data, settings: Settings, given: Collection[str], sources: Sequence[Any]
) -> None:
    """Warn of graph attributes that the model does not read, and of settings without effect.

    ``given`` names the settings that the user chose, and ``sources`` is the data as given.
    """
    notes = []
    if model.targets is not None:  # Otherwise the task may read anything.
        notes += model.encoder.unused(example, settings)
        if isinstance(example.get("node_y"), Tensor) and "node_y" not in model.targets:
            notes.append(f"the task {model.name} does not learn from the graphs' 'node_y'.")
    idle = model.encoder.idle_settings(settings)
    if len(model.inputs) < 2:
        idle.add("pair_column")
    if settings.lr_decay == 1:
        idle.add("steady_epochs")
    if not any(map(_is_file, sources)):
        idle |= set(READING) - set(model.settings)
    for name in sorted(idle & set(given)):
        if getattr(settings, name) not in (None, False) or getattr(type(settings), name):
            notes.append(f"the setting '{name}' has no effect on this run.")
    for text in notes:
        note(text)


def note_repeats(splits: Mapping[str, Sequence[Data]]) -> None:
    """Warn of dev and test examples that the training data has too."""
    others = {split: graphs for split, graphs in splits.items() if split != "train"}
    if not others or not len(splits["train"]) or "image" in splits["train"][0]:
        return
    for split, count in zip(others, count_repeats(splits["train"], others.values()), strict=True):
        if count:
            note(
                f"{count:,} of the {len(others[split]):,} {split} examples repeat a training "
                f"example, which can make the {split} scores too high."
            )


def announce_schema(model: Task) -> None:
    """Print how the model reads graphs, and its layer. A model of sentences prints nothing."""
    encoder = model.encoder
    if isinstance(encoder, TreeEncoder) and encoder.schema is not None:
        for line in (*describe(encoder.schema), f"The layer is {encoder.config.layer}."):
            announce(line)


def against_one_label(model: Any, dev: Sequence[Data]) -> dict[str, Any]:
    """Return the dev scores of always predicting one label, and warn if the model is no better."""
    decisions = model.decisions(join_outputs([outputs for _, outputs in model.run(dev)]))
    always = one_label_scores(model, decisions)
    classes = by_class(model.labels, decisions)
    missed = [
        label for label, scores in classes.items() if scores["examples"] and not scores["recall"]
    ]
    if (
        int((decisions.gold == decisions.predicted).sum()) / len(decisions.gold)
        <= always["accuracy"]
    ):
        note(f"on dev data the model is no more accurate than always {always['label']!r}.")
    elif missed and len(missed) <= 10 and decisions.node is None:
        note(f"the model gets no dev example of {str(missed)[1:-1]} right.")
    return always


def _is_file(source: Any) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return is_path and not is_named(source) and not holds_shards(source)
