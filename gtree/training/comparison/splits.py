"""One split of the data for all models and seeds."""

import copy
import hashlib
import json
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch_geometric.data import Data

from gtree.datasets.named import SPLITS
from gtree.io import formats
from gtree.io.shards import Shards
from gtree.support.progress import quietly
from gtree.tasks import Task
from gtree.tasks.classify.label_sets import list_form, written_label
from gtree.training.data import NAMED, Source, files_of, is_named, load_splits, read_as
from gtree.training.settings import Settings
from gtree.training.splitting import content_key, count_repeats, hold_out

_TEST_SHARE = 0.2


def guess_task(data: Any, settings: Settings) -> str:
    """Guess the task from a data set's name, a table's columns or a graph's targets."""
    if is_named(data) and NAMED[data][0]:
        return NAMED[data][0]
    if is_named(data):
        raise ValueError(f"The data set {data} names no task. Name one with --task.")
    file = read_as(data, settings)
    if not hasattr(file, "columns"):
        return _task_of_graph(data[0] if hasattr(data, "__getitem__") and len(data) else Data())
    return formats.guess_task(files_of(file, "train")[0])


def _task_of_graph(data: Data) -> str:
    if isinstance(data, Data) and "span_mask" in data:
        return "spans"
    if not isinstance(data, Data) or "label" in data:
        return "classify"
    if "y" not in data:
        if "node_y" not in data:
            return "classify"
        return "regress" if torch.as_tensor(data.node_y).is_floating_point() else "tag"
    if torch.as_tensor(data.y).is_floating_point():
        return "relate" if "side" in data else "regress"
    return "classify"


def fixed_splits(
    task: type[Task],
    data: Source,
    dev: Source | None,
    test: Source | None,
    settings: Settings,
    *,
    stratified: bool = True,
) -> dict[str, list[Data]]:
    """Return train, dev and test examples, holding out the splits that are not given.

    Phrase labels are removed, since few of the models could use them.
    """
    splits = _loaded(task, data, dev, test, settings)
    for split, share in (("test", _TEST_SHARE), ("dev", settings.dev_share)):
        if split not in splits:
            splits["train"], splits[split] = _split(splits["train"], share, settings, stratified)
    return splits


def folded_splits(
    task: type[Task], data: Source, settings: Settings, folds: int
) -> list[dict[str, list[Data]]]:
    """Pool all splits of the data, and return a split for each fold, which tests on that fold.

    Each fold gets its share of each label, and repeats stay in one fold.
    """
    examples = [d for split in _loaded(task, data, None, None, settings).values() for d in split]
    classes, repeats = _classes(examples), defaultdict[int, list[int]](list)
    for number, example in enumerate(examples):
        repeats[content_key(example)].append(number)
    groups = list(repeats.values())
    if len(groups) < max(folds, 4):
        raise ValueError(f"{len(groups):,} different examples are too few for {folds:,} folds.")
    random.Random(settings.seed).shuffle(groups)
    groups.sort(key=lambda group: classes[group[0]])
    fold_of = {number: place % folds for place, group in enumerate(groups) for number in group}
    splits = []
    for fold in range(folds):
        held = {number for number in fold_of if fold_of[number] == fold}
        rest, test = _learnable(examples, classes, held)
        training, dev = _split(rest, settings.dev_share, settings)
        splits.append({"train": training, "dev": dev, "test": test})
    return splits


def _loaded(
    task: type[Task], data: Source, dev: Source | None, test: Source | None, settings: Settings
) -> dict[str, list[Data]]:
    loaded = load_splits(task, data, dev, test, settings)
    if any(isinstance(graphs, Shards) for graphs in loaded.values()):
        raise ValueError("A comparison keeps its examples in memory. Give it a file, not shards.")
    return {s: _without_phrase_labels(loaded[s]) for s in SPLITS if s in loaded}


def _classes(examples: list[Data]) -> list[str]:
    """Each example's class; ``""`` for all if they have lists of labels, or scores."""
    written = [written_label(data) if "label" in data else "" for data in examples]
    with quietly():
        return written if list_form(set(written)) is None else [""] * len(written)


def _split(
    examples: list[Data], share: float, settings: Settings, stratified: bool = True
) -> tuple[list[Data], list[Data]]:
    classes, numbered = _classes(examples), [copy.copy(data) for data in examples]
    for number, data in enumerate(numbered):
        data.example_number = number
        if not classes[number]:
            del data.label
    if stratified:
        kept, held = hold_out(numbered, share, settings.seed, stratified=True)
    else:
        kept, held = _hold_out_texts(numbered, share, settings.seed)
    order = [data.example_number for data in (*kept, *held)]
    in_order = [examples[i] for i in order], [classes[i] for i in order]
    return _learnable(*in_order, set(range(len(kept), len(order))))


def _learnable(
    examples: list[Data], classes: list[str], held: set[int]
) -> tuple[list[Data], list[Data]]:
    """Return the other examples and the held ones. A class stays where it can be learned."""
    kept = [i for i in range(len(examples)) if i not in held]
    known = {classes[i] for i in kept}
    kept += [i for i in sorted(held) if classes[i] not in known]
    if len(kept) == len(examples):
        raise ValueError(
            "No label is common enough to hold out examples. If the labels are scores, pass "
            "--task regress."
        )
    return [examples[i] for i in kept], [examples[i] for i in sorted(held) if classes[i] in known]


def _hold_out_texts(graphs: list[Data], share: float, seed: int) -> list[list[Data]]:
    """The split of a report that does not say ``stratified``."""
    repeats: dict[int, list[Data]] = {}
    for example in graphs:
        repeats.setdefault(content_key(example), []).append(example)
    parts = hold_out(list(repeats.values()), share, seed)
    return [[data for repeated in part for data in repeated] for part in parts]


def overlap(train: list[Data], test: list[Data]) -> int:
    """Count the test examples whose whole input also occurs in training."""
    return count_repeats(train, [test])[0]


def digest(splits: dict[str, list[Data]]) -> str:
    """Hash the examples, ignoring the path of their file."""
    hashed = hashlib.sha256()
    for split in sorted(splits):
        for data in splits[split]:
            content = [split, data.to_dict() | {"source": None}]
            hashed.update(
                json.dumps(content, sort_keys=True, default=lambda t: t.tolist()).encode()
            )
    return hashed.hexdigest()


def _without_phrase_labels(graphs: Sequence[Data]) -> list[Data]:
    names, copies = getattr(graphs, "labels", None), list(map(copy.copy, graphs))
    for data in copies:
        if "y" not in data and "label" not in data and ("node_y" in data or "node_labels" in data):
            continue  # Its nodes' labels are all that there is to learn.
        if names is not None:
            data.label = names[int(data.y)]
        elif "node_y" in data and "y" in data and not data.y.is_floating_point():
            data.label = written_label(data)
        if "node_y" in data or "node_labels" in data:
            data.tags = [""] * data.num_nodes if "label" in data else data.tags
        del data.node_y, data.node_labels
    return copies
