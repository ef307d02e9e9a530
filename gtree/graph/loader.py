"""Batches from packed graphs, each with its schedule."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from torch_geometric.data import Batch, Data

from gtree.graph.columns import starts
from gtree.graph.levels import Ints
from gtree.graph.packed import PackedGraphs, stored
from gtree.graph.schedule import Schedule

_RUN = 16
"""Neighbours on disk that are read together."""


class TreeLoader:
    """Yields ordinary PyG batches, cut from packed graphs. Each pass is shuffled anew.

    ``batch.schedule`` is made on the host, so a layer that is given it never waits for a GPU.

    Args:
        graphs: :class:`PackedGraphs`, :class:`gtree.Shards`, or any graphs, which are then packed
            once. A data set's random ``transform`` is thus drawn only once.
        batch_size: The most graphs in a batch.
        max_nodes: The most nodes in a batch. A larger graph gets a batch of its own.
        shuffle: Shuffle the graphs. Shards are read in runs of 16 neighbours, drawn at random from
            the whole corpus, and shuffled again within a window of some thousand runs.
        seed: With ``epoch``, it decides the order.
        rank, world_size: Yield only this process's part of each batch, which may be empty.
            ``batch.share`` is that part as a fraction of the batch's graphs.

    Attributes:
        epoch: The number of passes begun.
    """

    def __init__(
        self,
        graphs: Iterable[Data],
        batch_size: int | None = None,
        *,
        max_nodes: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        limits = [limit for limit in (batch_size, max_nodes) if limit is not None]
        if not limits or min(limits) < 1:
            raise ValueError(
                f"Give a positive batch_size, max_nodes or both; got {batch_size} and {max_nodes}."
            )
        if not 0 <= rank < world_size:
            raise ValueError(f"rank must be from 0 to {world_size - 1}, got {rank}.")
        self.dataset = stored(graphs)
        self.batch_size, self.max_nodes, self.shuffle = batch_size, max_nodes, shuffle
        self.seed, self.rank, self.world_size, self.epoch = seed, rank, world_size, 0

    def __len__(self) -> int:
        if self.batch_size is None or self.max_nodes is not None:
            raise TypeError("With max_nodes, the number of batches depends on each pass's order.")
        return -(-len(self.dataset) // self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        return self.skip(0)

    def skip(self, batches: int) -> Iterator[Batch]:
        """Begin a pass, less its first batches: for going on with one that was broken off."""
        draw = np.random.default_rng([self.seed, self.epoch])
        self.epoch += 1
        return (self._collate(*chosen) for chosen in islice(self._batches(draw), batches, None))

    def _batches(self, draw: np.random.Generator) -> Iterator[tuple[PackedGraphs, Ints]]:
        """Each batch as its places in a window. A window's last batch is filled from the next."""
        window, order = PackedGraphs([]), np.zeros(0, np.int64)
        for fresh in self._windows(draw):
            window = PackedGraphs.join([window.take(order), fresh]) if len(order) else fresh
            own = draw.permutation(len(fresh)) if self.shuffle else np.arange(len(fresh))
            order = np.concatenate([np.arange(len(order)), own + len(order)])
            nodes, begin = starts(window.sizes[order]), 0
            while (end := self._end(nodes, begin)) < len(order):
                yield window, order[begin:end]
                begin = end
            order = order[begin:]
        if len(order):
            yield window, order

    def _windows(self, draw: np.random.Generator) -> Iterator[PackedGraphs]:
        store = self.dataset
        if isinstance(store, PackedGraphs):
            yield store
            return
        runs, step = np.arange(0, len(store), _RUN), max(1, store.window // _RUN)
        if self.shuffle and len(runs) > step:
            draw.shuffle(runs)
        for first in range(0, len(runs), step):
            ids = (np.sort(runs[first : first + step])[:, None] + np.arange(_RUN)).ravel()
            yield store.take(ids[ids < len(store)])

    def _end(self, nodes: Ints, begin: int) -> int:
        end = len(nodes) if self.batch_size is None else begin + self.batch_size
        if self.max_nodes is not None:
            end = min(end, int(nodes.searchsorted(nodes[begin] + self.max_nodes, "right")) - 1)
        return max(end, begin + 1)

    def _collate(self, window: PackedGraphs, ids: Ints) -> Batch:
        batch = window.batch(ids[self.rank :: self.world_size])
        store = batch._store
        store["share"] = batch.num_graphs / len(ids)
        if "edge_index" in store:
            store["schedule"] = Schedule(
                store["edge_index"], store["num_nodes"], store.get("edge_rank")
            )
        return batch
