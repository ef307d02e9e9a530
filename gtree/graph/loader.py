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
"""How many consecutive graphs are read from disk together."""


class TreeLoader:
    """A faster replacement for PyG's ``DataLoader``, which also schedules each batch.

    It yields ordinary PyG batches, cut from :class:`PackedGraphs`. Each has ``batch.schedule``, a
    :class:`Schedule` that was made on the CPU. Pass that to a layer as ``schedule=``, and the
    layer need not wait for a GPU to send ``edge_index`` back.

    Args:
        graphs: :class:`PackedGraphs`, :class:`gtree.Shards`, or any other graphs. Other graphs are
            read and packed once, so a data set's random ``transform`` is applied only once.
        batch_size: The most graphs in a batch.
        max_nodes: The most nodes in a batch. A larger graph gets a batch of its own.
        shuffle: Put the graphs in a new random order for each epoch. From shards on disk, runs of
            16 consecutive graphs are drawn at random, and some thousand runs are shuffled together.
        seed: The random seed. The order of the graphs depends only on ``seed`` and ``epoch``.
        rank: The number of this process in distributed training, from 0.
        world_size: The number of processes. Each gets only its part of every batch, which may be
            empty. ``batch.share`` is the fraction of the batch's graphs that are in that part.

    Attributes:
        epoch: How many passes over the graphs have been started.

    Example::

        graphs = list(gtree.read_conllu("datasets/samples/sentences.conllu"))
        layer = gtree.nn.ChildSumTreeLSTM(8, 16)
        for batch in gtree.TreeLoader(graphs, batch_size=32, shuffle=True):
            x = torch.randn(batch.num_nodes, 8)
            h = layer(x, batch.edge_index, schedule=batch.schedule)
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
            raise TypeError(
                "A TreeLoader with max_nodes has no len(): the number of batches depends on the "
                "order of the graphs."
            )
        return -(-len(self.dataset) // self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        return self.skip(0)

    def skip(self, batches: int) -> Iterator[Batch]:
        """Start an epoch without its first ``batches`` batches, to resume an interrupted one."""
        draw = np.random.default_rng([self.seed, self.epoch])
        self.epoch += 1
        return (self._collate(*chosen) for chosen in islice(self._batches(draw), batches, None))

    def _batches(self, draw: np.random.Generator) -> Iterator[tuple[PackedGraphs, Ints]]:
        """Yield each batch as a window, or the graphs now in memory, and indices into it.

        The last batch of a window is filled up from the next window.
        """
        window, order = PackedGraphs([]), np.zeros(0, np.int64)
        for fresh in self._windows(draw):
            window = PackedGraphs.join([window.take(order), fresh]) if len(order) else fresh
            fresh_order = draw.permutation(len(fresh)) if self.shuffle else np.arange(len(fresh))
            order = np.concatenate([np.arange(len(order)), fresh_order + len(order)])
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
