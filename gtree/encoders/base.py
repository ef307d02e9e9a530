"""The base class of encoders, the first part of every model."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch.nn.functional import layer_norm
from torch_geometric.data import Data

from gtree import nn
from gtree.encoders.features import with_features
from gtree.support.options import Options

SCORING_BATCH = 128
"""Examples in a batch, where nothing is trained."""

_DEVIATION = 0.3
"""The standard deviation of the states that a relational readout gets; tuned on SICK's dev set."""


class Encoder(torch.nn.Module):
    """The base class of a model's first part, which turns a batch into vectors.

    Attributes:
        config: A dataclass of JSON values, from which the encoder can be rebuilt.
        pipeline: The spaCy pipeline that parses the input, if the input is text.
    """

    options: ClassVar[tuple[type[Options], ...]] = ()
    """The groups of settings that the encoder reads."""
    config_type: ClassVar[Any]
    config: Any
    out_channels: int

    @classmethod
    def for_training(cls, graphs: Iterable[Data], settings: Any, **parts: Any) -> Self:
        """Build an untrained encoder for these examples. ``parts`` go to the constructor."""
        return cls(cls.config_type(**values_for(cls.config_type, settings)), **parts)  # type: ignore[call-arg]

    def __init__(self) -> None:
        super().__init__()
        self.pretrained: nn.PretrainedEncoder | None = None
        self.pipeline = ""

    def unused(self, example: Data, settings: Any) -> list[str]:
        """Return a warning for each part of an example that the encoder does not read."""
        return []

    def idle_settings(self, settings: Any) -> set[str]:
        """Return the names of the settings that have no effect, given the other settings."""
        return set()

    def check_text(self) -> None:
        """Raise ``ValueError`` if parsed text would be unlike the graphs of training."""

    def read(self, data: Data) -> Data:
        """Return a user's graph as the model's schema reads it, if the model has one."""
        return data

    def word_tables(self) -> list[Tensor]:
        """The parameters that have a row for each word, and so sparse gradients."""
        tables = (m for m in self.modules() if getattr(m, "sparse", False))
        return [weight for table in tables for weight in table.parameters()]

    def precompute(self, encoded: Iterable[Data]) -> Iterator[Data]:
        """Add a frozen pretrained encoder's features to each example, from the cache if it can."""
        if self.pretrained is None or not self.pretrained.freeze:
            return iter(encoded)
        return with_features(self.pretrained, encoded)


def values_for(config_type: Any, settings: Any) -> dict[str, Any]:
    names = (field.name for field in fields(config_type))
    return {name: getattr(settings, name) for name in names if hasattr(settings, name)}


def lasting_name(pipeline: str) -> str:
    """Make a pipeline's path absolute, so that it works from any working directory."""
    return os.path.abspath(pipeline) if os.path.isdir(pipeline) else pipeline


def standardized(h: Tensor) -> Tensor:
    """Normalise node states for a relational readout, whose attention else stays uniform."""
    return _DEVIATION * layer_norm(h, h.shape[1:])
