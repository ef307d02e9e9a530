"""Graphs on disk as memory-mapped shards. docs/scale.md gives the format."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save
from safetensors.torch import load_file
from torch_geometric.data import Data

from gtree.graph.columns import Column, starts
from gtree.graph.packed import GraphStore, Indices, PackedGraphs, pack_in_chunks
from gtree.support.files import PathLike, write_whole
from gtree.support.folders import claimed, replacing_files

FORMAT = "gtree-shards"
VERSION = 1

_INDEX = "shards.json"
_SHARD = re.compile(r"shard-[0-9a-f]{32}\.safetensors")
_OURS = re.compile(rf"\.?(shards\.json|{_SHARD.pattern})(\.[0-9a-f]{{32}}\.part)?")
_WINDOW_BYTES = 64_000_000


def write_shards(
    graphs: Iterable[Data],
    folder: PathLike,
    *,
    shard_size: int = 10_000,
    info: dict[str, Any] | None = None,
    overwrite: bool = False,
) -> "Shards":
    """Write graphs to a folder of files, called shards, that can be read without loading them all.

    Only one shard's graphs are in memory at a time. The index is written last, so an interrupted
    call leaves any earlier set of shards usable. Repeating the call finishes the job, and keeps the
    shards that were already written.

    Args:
        graphs: Graphs as for :class:`gtree.PackedGraphs`. A generator will do.
        folder: A new or empty folder, or one that holds shards.
        shard_size: The most graphs in one file.
        info: JSON values to store with the graphs. A data set's ``labels`` are stored in any case.
        overwrite: Replace a complete set of shards.

    Returns:
        The new shards, open for reading.
    """
    path = Path(folder)
    if shard_size < 1:
        raise ValueError(f"shard_size must be at least 1, got {shard_size}.")
    if path.is_file():
        raise ValueError(f"{path} is a file, and shards need a folder.")
    known = {key: getattr(graphs, key) for key in ("labels", "polarity") if hasattr(graphs, key)}
    index: dict[str, Any] = {"format": FORMAT, "version": VERSION, "info": known | (info or {})}
    json.dumps(index)  # Fails now rather than at the end.
    with claimed(path):
        _check_target(path, overwrite=overwrite)
        index |= _write_files(graphs, path, shard_size)
        used = {shard["file"] for shard in index["shards"]}
        with replacing_files(path, lambda name: _SHARD.fullmatch(name) and name not in used) as new:
            (new / _INDEX).write_bytes(json.dumps(index, indent=1).encode())
    return Shards(path)


def _write_files(graphs: Iterable[Data], path: Path, shard_size: int) -> dict[str, Any]:
    """Write the shards beside any earlier ones, and return what the index says of them."""
    shards, columns = [], {}
    for packed in pack_in_chunks(graphs, shard_size):
        arrays = {"sizes": packed.sizes}
        for key, column in packed.columns.items():
            arrays |= {f"{key}.flat": column.flat, f"{key}.start": column.start}
            columns[key] = {"kind": column.kind, "dtype": column.dtype}
        content = save(arrays)
        file = path / _name(hashlib.sha256(content))
        if not _is_intact(file):
            write_whole(file, content)
        shards.append({"file": file.name, "graphs": len(packed), "bytes": len(content)})
    if not shards:
        raise ValueError("There are no graphs to write.")
    return {"columns": columns, "shards": shards}


def holds_shards(folder: PathLike) -> bool:
    """Whether :func:`write_shards` has written to this folder, completely or not."""
    return os.path.isdir(folder) and any(map(_OURS.fullmatch, os.listdir(folder)))


class Shards(GraphStore):
    """A data set of the graphs that :func:`write_shards` wrote, read from disk on demand.

    At most one file is memory-mapped at a time. A file's checksum is tested when it is first read.

    Args:
        folder: The folder of shards.

    Attributes:
        info: The ``info`` that was given to :func:`write_shards`.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).absolute()
        if not (self.folder / _INDEX).is_file():
            if holds_shards(folder):
                raise ValueError(
                    f"The shards in {os.fspath(folder)} are incomplete. Build them again into that "
                    "folder: the finished ones are kept."
                )
            raise ValueError(f"{os.fspath(folder)} holds no shards: it has no {_INDEX}.")
        try:
            index = json.loads((self.folder / _INDEX).read_bytes())
            version: Any = index["version"] if index["format"] == FORMAT else None
            if version <= VERSION:
                self._read_index(index)
                return
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._damaged(f"{_INDEX} is not as gtree wrote it") from None
        raise ValueError(
            f"{os.fspath(folder)} has format version {version}, and this gtree reads up to "
            f"{VERSION}. Upgrade gtree."
        )

    def _read_index(self, index: dict[str, Any]) -> None:
        self.info: dict[str, Any] = dict(index["info"])
        vars(self).update({k: self.info[k] for k in ("labels", "polarity") if k in self.info})
        self._columns = {key: (c["kind"], c["dtype"]) for key, c in index["columns"].items()}
        self._files = [_SHARD.fullmatch(shard["file"])[0] for shard in index["shards"]]  # type: ignore[index]
        self._start = starts([int(shard["graphs"]) for shard in index["shards"]])
        total = sum(shard["bytes"] for shard in index["shards"])
        self.window = min(self.window, _WINDOW_BYTES * len(self) // max(total, 1))
        self._verified: set[int] = set()
        self._mapped: tuple[int, PackedGraphs] | None = None

    def take(self, indices: Indices) -> PackedGraphs:
        ids = self._checked(indices)
        order = ids.argsort(kind="stable")
        by_shard = np.split(ids[order], ids[order].searchsorted(self._start[1:-1]))
        parts = [self._open(k).take(i - self._start[k]) for k, i in enumerate(by_shard) if len(i)]
        packed = PackedGraphs.join(parts or [self._open(0).take([])])
        return packed if (np.diff(ids) >= 0).all() else packed.take(order.argsort())

    def digest(self) -> str:
        return hashlib.sha256("".join(self._files).encode()).hexdigest()  # Names are checksums.

    def __len__(self) -> int:
        return int(self._start[-1])

    def __iter__(self) -> Iterator[Data]:
        return (data for number in range(len(self._files)) for data in self._open(number))

    def _graph(self, index: int) -> Data:
        number = int(self._start.searchsorted(index, "right")) - 1
        return self._open(number)[index - self._start[number]]

    def _open(self, number: int) -> PackedGraphs:
        if (mapped := self._mapped) is not None and mapped[0] == number:
            return mapped[1]
        file = self.folder / self._files[number]
        if not file.is_file() or not (number in self._verified or _is_intact(file)):
            raise self._damaged(f"{file.name} is missing or has changed")
        self._verified.add(number)
        arrays = {name: tensor.numpy() for name, tensor in load_file(file).items()}
        names = {"sizes", *(f"{key}.{part}" for key in self._columns for part in ("flat", "start"))}
        if names != set(arrays) or len(arrays["sizes"]) != np.diff(self._start[number:][:2]):
            raise self._damaged(f"{_INDEX} does not describe {file.name}")
        columns = {
            key: Column(kind, dtype, arrays[f"{key}.flat"], arrays[f"{key}.start"])
            for key, (kind, dtype) in self._columns.items()
        }
        packed = PackedGraphs.from_columns(arrays["sizes"], columns)
        self._mapped = number, packed
        return packed

    def _damaged(self, cause: str) -> ValueError:
        return ValueError(f"The shards in {self.folder} are damaged: {cause}. Build them again.")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_mapped": None}

    def __repr__(self) -> str:
        return f"Shards({len(self)} graphs in {len(self._files)} files)"


def _check_target(path: Path, *, overwrite: bool) -> None:
    names = [name for name in os.listdir(path) if not name.startswith(".")]
    if foreign := [name for name in names if not _OURS.fullmatch(name)]:
        raise ValueError(f"{path} holds {min(foreign)}, which is no shard. Choose an empty folder.")
    if _INDEX in names and not overwrite:
        raise ValueError(
            f"{path} already holds shards. Choose another folder, or replace them with "
            "--overwrite (overwrite=True in Python)."
        )


def _name(digest: Any) -> str:
    return f"shard-{digest.hexdigest()[:32]}.safetensors"


def _is_intact(file: Path) -> bool:
    if not file.is_file():
        return False
    with open(file, "rb") as content:
        return _name(hashlib.file_digest(content, "sha256")) == file.name
