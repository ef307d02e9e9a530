"""One split of the data for all models and seeds."""

import copy
import hashlib
import json
from collections.abc import Sequence
from typing import Any

from torch_geometric.data import Data

from gtree.io.shards import Shards
from gtree.tasks import Task
from gtree.tasks.guessing import task_of_file, task_of_graph
from gtree.training.data import NAMED, Source, files_of, hold_out, is_named, load_splits, read_as
from gtree.training.settings import Settings

_TEST_SHARE = 0.2


def guess_task(data: Any, settings: Settings) -> str:
    """By a data set's name, a table's columns or a graph's targets."""
    if is_named(data) and NAMED[data][0]:
        return NAMED[data][0]
    if is_named(data):
        raise ValueError(f"The data set {data} names no task. Name one with --task.")
    file = read_as(data, settings)
    if not hasattr(file, "columns"):
        return task_of_graph(data[0] if hasattr(data, "__getitem__") and len(data) else Data())
    return task_of_file(files_of(file, "train")[0])


def fixed_splits(
    task: type[Task], data: Source, dev: Source | None, test: Source | None, settings: Settings
) -> dict[str, list[Data]]:
    """Splits that are not given are held out. Phrase labels go, since few models could use them."""
    loaded = load_splits(task, data, dev, test, settings)
    if any(isinstance(graphs, Shards) for graphs in loaded.values()):
        raise ValueError("A comparison keeps its examples in memory. Give it a file, not shards.")
    splits = {split: _without_phrase_labels(graphs) for split, graphs in loaded.items()}
    for split, share in (("test", _TEST_SHARE), ("dev", settings.dev_share)):
        if split not in splits:
            repeats: dict[tuple[str, ...], list[Data]] = {}
            for example in splits["train"]:
                repeats.setdefault(_text(example), []).append(example)
            parts = hold_out(list(repeats.values()), share, settings.seed)
            kept, held = ([data for own in part for data in own] for part in parts)
            known = {data.get("label") for data in kept}  # A label stays where it can be learned.
            splits["train"] = kept + [data for data in held if data.get("label") not in known]
            splits[split] = [data for data in held if data.get("label") in known]
            if not splits[split]:
                raise ValueError(
                    f"No label is common enough to hold out {split} examples. If the labels are "
                    "scores, pass --task regress."
                )
    return splits


def overlap(train: list[Data], test: list[Data]) -> int:
    seen = set(map(_text, train))
    return sum(_text(data) in seen for data in test)


def digest(splits: dict[str, list[Data]]) -> str:
    """Of the examples, wherever their file lies."""
    found = hashlib.sha256()
    for split in sorted(splits):
        for data in splits[split]:
            content = [split, data.to_dict() | {"source": None}]
            found.update(json.dumps(content, sort_keys=True, default=lambda t: t.tolist()).encode())
    return found.hexdigest()


def _text(data: Data) -> tuple[str, ...]:
    if "wordless" in data:
        tensors = (data[key] for key in ("x", "edge_index", "edge_attr") if key in data)
        return tuple(hashlib.sha256(t.numpy(force=True).tobytes()).hexdigest() for t in tensors)
    return tuple(word.casefold() for word in data.words if word)


def _without_phrase_labels(graphs: Sequence[Data]) -> list[Data]:
    names, copies = getattr(graphs, "labels", None), list(map(copy.copy, graphs))
    for data in copies:
        if "y" not in data and "label" not in data and "node_y" in data:
            continue  # Its nodes' labels are all that there is to learn.
        if names is not None:
            data.label = names[int(data.y)]
        elif "node_y" in data and "y" in data and not data.y.is_floating_point():
            data.label = str(int(data.y))
        if "node_y" in data or "node_labels" in data:
            data.tags = [""] * data.num_nodes if "label" in data else data.tags
        del data.node_y, data.node_labels
    return copies
