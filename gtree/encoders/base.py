"""Encoders, the first part of a model: their base class, and those that embed words."""

import copy
import os
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch.nn.functional import layer_norm
from torch_geometric.data import Data

from gtree import nn
from gtree.encoders.config import EncoderConfig
from gtree.encoders.features import PIECES, with_features
from gtree.encoders.options import PretrainedOptions, StateOptions, WordOptions
from gtree.graph.notation import CLOSE, OPEN
from gtree.io.text.vectors import WordVectors, read_vectors
from gtree.nn.dropout import dropout
from gtree.support.options import Options, names_in
from gtree.transforms import Vocabulary
from gtree.transforms.vocabulary import NO_WORD, UNKNOWN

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
    settings: ClassVar[tuple[str, ...]] = ()
    """The names of the settings in ``options``. They are filled in for you."""
    config_type: ClassVar[Any]
    config: Any
    out_channels: int

    def __init_subclass__(cls) -> None:
        if "options" in vars(cls):
            cls.settings = names_in(*cls.options)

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


class WordEncoder(Encoder):
    """Word vectors with their dropout, for a task that brings its own layers."""

    options: ClassVar[tuple[type[Options], ...]] = StateOptions, WordOptions
    config_type = EncoderConfig
    config: EncoderConfig

    def __init__(
        self, config: EncoderConfig, vocabulary: Vocabulary, vectors: WordVectors | None = None
    ) -> None:
        super().__init__()
        self.config, self.out_channels = config, config.word_size
        self.pipeline = config.pipeline
        self.words = nn.WordEmbedding(
            vocabulary, config.word_size, vectors=vectors, freeze=config.freeze, sparse=True
        )

    @classmethod
    def for_training(cls, graphs: Iterable[Data], settings: Any, **parts: Any) -> Self:
        """Build the vocabulary and the encoder. ``parts["planned"]`` adds fields to the config."""
        config = values_for(cls.config_type, settings)
        config |= {"pipeline": lasting_name(settings.pipeline)} | parts.pop("planned", {})
        vectors = None if settings.vectors is None else read_vectors(settings.vectors)
        lower = settings.lowercase
        if lower is None:
            lower = vectors is None and not config.get("notation")
        vocabulary = Vocabulary.from_graphs(graphs, lowercase=lower, min_count=settings.min_count)
        if settings.encoder is not None:
            parts["pretrained"] = pretrained = nn.PretrainedEncoder(
                settings.encoder, freeze=not settings.fine_tune, layers=settings.encoder_layers
            )
            config |= {"word_size": pretrained.out_channels, "freeze": True}
        elif vectors is not None:
            config["word_size"] = vectors.table.size(1)
        if config.get("linearize"):
            known = vocabulary.to_dict()
            known["words"] = [*known["words"], OPEN, CLOSE]
            vocabulary = Vocabulary(**known)
        if settings.encoder is not None or not config.get("reads_words", True):
            vocabulary = vocabulary.without_words()
        return cls(cls.config_type(**config), vocabulary, vectors, **parts)

    def idle_settings(self, settings: Any) -> set[str]:
        idle = set() if settings.fine_tune else {"encoder_lr"}
        if settings.vectors is not None:
            idle.add("word_size")
        if not any(table.requires_grad for table in self.word_tables()):
            idle |= {"word_lr", "word_optimizer"}
        if settings.encoder is not None or not self.config.reads_words:
            idle |= {"word_size", "word_lr", "word_optimizer", "word_dropout"}
            idle |= {"min_count", "lowercase", "freeze"}
        return idle

    def forward(self, batch: Data) -> Tensor:
        return self._embed(batch.word_id)[1]

    def _embed(self, word_id: Tensor) -> tuple[Tensor, Tensor]:
        """The ids after word dropout, and their vectors."""
        if self.training and self.config.word_dropout:
            lost = torch.rand(word_id.shape, device=word_id.device) < self.config.word_dropout
            word_id = word_id.masked_fill(lost & (word_id != NO_WORD), UNKNOWN)
        return word_id, dropout(self.words(word_id), self.config.input_dropout, self.training)


class PretrainedWords(WordEncoder):
    """Word vectors, or in their place a pretrained encoder's features."""

    options: ClassVar[tuple[type[Options], ...]] = *WordEncoder.options, PretrainedOptions

    def __init__(
        self,
        config: EncoderConfig,
        vocabulary: Vocabulary,
        vectors: WordVectors | None = None,
        pretrained: nn.PretrainedEncoder | None = None,
    ) -> None:
        super().__init__(config, vocabulary, vectors)
        self.pretrained = pretrained

    def read_words(self, data: Data) -> dict[str, Tensor]:
        """Return the tensors that ``forward`` needs for a graph's words."""
        tensors = {
            "word_id": data.edge_index.new_tensor(self.words.number(data.words), dtype=torch.long)
        }
        if self.pretrained is not None:
            pieces = self.pretrained.encode(copy.copy(data))
            tensors |= {key: pieces[key] for key in PIECES}
        return tensors

    def forward(self, batch: Data) -> Tensor:
        return (
            super().forward(batch) if self.pretrained is None else self.pretrained_features(batch)
        )

    def pretrained_features(self, batch: Data) -> Tensor:
        """Return the pretrained features of each node, cached or computed. A phrase gets zeros."""
        encoder, is_word = self.get_submodule("pretrained"), batch.piece_count > 0
        if "token_x" in batch:
            words = batch.token_x
        else:
            words = encoder(batch.piece_id, batch.piece_count[is_word], batch.text_size)
            words = words.half() if encoder.freeze else words  # As in the cache.
        words = dropout(words.float(), self.config.input_dropout, self.training)
        return words.new_zeros(len(is_word), words.size(1)).index_put((is_word,), words)
