"""Tells whether the examples have one label each, a list of labels, or scores."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch_geometric.data import Data

from gtree.graph.plain import where
from gtree.io.lists import as_cell, items_of
from gtree.support.progress import note
from gtree.tasks.labels import label_key

_SEPARATORS = "|;,"
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+(,[0-9]+)?")


def written_label(data: Data) -> str:
    """Return an example's ``label``, or else its ``y``, as text. A list is written as JSON."""
    if "label" in data:
        label = data.label.tolist() if hasattr(data.label, "tolist") else data.label
        label = sorted(label, key=str) if isinstance(label, set | frozenset) else label
        return as_cell(list(label)) if isinstance(label, list | tuple) else str(label)
    y = torch.as_tensor(data.y).squeeze() if "y" in data else torch.zeros(0, 0)
    is_whole = not y.is_floating_point() or (y.dim() == 1 and bool(((y == 0) | (y == 1)).all()))
    if y.dim() > 1 or not is_whole:
        hint = " For scores, use the task regress." if y.numel() else ""
        hint = " For a label at each node, use the task tag." if "node_y" in data else hint
        raise ValueError(
            f"{where(data)}an example needs a 'label', or a class number in 'y': one integer.{hint}"
        )
    return as_cell(y.long().tolist())


def list_form(written: Collection[str]) -> dict[str, Any] | None:
    """Return how these different labels spell lists; ``None`` if each names one class.

    The result has ``indicators``, a length, if each is a row of zeros and ones. Else it has the
    ``separator`` that stands between labels outside brackets, which may be ``""``.
    """
    lists = list(map(items_of, written))
    if any(items is not None for items in lists):
        lengths = {len(items or ()) for items in lists}
        values = {label_key(item) for items in lists for item in items or ()}
        is_row = len(lengths) == 1 and min(lengths) > 1 and values <= {"0", "1", "true", "false"}
        return {"indicators": min(lengths)} if is_row else {"separator": ""}
    for separator in "" if all(map(_DECIMAL_COMMA.fullmatch, written)) else _SEPARATORS:
        parts = [set(map(label_key, _split(label, separator))) for label in written]
        uses = Counter(part for of_label in set(map(frozenset, parts)) for part in of_label)
        joined = {part for of_label in parts if len(of_label) > 1 for part in of_label}
        # A name such as "Arts, Culture" has parts that occur nowhere else.
        if 2 * sum(uses[part] > 1 for part in joined) > len(joined):
            note(
                f"the labels are read as lists, with {separator!r} between them. If each is the "
                "name of one class, pass --verbatim-labels."
            )
            return {"separator": separator}
    return None


def labels_in(written: str, form: Mapping[str, Any]) -> list[str]:
    """Return the labels that apply. Those of a row of indicators are the places of its ones."""
    items = items_of(written)
    if "indicators" not in form:
        return _split(written, form["separator"]) if items is None else list(filter(None, items))
    keys = [label_key(item) for item in items or ()]
    if len(keys) != form["indicators"] or not set(keys) <= {"0", "1", "true", "false"}:
        raise ValueError(f"the label must be {form['indicators']} zeros and ones, got {written}.")
    return [str(place) for place, key in enumerate(keys) if key in ("1", "true")]


def _split(label: str, separator: str) -> list[str]:
    parts = label.split(separator) if separator else [label]
    return [part.strip() for part in parts if part.strip()]
