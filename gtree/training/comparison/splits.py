"""One split of the data for all models and seeds."""

import copy
import hashlib
import json
from collections.abc import Sequence
from typing import Any

import torch
from torch_geometric.data import Data

from gtree.datasets.named import SPLITS
from gtree.io import formats
from gtree.io.shards import Shards
from gtree.tasks import Task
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
        return "tag" if "node_y" in data else "classify"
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
    loaded = load_splits(task, data, dev, test, settings)
    if any(isinstance(graphs, Shards) for graphs in loaded.values()):
        raise ValueError("A comparison keeps its examples in memory. Give it a file, not shards.")
    splits = {s: _without_phrase_labels(loaded[s]) for s in SPLITS if s in loaded}
    for split, share in (("test", _TEST_SHARE), ("dev", settings.dev_share)):
        if split not in splits:
            if stratified:
                kept, held = hold_out(splits["train"], share, settings.seed, stratified=True)
            else:
                kept, held = _hold_out_texts(splits["train"], share, settings.seed)
            known = {data.get("label") for data in kept}  # A label stays where it can be learned.
            splits["train"] = kept + [data for data in held if data.get("label") not in known]
            splits[split] = [data for data in held if data.get("label") in known]
            if not splits[split]:
                raise ValueError(
                    f"No label is common enough to hold out {split} examples. If the labels are "
                    "scores, pass --task regress."
                )
    return splits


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
            data.label = str(int(data.y))
        if "node_y" in data or "node_labels" in data:
            data.tags = [""] * data.num_nodes if "label" in data else data.tags
        del data.node_y, data.node_labels
    return copies
