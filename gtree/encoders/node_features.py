"""What a node reads beside its word: embedded categories such as its tag, and numbers such as x."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.encoders.magnitudes import Magnitudes, Numbers, on_scale
from gtree.graph import NO_LABEL
from gtree.graph.plain import where
from gtree.io.graphs import fields
from gtree.io.graphs.schema import MISSING, NoteOnce
from gtree.io.treebanks.conllu import column
from gtree.nn.dropout import dropout

MAX_CATEGORIES = 100_000

AUTOMATIC = ("x", "edge_attr")
"""The attributes that a model reads by default, whenever the graphs have them."""

_STRINGS = {"tag": "tags", "relation": "relations", "tags": "tags", "relations": "relations"}
_TARGETS = ("y", "node_y", "node_labels", "word_labels", "label")
_FURTHEST = 1e12
"""Inputs are cut off here, so that no outlier makes a layer overflow."""
_UNKNOWN = 1
"""The id of a category that training did not have. 0 is for a node that a transform has added."""


def comes_from_tree(name: str) -> bool:
    """Whether a feature reveals the tree, so that a baseline without trees must not read it."""
    is_arc = name.lower() in ("relation", "relations", "deprel", "head", "deps", "on_path")
    return is_arc or name.startswith(("edge_", "tree_"))


def plan_features(
    names: Sequence[str], graphs: Iterable[Data], *, tells_missing: bool = True, logs: bool = True
) -> list[dict[str, Any]]:
    """Describe how each named feature is encoded, from its values in the training graphs.

    A categorical feature gets its ``values``, and a numeric one the ``shift`` and ``scale`` of its
    columns. A column is standardised only if it reaches beyond 1, so one-hot columns stay as they
    are. A missing number is replaced by its column's ``mean``. ``gaps`` lists the columns in which
    training had a missing number: each gets a further column, which is 1 where one is missing.
    Without ``tells_missing``, a missing number is read as 0.

    With ``logs``, a feature that has a column spanning orders of magnitude gets a ``unit`` for each
    column. Where that is not 0, ``asinh(number / unit)`` comes before all of the above. ``graphs``
    is then iterated twice.
    """
    if leaked := [name for name in names if name in _TARGETS]:
        raise ValueError(f"'{leaked[0]}' is what the model shall learn, so it cannot be a feature.")
    seen: dict[str, Any] = dict.fromkeys(names)
    lacking = set[str]()
    for data in graphs if names else ():
        for name in names:
            if (values := _values(data, name)) is None:
                lacking.add(name)
            else:
                is_numeric = not isinstance(values, list) and not tells_missing
                values = np.nan_to_num(values) if is_numeric else values
                seen[name] = _tally(name, seen[name], values, data)
    moments = {name: tally for name, tally in seen.items() if isinstance(tally, _Moments)}
    units = {name: unit for name, m in moments.items() if logs and (unit := m.units()).any()}
    seen |= {name: _Moments(len(unit)) for name, unit in units.items()}
    for data in graphs if units else ():
        for name, unit in units.items():
            if (values := _values(data, name)) is not None:
                seen[name].add(on_scale(values, unit))
    planned = []
    for name, tally in seen.items():
        if tally is None:
            raise ValueError(f"No training graph has the feature '{name}'.")
        if isinstance(tally, set):
            planned.append(
                {"name": name, "values": sorted(tally | {""} if name in lacking else tally)}
            )
        else:
            entry = {"name": name} | tally.plan(all_have_gaps=name in lacking)
            entry |= {"unit": units[name].tolist()} if name in units else {}
            planned.append(
                {k: v for k, v in entry.items() if tells_missing or k not in ("mean", "gaps")}
            )
    return planned


class _Moments:
    """Sums from which the mean and spread of each column follow."""

    def __init__(self, width: int) -> None:
        self.width, self.rows = width, 0
        self.count, self.origin, self.total, self.squares, self.largest = np.zeros((5, width))
        self._waiting: list[Numbers] = []
        self._sizes = Magnitudes(width)

    def add(self, values: Numbers) -> None:
        self._waiting.append(values)
        if len(self._waiting) == 256:
            self._sum_up()

    def _sum_up(self) -> None:
        values = np.concatenate([np.empty((0, self.width)), *self._waiting])
        self._waiting, self.rows = [], self.rows + len(values)
        self._sizes.add(values)
        count = (~np.isnan(values)).sum(0)
        mean = np.nansum(values, 0) / count.clip(min=1)
        # The squares of numbers such as times would drown their spread, so they are centred first.
        self.origin = np.where((self.count == 0) & (abs(mean) > 1e5), mean, self.origin)
        self.count += count
        self.total += np.nansum(values - self.origin, 0)
        self.squares += np.nansum((values - self.origin) ** 2, 0)
        self.largest = np.maximum(self.largest, abs(np.nan_to_num(values)).max(0, initial=0))

    def units(self) -> Numbers:
        self._sum_up()
        return self._sizes.units()

    def plan(self, *, all_have_gaps: bool) -> dict[str, Any]:
        self._sum_up()
        count, is_wide = self.count.clip(min=1), self.largest > 1
        spread = np.sqrt((self.squares / count - (self.total / count) ** 2).clip(min=0))
        mean = self.origin + self.total / count
        gaps = np.flatnonzero((self.count < self.rows) | all_have_gaps).tolist()
        return {
            "shift": np.where(is_wide, mean, 0).tolist() + [0.0] * len(gaps),
            "scale": np.where(is_wide & (spread > 1e-9), spread, 1).tolist() + [1.0] * len(gaps),
            "mean": mean.tolist(),
            "gaps": gaps,
        }


def _tally(name: str, before: Any, values: list[str] | Numbers, data: Data) -> Any:
    if isinstance(values, list) and not isinstance(before, _Moments):
        before = before or set()
        before.update(values)
        if len(before) > MAX_CATEGORIES:
            raise ValueError(f"The feature '{name}' has over {MAX_CATEGORIES:,} different values.")
        return before
    if isinstance(values, list) or isinstance(before, set):
        raise ValueError(f"{where(data)}'{name}' has numbers in some graphs, and not in others.")
    before = before or _Moments(values.shape[1])
    _check_width(name, values, before.width, data)
    before.add(values)
    return before


class NodeFeatures(torch.nn.Module):
    """Gives each node its embedded categories and its numbers, side by side.

    Args:
        planned: The result of :func:`plan_features`.
        size: The size of each embedding.
        dropout: Dropout on the embeddings. Numbers are never dropped.
    """

    def __init__(self, planned: Sequence[dict[str, Any]], size: int, dropout: float) -> None:
        super().__init__()
        self.numbers, self.dropout = [entry for entry in planned if "scale" in entry], dropout
        self._complain = NoteOnce()
        self.ids = {
            entry["name"]: {value: i for i, value in enumerate(entry["values"], _UNKNOWN + 1)}
            for entry in planned
            if "values" in entry
        }
        self.tables = torch.nn.ModuleList(
            torch.nn.Embedding(len(ids) + 2, size, padding_idx=_UNKNOWN)
            for ids in self.ids.values()
        )
        for weight in self.tables.parameters():
            weight.data *= 0.2  # So that the words are not drowned out.
        self.out_channels = size * len(self.ids) + sum(len(e["scale"]) for e in self.numbers)

    def attach(self, data: Data) -> None:
        """Add ``feature_id`` and ``feature_x``, which transforms then carry along."""
        if self.ids and "feature_id" not in data:
            ids = [
                [known.get(value, _UNKNOWN) for value in self._categories(data, name)]
                for name, known in self.ids.items()
            ]
            data.feature_id = torch.tensor(ids, dtype=torch.long).T
        if self.numbers and "feature_x" not in data:
            columns = [self._scaled(data, entry) for entry in self.numbers]
            data.feature_x = torch.from_numpy(np.concatenate(columns, axis=1)).float()

    def _categories(self, data: Data, name: str) -> list[str]:
        values = _values(data, name)
        if isinstance(values, list):
            return values
        if values is not None and values.shape[1] == 1:  # Ids that came as floats.
            return ["" if np.isnan(value) else f"{value:.15g}" for value in values[:, 0]]
        self._complain(name, f"a graph has no categories in '{name}', so they count as missing.")
        return [""] * data.num_nodes

    def _scaled(self, data: Data, entry: dict[str, Any]) -> Numbers:
        name, gaps = entry["name"], entry.get("gaps", [])
        width = len(entry["scale"]) - len(gaps)
        if (values := _values(data, name, as_numbers=True)) is None:
            if not gaps:
                self._complain(name, f"a graph has no '{name}', so its numbers count as missing.")
            values = np.full((data.num_nodes, width), np.nan)
        _check_width(name, values, width, data)
        values = on_scale(values, entry["unit"]) if "unit" in entry else values
        missing = np.isnan(values)
        values = np.where(missing, entry.get("mean", 0.0), values)
        values = np.concatenate([values, missing[:, gaps]], axis=1)
        return ((values - entry["shift"]) / entry["scale"]).clip(-_FURTHEST, _FURTHEST)

    def forward(self, batch: Data) -> Tensor:
        parts = [
            dropout(table(batch.feature_id[:, i]), self.dropout, self.training)
            for i, table in enumerate(self.tables)
        ]
        return torch.cat([*parts, batch.feature_x] if self.numbers else parts, dim=1)


def _values(data: Data, name: str, *, as_numbers: bool = False) -> Any:
    """A string for each node, or ``[nodes, columns]`` numbers with NaN where one is missing.

    It is ``None`` if the graph lacks the feature, and is no sentence.
    """
    size, key = data.num_nodes, name if name in data else _STRINGS.get(name.lower(), name)
    if key not in data:
        return None if "direction" in data else _column(data, name)
    value, on_edges = data[key], key.startswith("edge_")
    count = data.num_edges if on_edges else size
    if isinstance(value, str) or not getattr(value, "ndim", isinstance(value, list)):
        raise ValueError(f"{where(data)}'{name}' has one value, but a feature needs one per node.")
    if len(value) != count:
        what = "edges" if on_edges else "nodes"
        raise ValueError(f"{where(data)}'{name}' has {len(value)} rows for {count} {what}.")
    if isinstance(value, list) and (not value or any(isinstance(v, str | None) for v in value)):
        if not as_numbers:
            return [v if isinstance(v, str) else fields.as_string(v) for v in value]
        value = [(fields.as_numbers(v) or [np.nan])[0] for v in value]
    if isinstance(value, Tensor):
        value = (value.double() if value.is_floating_point() else value).numpy(force=True)
    rows = np.asarray(value)
    rows = rows.reshape(count, math.prod(rows.shape[1:]))
    are_ids = rows.dtype.kind != "f" and rows.shape[1] == 1 and not on_edges
    if are_ids and key != "x" and not as_numbers:
        return list(map(str, rows[:, 0].tolist()))
    rows = rows.astype(np.float64)
    if not np.isfinite(rows).all() and (key in AUTOMATIC or np.isinf(rows).any()):
        raise ValueError(f"{where(data)}'{name}' holds a number that is not finite.")
    if key == "node_baseline":
        rows[rows == NO_LABEL] = np.nan
    if (missing := data.get(key + MISSING)) is not None and missing.shape == rows.shape:
        rows[missing.numpy(force=True)] = np.nan
    return _of_children(rows, data) if on_edges else rows


def _of_children(rows: Numbers, data: Data) -> Numbers:
    """A node reads the edge to its parent, or in a DAG the mean of those. A root reads zeros."""
    children = data.edge_index[0].numpy(force=True)
    total, count = np.zeros((2, data.num_nodes, rows.shape[1]))
    np.add.at(total, children, np.nan_to_num(rows))
    np.add.at(count, children, ~np.isnan(rows))
    means = total / count.clip(min=1)
    means[children] = np.where(count[children] > 0, means[children], np.nan)
    return means


def _column(data: Data, name: str) -> list[str]:
    if "conllu" in data and name not in AUTOMATIC:
        cells = column(data, name)
        return cells + [""] * (data.num_nodes - len(cells))
    raise ValueError(
        f"{where(data)}the model reads '{name}', and this graph has no such attribute or CoNLL-U "
        "column. Raw text has none, so pass graphs that do."
    )


def _check_width(name: str, values: Numbers, width: int, data: Data) -> None:
    if values.shape[1] != width:
        raise ValueError(f"{where(data)}'{name}' has {values.shape[1]} columns, not {width}.")
