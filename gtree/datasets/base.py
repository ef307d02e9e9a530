"""What all data sets share: find the raw file, read it once, and cache the graphs."""

import copy
import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from torch_geometric.data import Data, Dataset

from gtree.datasets.cache import VERSION, load_graphs, save_graphs
from gtree.datasets.sources import RawFile, fetch
from gtree.io.cache import cache_folder
from gtree.io.progress import say
from gtree.io.text import PathLike

Transform = Callable[[Data], Data]

READERS = 2
"""Raise it when a reader returns something new. If that holds for a published file too, change
its data set's ``variant``."""


class GraphDataset(Dataset):
    """One split of a data set, in memory.

    The cache is named after the raw file's content and :meth:`variant`, so it is never stale.
    It holds the graphs as read; ``pre_transform`` is applied once, after loading.

    Args:
        files: The raw file of each split, or its several files.
        split: ``"train"``, ``"dev"`` or ``"test"``.
        root: A folder of raw data sets, in place of ``GTREE_DATA``.
        transform: Applied at each access.
        pre_transform: Applied once to each graph.
        processes: How many processes parse, if the data set needs spaCy.
    """

    is_cached = True

    def __init__(
        self,
        files: Mapping[str, RawFile | Sequence[RawFile]],
        split: str,
        *,
        root: PathLike | None = None,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        processes: int = 1,
    ) -> None:
        super().__init__(transform=transform)
        name = type(self).__name__
        if split not in files:
            raise ValueError(f"{name} has the splits {', '.join(files)}; got {split!r}.")
        self.split, self.processes = split, processes
        own = files[split]
        raw = [own] if isinstance(own, RawFile) else own
        paths = [fetch(file, root) for file in raw]
        checksum = " ".join(map(_checksum, paths, raw))

        key = hashlib.sha256(f"{VERSION} {checksum} {self.variant()}".encode()).hexdigest()
        cache = cache_folder() / "graphs" / f"{name.lower()}-{split}-{key[:16]}.safetensors"
        graphs = load_graphs(cache) if self.is_cached else None
        if graphs is None:
            graphs = [data for path in paths for data in self.read(path)]
            try:
                if self.is_cached:
                    save_graphs(graphs, cache)
            except OSError as error:
                say(f"Note: {name} could not be cached: {error}")
        self.review(graphs)
        self._graphs = graphs if pre_transform is None else [pre_transform(g) for g in graphs]

    def read(self, path: Path) -> list[Data]:
        raise NotImplementedError

    def review(self, graphs: list[Data]) -> None:
        """Say what a user should know of the graphs, whether they were read or cached."""

    def variant(self) -> str:
        """All that :meth:`read` depends on, besides the file."""
        return ""

    def len(self) -> int:
        return len(self._graphs)

    def get(self, idx: int) -> Data:
        return copy.copy(self._graphs[idx])


def _checksum(path: Path, published: RawFile) -> str:
    with open(path, "rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    if checksum != published.sha256:
        say(f"Note: {path} differs from the published file, so scores may not be comparable.")
        return f"{checksum} {READERS}"
    return checksum
