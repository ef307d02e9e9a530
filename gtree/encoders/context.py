"""The parsers' encoder, which gives each word a state without reading a tree."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.encoders.base import PretrainedWords
from gtree.encoders.config import EncoderConfig
from gtree.nn.bilstm import BiLSTM, chains
from gtree.nn.dropout import dropout
from gtree.support.options import NOT_NEGATIVE, SIZE, Options, option

_ENDS = 6
"""A word's spelling is this many letters from each end."""
_LETTER_SIZE, _SPELLING_SIZE = 32, 96
_NO_LETTER, _RARE_LETTER = 0, 1


class ContextOptions(Options):
    title = "Model"

    bilstm: int = option(
        0,
        "Size of each direction of the BiLSTM over the words; 0 for no BiLSTM.",
        NOT_NEGATIVE,
        SIZE,
    )
    bilstm_layers: int = option(2, "Number of stacked BiLSTM layers.", NOT_NEGATIVE)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("bilstm_layers", self.bilstm_layers <= 16, "at most 16")


@dataclass(frozen=True)
class ContextConfig(EncoderConfig):
    """Adds the BiLSTM's depth, and ``letters``: the characters seen more than once in training."""

    bilstm_layers: int = 2
    letters: str = ""


class ContextEncoder(PretrainedWords):
    """Word vectors and spellings, or a pretrained encoder's features; then stacked BiLSTMs.

    With neither a BiLSTM nor an encoder, a word gets its vector alone.
    """

    options = ContextOptions, *PretrainedWords.options
    config_type = ContextConfig
    config: ContextConfig

    def __init__(self, config: ContextConfig, *arguments: Any, **parts: Any) -> None:
        super().__init__(config, *arguments, **parts)
        self.lstms, self.spelling = torch.nn.ModuleList(), None
        if config.bilstm and self.pretrained is None:
            self.spelling = _Spelling(self.num_letters)
            self.out_channels += _SPELLING_SIZE
        for _ in range(config.bilstm_layers if config.bilstm else 0):
            self.lstms.append(BiLSTM(self.out_channels, config.bilstm))
            self.out_channels = 2 * config.bilstm

    @classmethod
    def for_training(cls, graphs: Iterable[Data], settings: Any, **parts: Any) -> Self:
        counts = Counter(letter for data in graphs for word in data.words for letter in word)
        letters = "".join(sorted(letter for letter, count in counts.items() if count > 1))
        return super().for_training(graphs, settings, planned={"letters": letters}, **parts)

    @property
    def has_context(self) -> bool:
        return bool(self.lstms) or self.pretrained is not None

    @property
    def num_letters(self) -> int:
        return len(self.config.letters) + 2

    def number_letters(self, letters: str) -> list[int]:
        return [self._letter_ids.get(letter, _RARE_LETTER) for letter in letters]

    def idle_settings(self, settings: Any) -> set[str]:
        return super().idle_settings(settings) | (set() if self.lstms else {"bilstm_layers"})

    def read_sentence(self, words: Sequence[str]) -> dict[str, Tensor]:
        """Return the tensors that ``forward`` needs for the words of one sentence."""
        tensors = {"word_id": torch.tensor(self.words.number(list(words)), dtype=torch.long)}
        if self.pretrained is not None:
            pieces = self.pretrained.encode(Data(words=list(words), num_nodes=len(words)))
            tensors |= {key: pieces[key] for key in ("piece_id", "piece_count", "text_size")}
        if self.spelling is not None:
            ends = (w if len(w) <= 2 * _ENDS else w[:_ENDS] + w[-_ENDS:] for w in words)
            rows = [self.number_letters(w) + [_NO_LETTER] * (2 * _ENDS - len(w)) for w in ends]
            tensors["spelling"] = torch.tensor(rows, dtype=torch.int32).view(-1, 2 * _ENDS)
        return tensors | ({"num_words": torch.tensor(len(words))} if self.lstms else {})

    def forward(self, batch: Data) -> Tensor:
        """Return a state for each word of the batch."""
        h = super().forward(batch)
        if self.spelling is not None:
            spelled = self.spelling(batch.spelling)
            h = torch.cat([h, dropout(spelled, self.config.input_dropout, self.training)], dim=1)
        if self.lstms:
            edges, schedule = chains(batch, "word_id")
        for lstm in self.lstms:
            h = dropout(lstm(h, edges, None, schedule=schedule), self.config.dropout, self.training)
        return h

    @cached_property
    def _letter_ids(self) -> dict[str, int]:
        return {letter: number for number, letter in enumerate(self.config.letters, 2)}


class _Spelling(torch.nn.Module):
    """Filters over three letters, max-pooled."""

    def __init__(self, letters: int) -> None:
        super().__init__()
        self.letters = torch.nn.Embedding(letters, _LETTER_SIZE, padding_idx=_NO_LETTER)
        self.filters = torch.nn.Linear(3 * _LETTER_SIZE, _SPELLING_SIZE)

    def forward(self, spelling: Tensor) -> Tensor:
        windows = torch.nn.functional.pad(spelling, (1, 1)).unfold(1, 3, 1)
        return self.filters(self.letters(windows).flatten(2)).max(1).values.tanh()
