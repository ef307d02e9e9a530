"""Names for the types that ``train``, ``compare``, ``load`` and ``predict`` take and return."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
import torch
from torch_geometric.data import Data

from gtree.support.files import PathLike

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span

    from gtree.io.text.marked import Marked

Text: TypeAlias = str | Sequence[str] | Data
"""A raw text, the words of one sentence, or a graph."""

Texts: TypeAlias = str | Data | Iterable[Text]
"""One text or graph, or many. A list of strings counts as many texts, not as one's words."""

Pairs: TypeAlias = Iterable[Sequence[Text]]
"""Pairs of texts, each as a tuple or list of two."""

MarkedText: TypeAlias = Union[
    str, Sequence[object], Mapping[str, object], Data, "Marked", "Doc", "Span"
]
"""A text with one or two marked spans, in any form that :func:`gtree.from_marked` takes."""

MarkedTexts: TypeAlias = MarkedText | Iterable[MarkedText]
"""One marked text, or many."""

Image: TypeAlias = np.ndarray | torch.Tensor | Data
"""``[36, 36, 3]`` bytes, a stack of such images, or an example that has ``image`` and ``task``."""

Inputs: TypeAlias = Texts | Pairs | MarkedTexts | Image | Iterable[Image]
"""What some model's ``predict`` takes. Each task accepts only its own kind."""

Answer: TypeAlias = dict[str, Any]
"""A model's answer to one input, as JSON values. Each task's ``predict`` lists the keys."""

Layer: TypeAlias = str | Callable[..., torch.nn.Module]
"""A layer's name, ``"file.py:Name"``, or a class or function of ``(in_channels, out_channels)``."""

Transforms: TypeAlias = Callable[[Data], Data] | Sequence[Callable[[Data], Data]]
"""A function from graph to graph, or several that are applied in order."""

Setting: TypeAlias = float | PathLike | Layer | Sequence[object] | Mapping[str, object] | None
"""The value of a keyword setting, as in ``epochs=5``, ``freeze=True`` or ``features=["tag"]``."""
