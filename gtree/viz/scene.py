"""What a picture shows, apart from how it is laid out."""

import colorsys
import re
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
_SENTIMENT |= {"neg": -0.55, "neu": 0.0, "pos": 0.55, "bad": -0.55, "good": 0.55}
_LOW, _MIDDLE, _HIGH = (235, 135, 20), (240, 240, 240), (70, 150, 225)
"""Orange and blue stay apart in every common kind of colour blindness."""
_BY_MODEL = (
    "Thick: without the phrase below this arc, the probability or score falls.",
    "Dashed: without it, the probability or score rises.",
)
_GIVEN = "Thick: high importance.", "Dashed: negative importance."


@dataclass
class Scene(Explanation):
    """An explanation, with the colours and weights that it gets in a picture."""

    def label(self, node: int) -> str:
        """Return a node's label as text, or ``""`` if it has none."""
        value = None if self.labels is None else self.labels[node]
        return "" if value is None else _named(value)

    def fill(self, node: int) -> str | None:
        """Return the colour of a node's label, or ``None`` if it has no label."""
        return None if self.labels is None else self._fills.get(self.labels[node])

    def weight(self, edge: int) -> float | None:
        """Return an edge's importance, scaled so that the largest absolute value is 1."""
        return None if self.importance is None else self.importance[edge] / self._greatest

    def spans_at(self, node: int) -> list[int]:
        """The numbers of the marked spans that hold the node, from 1."""
        mask = self.data.get("span_mask")
        return [] if mask is None else [i for i, on in enumerate(mask[node].tolist(), 1) if on]

    def is_on_path(self, edge: int) -> bool:
        """Whether the edge lies on the path between two marked spans."""
        return self._path.issuperset(self.data.edge_index[:, edge].tolist())

    def line_meanings(self) -> list[tuple[float, str]]:
        """The legend of the edges: a weight, and what a line of that weight says."""
        weights = list(filter(isfinite, self.importance or ()))
        thick, dashed = _BY_MODEL if self.caption.startswith("Prediction") else _GIVEN
        meanings = [(0.8, thick)] if any(weight > 0 for weight in weights) else []
        return meanings + ([(-0.5, dashed)] if any(weight < 0 for weight in weights) else [])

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
        """Return each label with its colour. Of numeric labels, only the least and greatest."""
        entries = [(_named(label), fill) for label, fill in self._fills.items()]
        numeric = not any(isinstance(label, str) for label in self._fills)
        return entries[:: max(len(entries) - 1, 1)] if numeric else entries

    @cached_property
    def _greatest(self) -> float:
        return max(map(abs, filter(isfinite, self.importance or ())), default=0) or 1

    @cached_property
    def _fills(self) -> dict[Any, str]:
        used: list[Any] = list({label for label in self.labels or () if label is not None})
        if not any(isinstance(label, str) for label in used):
            low, high = min(self.scale or used, default=0), max(self.scale or used, default=0)
            span = (high - low) or 1
            return {x: _diverging((2 * x - low - high) / span) for x in sorted(used)}
        every = sorted({*self.scale, *used}, key=str)
        if signs := _signs(every):
            return {
                label: _diverging(signs[label]) for label in sorted(used, key=signs.__getitem__)
            }
        # Steps of the golden angle keep any number of hues apart.
        hues = ((0.57 + 0.382 * i) % 1 for i in range(len(every)))
        colours = ([255 * x for x in colorsys.hls_to_rgb(hue, 0.8, 0.65)] for hue in hues)
        return {label: _hex(c) for label, c in zip(every, colours, strict=True) if label in used}


def _signs(labels: Sequence[Any]) -> dict[Any, float]:
    """Map each label to a value from -1 to 1 if the labels look like sentiments; else return {}."""
    names = [re.sub(r"[\s_-]+(?=\D)", " ", str(label).lower()) for label in labels]
    if all(name in _SENTIMENT for name in names):
        return {label: _SENTIMENT[name] for label, name in zip(labels, names, strict=True)}
    if "".join(names) in ("-11", "-101", "01234", "12345"):
        return {label: 2 * place / (len(labels) - 1) - 1 for place, label in enumerate(labels)}
    return {}


def _named(label: str | float) -> str:
    return f"{label:.3g}" if isinstance(label, float) else str(label)


def _diverging(place: float) -> str:
    end = _LOW if place < 0 else _HIGH
    return _hex(
        [mid + min(abs(place), 1) * (far - mid) for mid, far in zip(_MIDDLE, end, strict=True)]
    )


def _hex(colour: Sequence[float]) -> str:
    return "#" + "".join(f"{round(part):02x}" for part in colour)
