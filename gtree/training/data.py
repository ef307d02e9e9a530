"""From what a user names as data to graphs."""

import os
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch_geometric.data import Data, Dataset

from gtree.datasets import SICK, SST, UD
from gtree.graph.packed import GraphStore
from gtree.io.shards import Shards, holds_shards
from gtree.io.text import PathLike
from gtree.tasks import Task

Source = PathLike | Iterable[Data]
"""The name of a data set, a file, a folder of shards or of splits, or graphs."""

NAMED: dict[str, tuple[str, Callable[[str, str, int], Sequence[Data]]]] = {
    "sst": ("classify", lambda split, *_: SST(split)),
    "sst-binary": ("classify", lambda split, *_: SST(split, binary=True)),
    "sst-dependency": ("classify", lambda split, name, n: SST(split, pipeline=name, processes=n)),
    "sick": ("relate", lambda split, name, n: SICK(split, pipeline=name, processes=n)),
    "ewt": ("slots", lambda split, *_: UD(split)),
    "gsd": ("slots", lambda split, *_: UD(split, treebank="Chinese-GSD-r1.4")),
}

_MOST_HELD_OUT = 10_000

_SPLIT_WORDS = {
    "train": {"train", "training"},
    "dev": {"dev", "val", "valid", "validation", "trial"},
    "test": {"test"},
}


def load_examples(
    task: type[Task], source: Source, split: str, pipeline: str, processes: int = 1
) -> Sequence[Data]:
    """All of a file or of given graphs; ``split`` of a named data set or a folder."""
    if not isinstance(source, str | os.PathLike):
        graphs = source if isinstance(source, Dataset | GraphStore) else list(source)
        unchecked = () if isinstance(graphs, GraphStore) else graphs
        if not len(graphs) or not all(isinstance(data, Data) for data in unchecked):
            raise ValueError("The data must be a name, a file, or graphs as from gtree.from_text.")
        return graphs
    if _is_named(source):
        suited, dataset = NAMED[os.fspath(source)]
        if suited != task.name:
            raise ValueError(f"'{source}' is data for the task {suited}, not {task.name}.")
        return dataset(split, pipeline, processes)
    path = Path(source)
    if not path.exists():
        raise ValueError(f"'{path}' is neither a file nor a data set ({', '.join(NAMED)}).")
    file = _split_file(path, split) if path.is_dir() and not holds_shards(path) else path
    if file is None:
        raise ValueError(f"The folder {path} has no file with '{split}' in its name.")
    return Shards(file) if file.is_dir() else list(task.stream(file, pipeline, processes))


def has_split(source: Source, split: str) -> bool:
    """Whether the source brings this split with it."""
    if not isinstance(source, str | os.PathLike):
        return False
    return _is_named(source) or (Path(source).is_dir() and bool(_split_file(Path(source), split)))


def hold_out(graphs: Sequence[Data], share: float, seed: int) -> tuple[Any, list[Data]]:
    """Split examples at random into those to train on and those held out.

    Of shards, the first part stays on disk: it has a length and can be iterated.
    """
    if len(graphs) < 2:
        raise ValueError("Training needs at least two examples, so that one can be held out.")
    count = min(max(round(share * len(graphs)), 1), len(graphs) - 1)
    on_disk = isinstance(graphs, Shards)
    count = min(count, _MOST_HELD_OUT) if on_disk else count
    held = set(random.Random(seed).sample(range(len(graphs)), count))
    rest = _Rest(graphs, held)
    return rest if on_disk else list(rest), [graphs[i] for i in sorted(held)]


def lasting_name(pipeline: str) -> str:
    """A name for a spaCy pipeline that holds in any working folder."""
    return os.path.abspath(pipeline) if os.path.isdir(pipeline) else pipeline


@dataclass
class _Rest:
    graphs: Sequence[Data]
    held: set[int]

    def __len__(self) -> int:
        return len(self.graphs) - len(self.held)

    def __iter__(self) -> Iterator[Data]:
        return (data for i, data in enumerate(self.graphs) if i not in self.held)


def _is_named(source: PathLike) -> bool:
    """A bare name always means the data set; ``./sst`` means a folder."""
    return isinstance(source, str) and source in NAMED


def _split_file(folder: Path, split: str) -> Path | None:
    def words(file: Path) -> set[str]:
        return set("".join(c if c.isalpha() else " " for c in file.stem.lower()).split())

    visible = (f for f in sorted(folder.iterdir()) if not f.name.startswith("."))
    named = (file for file in visible if words(file) & _SPLIT_WORDS.get(split, {split}))
    files = [file for file in named if file.is_file() or holds_shards(file)]
    if len(files) > 1:
        names = ", ".join(file.name for file in files)
        raise ValueError(f"The folder {folder} has several {split} files: {names}. Name one.")
    return files[0] if files else None
