"""From what a user names as data to lists of graphs."""

import os
import random
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from torch_geometric.data import Data, Dataset

from gtree.datasets import SICK, SST
from gtree.io.text import PathLike
from gtree.tasks import Task

Source = PathLike | Iterable[Data]
"""The name of a data set, a file, a folder with one file for each split, or graphs."""

NAMED: dict[str, tuple[str, Callable[[str, str], Sequence[Data]]]] = {
    "sst": ("classify", lambda split, pipeline: SST(split)),
    "sst-binary": ("classify", lambda split, pipeline: SST(split, binary=True)),
    "sst-dependency": ("classify", lambda split, pipeline: SST(split, pipeline=pipeline)),
    "sick": ("relate", lambda split, pipeline: SICK(split, pipeline=pipeline)),
}

_SPLIT_WORDS = {
    "train": {"train", "training"},
    "dev": {"dev", "val", "valid", "validation", "trial"},
    "test": {"test"},
}


def load_examples(task: type[Task], source: Source, split: str, pipeline: str) -> Sequence[Data]:
    """All of a file or of given graphs; ``split`` of a named data set or a folder."""
    if not isinstance(source, str | os.PathLike):
        graphs = source if isinstance(source, Dataset) else list(source)
        if not len(graphs) or not all(isinstance(data, Data) for data in graphs):
            raise ValueError("The data must be a name, a file, or graphs as from gtree.from_text.")
        return graphs
    if _is_named(source):
        suited, dataset = NAMED[os.fspath(source)]
        if suited != task.name:
            raise ValueError(f"'{source}' is data for the task {suited}, not {task.name}.")
        return dataset(split, pipeline)
    path = Path(source)
    if not path.exists():
        raise ValueError(f"'{path}' is neither a file nor a data set ({', '.join(NAMED)}).")
    file = _split_file(path, split) if path.is_dir() else path
    if file is None:
        raise ValueError(f"The folder {path} has no file with '{split}' in its name.")
    return task.read(file, pipeline)


def has_split(source: Source, split: str) -> bool:
    """Whether the source brings this split with it."""
    if not isinstance(source, str | os.PathLike):
        return False
    return _is_named(source) or (Path(source).is_dir() and bool(_split_file(Path(source), split)))


def hold_out(graphs: Sequence[Data], share: float, seed: int) -> tuple[list[Data], list[Data]]:
    """Split examples at random into those to train on and those held out."""
    if len(graphs) < 2:
        raise ValueError("Training needs at least two examples, so that one can be held out.")
    count = min(max(round(share * len(graphs)), 1), len(graphs) - 1)
    held = set(random.Random(seed).sample(range(len(graphs)), count))
    return [g for i, g in enumerate(graphs) if i not in held], [graphs[i] for i in sorted(held)]


def _is_named(source: PathLike) -> bool:
    """A bare name always means the data set; ``./sst`` means a folder."""
    return isinstance(source, str) and source in NAMED


def _split_file(folder: Path, split: str) -> Path | None:
    def words(file: Path) -> set[str]:
        return set("".join(c if c.isalpha() else " " for c in file.stem.lower()).split())

    visible = (f for f in sorted(folder.iterdir()) if f.is_file() and not f.name.startswith("."))
    files = [file for file in visible if words(file) & _SPLIT_WORDS.get(split, {split})]
    if len(files) > 1:
        names = ", ".join(file.name for file in files)
        raise ValueError(f"The folder {folder} has several {split} files: {names}. Name one.")
    return files[0] if files else None
