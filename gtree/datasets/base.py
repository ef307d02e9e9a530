"""What all data sets share: find the raw file, read it once, and cache the graphs."""

import copy
import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from torch_geometric.data import Data, Dataset

from gtree.datasets.cache import VERSION, load_graphs, save_graphs
from gtree.datasets.sources import RawFile, fetch
from gtree.support.cache import cache_folder, private_folder
from gtree.support.files import PathLike
from gtree.support.progress import note

Transform = Callable[[Data], Data]

READERS = 2
"""The readers' version, in the cache key of a file that differs from the published one.

Raise it when a reader's output changes. If the output changes for a published file too, also
change that data set's ``variant``.
"""


class GraphDataset(Dataset):
    """Base class of the data sets: one split, held in memory as a list of graphs.

    The graphs are cached on disk. The cache file is named after the raw file's content and
    :meth:`variant`, so it is never stale. ``pre_transform`` is applied after the cache is loaded.

    Args:
        files: For each split, its raw file or files.
        split: ``"train"``, ``"dev"`` or ``"test"``.
        root: A folder to search for the raw files before they are downloaded. By default, the
            folder in the environment variable ``GTREE_DATA``.
        transform: A function that is applied to a graph each time it is accessed.
        pre_transform: A function that is applied to each graph once.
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
        of_split = files[split]
        raw = [of_split] if isinstance(of_split, RawFile) else of_split
        paths = [fetch(file, root) for file in raw]
        checksum = " ".join(map(_checksum, paths, raw))

        key = hashlib.sha256(f"{VERSION} {checksum} {self.variant()}".encode()).hexdigest()
        cache = cache_folder() / "graphs" / f"{name.lower()}-{split}-{key[:16]}.safetensors"
        graphs = load_graphs(cache) if self.is_cached else None
        if graphs is None:
            graphs = [data for path in paths for data in self.read(path)]
            try:
                if self.is_cached:
                    private_folder("graphs")
                    save_graphs(graphs, cache)
            except OSError as error:
                note(f"{name} could not be cached: {error}")
        self.review(graphs)
        self._graphs = graphs if pre_transform is None else [pre_transform(g) for g in graphs]

    def read(self, path: Path) -> list[Data]:
        """Turn one raw file into graphs. Each subclass implements this."""
        raise NotImplementedError

    def review(self, graphs: list[Data]) -> None:
        """Warn of anything that a user should know about the graphs, even cached ones."""

    def variant(self) -> str:
        """Return a string for the cache key that names every option that affects :meth:`read`."""
        return ""

    def len(self) -> int:
        """Return the number of graphs."""
        return len(self._graphs)

    def get(self, idx: int) -> Data:
        """Return a shallow copy of one graph, before ``transform``."""
        return copy.copy(self._graphs[idx])


def _checksum(path: Path, published: RawFile) -> str:
    with open(path, "rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    if checksum != published.sha256:
        note(f"{path} differs from the published file, so scores may not be comparable.")
        return f"{checksum} {READERS}"
    return checksum
