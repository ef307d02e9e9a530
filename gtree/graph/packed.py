"""Many graphs in a few arrays, from which a batch is cut without a ``Data`` for each."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.graph.columns import Column, join_columns, pack_column, starts
from gtree.graph.levels import Ints

Indices = Sequence[int] | Ints | Tensor

_CHUNK_BYTES = 128_000_000


class GraphStore(Sequence[Data]):
    """A sequence of graphs that can return many of them at once: the base of packs and shards."""

    window = 65_536
    """How many graphs a loader should take at a time."""

    def take(self, indices: Indices) -> "PackedGraphs":
        """Return the graphs at these indices, in this order, packed in memory."""
        raise NotImplementedError

    def batch(self, indices: Indices) -> Batch:
        """Return the graphs at these indices as one batch, as ``Batch.from_data_list`` would."""
        return self.take(indices).collate()

    def digest(self) -> str:
        """A checksum of the graphs as they are stored."""
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return self.take(chosen) if isinstance(chosen, range) else self._graph(chosen)

    def _graph(self, index: int) -> Data:
        raise NotImplementedError

    def _checked(self, indices: Indices) -> Ints:
        ids = np.asarray(indices)
        if ids.ndim != 1 or (len(ids) and ids.dtype.kind not in "iu"):
            raise ValueError(f"Graphs are chosen by a list of integers, got {ids.dtype} values.")
        if len(ids) and not 0 <= ids.min() <= ids.max() < len(self):
            raise IndexError(f"There are {len(self):,} graphs, numbered from 0.")
        return ids.astype(np.int64, copy=False)


class PackedGraphs(GraphStore):
    """A compact list of graphs in memory, from which batches are cut quickly.

    Each attribute is stored for all graphs in one array. An integer index gives a ``Data``, and a
    slice gives another ``PackedGraphs``.

    Args:
        graphs: Plain ``Data`` objects that all have the same attributes. An attribute may be a
            dense tensor, a number, a string, or a list of numbers or strings.

    Attributes:
        sizes: The number of nodes of each graph.

    Example::

        packed = gtree.PackedGraphs(gtree.read_conllu("datasets/samples/sentences.conllu"))
        print(packed.batch([1, 0]).num_graphs)  # 2
    """

    sizes: Ints
    columns: dict[str, Column]

    def __init__(self, graphs: Iterable[Data]) -> None:
        vars(self).update(vars(self.join(list(pack_in_chunks(graphs, 10_000)))))

    @classmethod
    def from_columns(cls, sizes: Ints, columns: dict[str, Column]) -> Self:
        """Wrap attributes that are already packed. ``sizes`` has each graph's number of nodes."""
        packed = object.__new__(cls)
        packed.sizes, packed.columns = sizes, columns
        return packed

    @classmethod
    def join(cls, parts: Sequence["PackedGraphs"]) -> Self:
        """Concatenate packs whose attributes have the same names, types and widths."""
        keys = parts[0].columns if parts else {}
        sizes = np.concatenate([np.zeros(0, np.int64), *(part.sizes for part in parts)])
        return cls.from_columns(
            sizes, {k: join_columns([p.columns[k] for p in parts]) for k in keys}
        )

    def take(self, indices: Indices) -> "PackedGraphs":
        ids = self._checked(indices)
        return self.from_columns(self.sizes[ids], {k: c.take(ids) for k, c in self.columns.items()})

    def digest(self) -> str:
        digest = hashlib.sha256(self.sizes.tobytes())
        for key, column in sorted(self.columns.items()):
            for part in (key.encode(), column.start.data, column.flat.ravel().data):
                digest.update(part)
        return digest.hexdigest()

    def collate(self) -> Batch:
        """All these graphs as one ordinary ``Batch``."""
        ptr, each = starts(self.sizes), np.arange(len(self) + 1)
        batch, unshifted = Batch(), torch.zeros(len(self), dtype=torch.long)
        store, slices, shifts = batch._store, {}, {}
        for key, column in self.columns.items():
            store[key] = value = column.joined(ptr[:-1])
            slices[key] = torch.from_numpy(each if column.kind == "json" else column.start)
            shifts[key] = unshifted if isinstance(value, Tensor) else None
            if column.kind == "index":
                shifts[key] = torch.from_numpy(ptr[:-1].copy())
        store["num_nodes"], store._num_nodes = int(ptr[-1]), self.sizes.tolist()
        store["batch"] = torch.from_numpy(each[:-1].repeat(self.sizes))
        store["ptr"] = torch.from_numpy(ptr)
        batch._num_graphs, batch._slice_dict, batch._inc_dict = len(self), slices, shifts
        return batch

    def __len__(self) -> int:
        return len(self.sizes)

    def _graph(self, index: int) -> Data:
        data = Data()
        data._store._mapping.update({key: c.value(index) for key, c in self.columns.items()})
        data._store["num_nodes"] = int(self.sizes[index])
        return data

    def __repr__(self) -> str:
        return f"PackedGraphs({len(self)})"


def stored(graphs: Iterable[Data]) -> GraphStore:
    """Pack graphs, unless they are packed or in shards."""
    return graphs if isinstance(graphs, GraphStore) else PackedGraphs(graphs)


def pack_in_chunks(graphs: Iterable[Data], most: int) -> Iterator[PackedGraphs]:
    """Pack up to ``most`` graphs at a time, or fewer if they are large.

    The attributes must have the same names, types and widths in all chunks.
    """
    columns: dict[str, Column] = {}
    first = 1
    for chunk in _chunks(graphs, most):
        keys = list(columns or chunk[0][1])
        for number, (_, attributes) in enumerate(chunk, first):
            if unshared := attributes.keys() ^ keys:
                raise ValueError(
                    f"Graph {number}: packed graphs need the same attributes, but only some have "
                    f"'{min(unshared)}'."
                )
        before = columns
        columns = {key: pack_column(key, [a[key] for _, a in chunk], first) for key in keys}
        for key in before:
            if before[key].layout != columns[key].layout:
                raise ValueError(
                    f"Graph {first}: '{key}' differs in type or shape from the graphs before."
                )
        yield PackedGraphs.from_columns(np.array([size for size, _ in chunk], np.int64), columns)
        first += len(chunk)


def _chunks(graphs: Iterable[Data], most: int) -> Iterator[list[tuple[int, dict[str, Any]]]]:
    chunk, num_bytes = [], 0
    for number, data in enumerate(graphs, 1):
        if type(data) is not Data:  # A subclass may batch by rules of its own.
            raise ValueError(f"Graph {number} is a {type(data).__name__}; only Data can be packed.")
        attributes = data.to_dict()
        size = attributes.pop("num_nodes") if "num_nodes" in attributes else data.num_nodes
        chunk.append((int(size or 0), attributes))
        num_bytes += sum(8 * v.numel() for v in attributes.values() if isinstance(v, Tensor))
        if len(chunk) == most or num_bytes > _CHUNK_BYTES:
            yield chunk
            chunk, num_bytes = [], 0
    if chunk:
        yield chunk
