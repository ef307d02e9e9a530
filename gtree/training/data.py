"""Loads a run's data: a data set's name, a file, a folder or graphs."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from torch_geometric.data import Data, Dataset

from gtree.datasets.named import NAMED, NAMED_DEFAULTS, tasks_of
from gtree.encoders.base import lasting_name
from gtree.graph import Schedule
from gtree.graph.packed import GraphStore
from gtree.graph.plain import completed, follows_convention
from gtree.io.code.notations import NOTATIONS
from gtree.io.folders import files_of, holds_split
from gtree.io.formats import recognized
from gtree.io.tables.examples import named_columns
from gtree.io.text.spacy import DEFAULT_PIPELINE
from gtree.support.files import File, PathLike
from gtree.tasks import TASKS, Task
from gtree.training.settings import Settings
from gtree.training.splitting import hold_out

__all__ = ["NAMED", "NAMED_DEFAULTS", "Source", "hold_out", "lasting_name", "tasks_of"]

Source = PathLike | Iterable[Data]
"""The name of a data set, a file, a folder of files or shards, or graphs."""


def load_splits(
    task: type[Task], data: Source, dev: Source | None, test: Source | None, settings: Settings
) -> dict[str, Any]:
    """Load the training examples, and any dev and test examples that are given or included."""
    splits, pipeline = {}, settings.pipeline
    named = NAMED[data].splits if isinstance(data, str) and is_named(data) and test is None else ()
    further = [(split, None) for split in named if split.startswith("test") and split != "test"]
    for split, given in (("train", data), ("dev", dev), ("test", test), *further):
        if given is not None or has_split(data, split):
            source = read_as(data if given is None else given, settings)
            splits[split] = graphs = load_examples(
                task, source, split, pipeline, settings.processes
            )
            if pipeline == DEFAULT_PIPELINE:  # Stored graphs may say how they were parsed.
                pipeline = getattr(graphs, "info", {}).get("pipeline", pipeline)
            if split == "train" and len(graphs):
                pipeline = _pipeline_after(graphs[0], pipeline)
    return splits


def read_as(source: Any, settings: Settings) -> Any:
    """Wrap a path in a ``File`` with the settings' encoding and columns. All else passes."""
    if not isinstance(source, str | os.PathLike) or isinstance(source, File) or is_named(source):
        return source
    columns = named_columns(settings.text_column, settings.pair_column, settings.label_column)
    return File(source, settings.encoding, columns)


def load_examples(
    task: type[Task], source: Source, split: str, pipeline: str, processes: int = 1
) -> Sequence[Data]:
    """Load examples. ``split`` matters only for a data set, or a folder with a file a split."""
    if not isinstance(source, str | os.PathLike):
        return _given(task, source)
    if is_named(source):
        suited, dataset = NAMED[os.fspath(source)]
        if suited and task.name not in tasks_of(os.fspath(source)):
            raise ValueError(f"'{source}' is data for the task {suited}, not {task.name}.")
        return _given(task, dataset(split, pipeline, processes))
    path = Path(source)
    if not path.exists():
        raise ValueError(f"'{path}' is neither a file nor a data set ({', '.join(NAMED)}).")
    files = files_of(source, split)
    for file in files:
        if (entry := recognized(file)) and (store := entry.store(file)) is not None:
            if len(files) > 1:
                raise ValueError(
                    f"The folder {path} has {entry.holds} beside other {split} data. Name one."
                )
            return _suited(task, store)
    return list(stream_files(task, files, pipeline, processes))


def stream_files(
    task: type[Task], files: Iterable[PathLike], pipeline: str, processes: int = 1
) -> Iterator[Data]:
    """Yield the examples of several files. Formulas are all read in the first file's notation."""
    for file in files:
        data = None
        for data in task.stream(file, pipeline, processes):
            yield data
        pipeline = pipeline if data is None else _pipeline_after(data, pipeline)


def _pipeline_after(example: Data, pipeline: str) -> str:
    return example.notation if example.get("notation") in NOTATIONS else pipeline


def _given(task: type[Task], source: Any) -> Sequence[Data]:
    """Check graphs that are in memory, and add any attributes of the convention that they lack."""
    graphs = source if isinstance(source, Dataset | GraphStore) else list(source)
    unchecked = () if isinstance(graphs, GraphStore) else graphs
    if not len(graphs) or not all(isinstance(data, Data) for data in unchecked):
        raise ValueError("The data must be a name, a file, or a list of PyG graphs.")
    if "edge_index" not in graphs[0] or all(map(follows_convention, unchecked or graphs[:1])):
        return _suited(task, graphs)
    done = _Completed()
    vars(done).update({k: getattr(graphs, k) for k in ("labels", "polarity") if hasattr(graphs, k)})
    for number, data in enumerate(graphs, 1):
        try:
            done.append(copy.copy(completed(data, check=True)))
            done[-1].source = data.get("source", f"Graph {number}")
            Schedule(data.edge_index.long(), done[-1].num_nodes)
        except ValueError as error:
            raise ValueError(f"Graph {number}: {error}") from None
    return done


class _Completed(list[Data]):
    """A list that keeps the names of a data set's labels."""


def _suited(task: type[Task], examples: Sequence[Data]) -> Sequence[Data]:
    first = examples[0] if len(examples) else Data()
    if "image" not in task.inputs and "image" in first and "edge_index" not in first:
        readers = ", ".join(name for name, other in TASKS.items() if "image" in other.inputs)
        raise ValueError(f"Images are data for the task {readers}, not {task.name}.")
    return examples


def has_split(source: Source, split: str) -> bool:
    """Whether the source brings this split with it."""
    if not isinstance(source, str | os.PathLike):
        return False
    if is_named(source):
        return split in NAMED[os.fspath(source)].splits
    return holds_split(source, split)


def is_named(source: PathLike) -> bool:
    """A bare name always means the data set; ``./sst`` means a folder."""
    return isinstance(source, str) and source in NAMED
