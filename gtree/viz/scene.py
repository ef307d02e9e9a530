"""What a picture shows, apart from how it is laid out."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import Any

from gtree.graph.marks import MarkedTree
from gtree.tasks.explanation import Explanation

Label = str | float | None

_SENTIMENT = {"very negative": -1.0, "negative": -0.55, "neutral": 0.0}
_SENTIMENT |= {"positive": 0.55, "very positive": 1.0}
_LOW, _MIDDLE, _HIGH = (235, 125, 100), (240, 240, 240), (95, 165, 225)


@dataclass
class Scene(Explanation):
    """An explanation, with the colours and weights that it gets in a picture."""

    def label(self, node: int) -> str:
        value = None if self.labels is None else self.labels[node]
        return "" if value is None else _named(value)

    def fill(self, node: int) -> str | None:
        return None if self.labels is None else self._fills.get(self.labels[node])

    def weight(self, edge: int) -> float | None:
        """Importance as a share of the greatest in size, with its sign."""
        return None if self.importance is None else self.importance[edge] / self._greatest

    def spans_at(self, node: int) -> list[int]:
        """The numbers of the marked spans that hold the node, from 1."""
        mask = self.data.get("span_mask")
        return [] if mask is None else [i for i, on in enumerate(mask[node].tolist(), 1) if on]

    def is_on_path(self, edge: int) -> bool:
        return self._path.issuperset(self.data.edge_index[:, edge].tolist())

    def key(self) -> str:
        """What the frames and the shading mean, if there are any."""
        if "span_mask" not in self.data:
            return ""
        if self.data.span_mask.size(1) == 1:
            return "Framed: the span."
        return (
            "Solid frame: the first span. Dashed frame: the second. Yellow: the path between them."
        )

    @cached_property
    def _path(self) -> set[int]:
        return MarkedTree(self.data).path() if "span_mask" in self.data else set()

    def legend(self) -> list[tuple[str, str]]:
        """Of numbers, only the least and the greatest."""
        entries = [(_named(label), fill) for label, fill in self._fills.items()]
        numeric = not any(isinstance(label, str) for label in self._fills)
        return entries[:: max(len(entries) - 1, 1)] if numeric else entries

    @cached_property
    def _greatest(self) -> float:
        return max(map(abs, filter(isfinite, self.importance or ())), default=0) or 1

    @cached_property
    def _fills(self) -> dict[Any, str]:
        found: list[Any] = list({label for label in self.labels or () if label is not None})
        if not any(isinstance(label, str) for label in found):
            low, high = min(self.scale or found, default=0), max(self.scale or found, default=0)
            span = (high - low) or 1
            return {x: _diverging((2 * x - low - high) / span) for x in sorted(found)}
        every = sorted({*self.scale, *found}, key=str)
        if all(str(label).lower() in _SENTIMENT for label in every):
            signs = sorted((_SENTIMENT[label.lower()], label) for label in found)
            return {label: _diverging(sign) for sign, label in signs}
        # Steps of the golden angle keep any number of hues apart.
        hues = ((0.57 + 0.382 * i) % 1 for i in range(len(every)))
        colours = ([255 * x for x in colorsys.hls_to_rgb(hue, 0.8, 0.65)] for hue in hues)
        return {label: _hex(c) for label, c in zip(every, colours, strict=True) if label in found}


def _named(label: str | float) -> str:
    return f"{label:.3g}" if isinstance(label, float) else str(label)


def _diverging(place: float) -> str:
    end = _LOW if place < 0 else _HIGH
    return _hex(
        [mid + min(abs(place), 1) * (far - mid) for mid, far in zip(_MIDDLE, end, strict=True)]
    )


def _hex(colour: Sequence[float]) -> str:
    return "#" + "".join(f"{round(part):02x}" for part in colour)
