"""Holds out a seeded share of the examples."""

import hashlib
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
from torch import Tensor
from torch_geometric.data import Data

from gtree.graph.notation import JSON
from gtree.io.graphs.fields import Fields
from gtree.io.graphs.inference import VERSION_2_RULES
from gtree.io.shards import Shards
from gtree.storage.migrations import repeats_key_of_version_2
from gtree.tasks.labels import label_key

_FEWEST_HELD_OUT, _MOST_HELD_OUT = 3, 10_000
_TARGETS = {"y", "node_y", "node_labels", "word_labels", "label"}
_TARGETS |= {"graph_baseline", "node_baseline"}
_NO_INPUT_FIELDS = {"y", "target", "name", "rank_as_added"}


def hold_out(
    graphs: Sequence[Data],
    share: float,
    seed: int,
    *,
    stratified: bool = False,
    prepared: Iterable[Data] | None = None,
    key: Callable[[Data], int] | None = None,
) -> tuple[Any, list[Data]]:
    """Split examples at random into those to train on and those held out.

    If ``graphs`` are shards, the training part stays on disk: it has a length and can be iterated.

    Args:
        graphs: The examples.
        share: The fraction to hold out.
        seed: Decides which examples are held out.
        stratified: Hold out that share of each label, and keep repeats together.
        prepared: The same examples after a task's ``prepare``. If given, labels and texts are read
            from these, which repeats the split that training made.
        key: Gives repeats the same number. By default, :func:`content_key`.
    """
    if len(graphs) < 2:
        raise ValueError("Training needs at least two examples, so that one can be held out.")
    on_disk, draw = isinstance(graphs, Shards), random.Random(seed)
    share = min(share, _MOST_HELD_OUT / len(graphs)) if on_disk else share
    compared = graphs if prepared is None else islice(prepared, len(graphs))
    held = _by_label(compared, share, draw, key or content_key) if stratified else set()
    held = held or set(draw.sample(range(len(graphs)), _count(len(graphs), share)))
    rest = _Rest(graphs, held)
    return rest if on_disk else list(rest), [graphs[i] for i in sorted(held)]


def content_key(data: Data) -> int:
    """Hash what a model reads of an example, so that repeats get the same number.

    Of a parsed sentence that is its text in any letter case, since the tree follows from that.
    """
    is_outside = "notation" in data or "direction" in data
    if "words" in data and not is_outside:
        parts: list[Any] = [[word.casefold() for word in data.words if word]]
        is_parse = not data.num_edges or any(data.get("tags", ())) or any(data.get("relations", ()))
        keys = {"x", "edge_attr"} if is_parse else set(data.keys()) - {"words"}
    elif "fields" in data and (fields := Fields.of(data)) is not None:
        unread = _NO_INPUT_FIELDS - ({"name"} if data.get("notation") == JSON else set())
        parts = [
            [sorted(item for item in row.items() if item[0] not in unread) for row in rows]
            for rows in (fields.nodes_without(fields.targets), fields.edges)
        ]
        keys = {key for key in data.keys() if not fields.is_untouched(data, key)} | {"edge_index"}  # noqa: SIM118
    else:
        parts, keys = [], set(data.keys())
    digest = hashlib.blake2b(ascii(parts).encode(), digest_size=8)
    for key in sorted(keys - _TARGETS):
        if isinstance(value := data.get(key), Tensor):
            digest.update(key.encode() + value.double().numpy(force=True).tobytes())
        elif isinstance(value, list):
            digest.update(ascii([key, value]).encode())
    return int.from_bytes(digest.digest(), signed=True)


def count_repeats(training: Iterable[Data], others: Iterable[Iterable[Data]]) -> list[int]:
    """Count, in each of the other splits, the examples whose whole input is also in training."""

    def keys(graphs: Iterable[Data]) -> np.ndarray:
        return np.fromiter(map(_input_key, graphs), np.int64)

    seen = keys(training)
    return [int(np.isin(keys(graphs), seen).sum()) for graphs in others]


def _input_key(data: Data) -> int:
    """A split keeps a text together whatever is marked in it, but other marks are other input."""
    marks = [data[key].tolist() for key in ("span_mask", "side") if key in data]
    return hash((content_key(data), ascii(marks)))


def key_of_run(settings: Mapping[str, Any]) -> Callable[[Data], int]:
    """Return the ``key`` for :func:`hold_out` that a run with these settings used."""
    is_older = settings.get("schema", VERSION_2_RULES) == VERSION_2_RULES
    return repeats_key_of_version_2 if is_older else content_key


def _count(size: int, share: float) -> int:
    return min(max(round(share * size), min(_FEWEST_HELD_OUT, size // 2)), size - 1)


def _by_label(
    graphs: Iterable[Data], share: float, draw: random.Random, key: Callable[[Data], int]
) -> set[int]:
    """Choose the indices to hold out; none if no label has two different texts.

    A text that occurs with two labels counts for the rarer label.
    """
    ids: dict[str, int] = {}
    rows = ((key(data), ids.setdefault(_label(data), len(ids))) for data in graphs)
    keys, labels = np.fromiter(rows, np.dtype((np.int64, 2))).T
    rare_first = np.bincount(labels)[labels].argsort(kind="stable")
    first = np.sort(rare_first[np.unique(keys[rare_first], return_index=True)[1]])
    sizes = np.bincount(labels[first], minlength=len(ids))
    strata = np.split(keys[first][labels[first].argsort(kind="stable")], sizes.cumsum()[:-1])
    quotas = _quotas(sizes, _count(len(first), share))
    chosen = [
        stratum[i]
        for stratum, quota in zip(strata, quotas.tolist(), strict=True)
        for i in draw.sample(range(len(stratum)), quota)
    ]
    return set(np.isin(keys, chosen).nonzero()[0].tolist())


def _quotas(sizes: np.ndarray, count: int) -> np.ndarray:
    """Divide ``count`` among the labels. Each keeps a text to train on, and gives one if able."""
    exact, most = sizes * count / sizes.sum(), (sizes - 1).clip(min=0)
    quotas = np.minimum(exact.astype(np.int64), most)
    if np.count_nonzero(most) <= count:
        quotas = np.maximum(quotas, most.clip(max=1))
    wanting = [i for i in (quotas - exact).argsort(kind="stable") if quotas[i] < most[i]]
    quotas[wanting[: max(count - quotas.sum(), 0)]] += 1
    return quotas


_key = lru_cache(maxsize=4096)(label_key)


def _label(data: Data) -> str:
    """Empty for an example that has a score, or a label for each node."""
    if "label" in data:
        return _key(str(data.label))
    y = data.get("y")
    is_class = isinstance(y, Tensor) and y.numel() == 1 and not y.is_floating_point()
    return str(int(y)) if is_class or isinstance(y, int) else ""


@dataclass
class _Rest:
    graphs: Sequence[Data]
    held: set[int]

    def __len__(self) -> int:
        return len(self.graphs) - len(self.held)

    def __iter__(self) -> Iterator[Data]:
        return (data for i, data in enumerate(self.graphs) if i not in self.held)
