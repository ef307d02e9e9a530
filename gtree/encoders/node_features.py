"""What a node reads beside its word: embedded categories such as its tag, and numbers such as x."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from gtree.graph.plain import where
from gtree.io.treebanks.conllu import column
from gtree.nn.dropout import dropout

MAX_CATEGORIES = 100_000

AUTOMATIC = ("x", "edge_attr")
"""The attributes that a model reads by default, whenever the graphs have them."""

_STRINGS = {"tag": "tags", "relation": "relations", "tags": "tags", "relations": "relations"}
_TARGETS = ("y", "node_y", "node_labels", "word_labels", "label")
_UNKNOWN = 1
"""The id of a category that training did not have. 0 is for a node that a transform has added."""


def comes_from_tree(name: str) -> bool:
    """Whether a feature reveals the tree, so that a baseline without trees must not read it."""
    is_arc = name.lower() in ("relation", "relations", "deprel", "head", "deps", "on_path")
    return is_arc or name.startswith(("edge_", "tree_"))


def plan_features(names: Sequence[str], graphs: Iterable[Data]) -> list[dict[str, Any]]:
    """Describe how each named feature is encoded, from its values in the training graphs.

    A categorical feature gets its ``values``, and a numeric one the ``shift`` and ``scale`` of its
    columns. A column is standardised only if it reaches beyond 1, so one-hot columns stay as they
    are.
    """
    if leaked := [name for name in names if name in _TARGETS]:
        raise ValueError(f"'{leaked[0]}' is what the model shall learn, so it cannot be a feature.")
    seen: dict[str, Any] = {}
    for data in graphs if names else ():
        for name in names:
            seen[name] = _tally(name, seen.get(name), _values(data, name), data)
    planned = []
    for name, tally in seen.items():
        if isinstance(tally, set):
            planned.append({"name": name, "values": sorted(tally)})
            continue
        count, total, squares, largest = tally
        mean = total / count.clamp(min=1)
        spread = (squares / count.clamp(min=1) - mean.square()).clamp(min=0).sqrt()
        shift, scale = mean.where(largest > 1, 0), spread.where((largest > 1) & (spread > 1e-9), 1)
        planned.append({"name": name, "shift": shift.tolist(), "scale": scale.tolist()})
    return planned


def _tally(name: str, before: Any, values: list[str] | Tensor, data: Data) -> Any:
    if isinstance(values, list) and not isinstance(before, Tensor):
        before = before or set()
        before.update(values)
        if len(before) > MAX_CATEGORIES:
            raise ValueError(f"The feature '{name}' has over {MAX_CATEGORIES:,} different values.")
        return before
    if isinstance(values, list) or isinstance(before, set):
        raise ValueError(f"{where(data)}'{name}' has numbers in some graphs, and not in others.")
    rows = torch.cat([values.double(), values.new_zeros(1, values.size(1))])
    count = rows.new_full((rows.size(1),), len(values))
    sums = torch.stack([count, rows.sum(0), rows.square().sum(0), rows.abs().amax(0)])
    if before is None:
        return sums
    _check_width(name, values, before.size(1), data)
    return torch.cat([before[:3] + sums[:3], before[3:].maximum(sums[3:])])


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
                [known.get(str(value), _UNKNOWN) for value in _values(data, name)]
                for name, known in self.ids.items()
            ]
            data.feature_id = torch.tensor(ids, dtype=torch.long).T
        if self.numbers and "feature_x" not in data:
            data.feature_x = torch.cat([_scaled(data, entry) for entry in self.numbers], dim=1)

    def forward(self, batch: Data) -> Tensor:
        parts = [
            dropout(table(batch.feature_id[:, i]), self.dropout, self.training)
            for i, table in enumerate(self.tables)
        ]
        return torch.cat([*parts, batch.feature_x] if self.numbers else parts, dim=1)


def _scaled(data: Data, entry: dict[str, Any]) -> Tensor:
    values = _values(data, entry["name"], as_numbers=True)
    _check_width(entry["name"], values, len(entry["scale"]), data)
    shift, scale = (values.new_tensor(entry[key]) for key in ("shift", "scale"))
    return ((values - shift) / scale).float()


def _values(data: Data, name: str, *, as_numbers: bool = False) -> Any:
    """A string for each node, or ``[nodes, columns]`` numbers."""
    size, key = data.num_nodes, name if name in data else _STRINGS.get(name.lower(), name)
    if key not in data:
        return _column(data, name)
    value, on_edges = data[key], key.startswith("edge_")
    count = data.num_edges if on_edges else size
    if isinstance(value, str) or not getattr(value, "ndim", isinstance(value, list)):
        raise ValueError(f"{where(data)}'{name}' has one value, but a feature needs one per node.")
    if len(value) != count:
        what = "edges" if on_edges else "nodes"
        raise ValueError(f"{where(data)}'{name}' has {len(value)} rows for {count} {what}.")
    if isinstance(value, list) and not as_numbers and all(isinstance(v, str) for v in value):
        return value
    value = torch.as_tensor(value).detach().cpu()
    value = value.unsqueeze(1) if value.dim() == 1 else value.flatten(1)
    are_ids = not value.is_floating_point() and value.size(1) == 1 and not on_edges
    if are_ids and key != "x" and not as_numbers:
        return list(map(str, value.flatten().tolist()))
    if not value.isfinite().all():
        raise ValueError(f"{where(data)}'{name}' holds a number that is not finite.")
    # A node reads the edge to its parent, or in a DAG the mean of those.
    value = value.double()
    return scatter(value, data.edge_index[0].cpu(), 0, size, "mean") if on_edges else value


def _column(data: Data, name: str) -> list[str]:
    if "conllu" in data and name not in AUTOMATIC:
        cells = column(data, name)
        return cells + [""] * (data.num_nodes - len(cells))
    raise ValueError(
        f"{where(data)}the model reads '{name}', and this graph has no such attribute or CoNLL-U "
        "column. Raw text has none, so pass graphs that do."
    )


def _check_width(name: str, values: Tensor, width: int, data: Data) -> None:
    if values.size(1) != width:
        raise ValueError(f"{where(data)}'{name}' has {values.size(1)} columns, not {width}.")
