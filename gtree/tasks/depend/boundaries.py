"""Learned word boundaries, for treebanks whose words spaCy cannot find."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any
from zlib import crc32

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.encoders.features import PIECES
from gtree.encoders.options import ContextOptions, PretrainedOptions
from gtree.encoders.words import WordEncoder
from gtree.nn.bilstm import BiLSTM, chains
from gtree.nn.dropout import dropout
from gtree.tasks.depend.sentence import Sentence, Spans

_SIZE, _HIDDEN, _PAIRS = 48, 96, 1 << 17
_DROPOUT = 0.3
_PREFIX = "letter_"


class Boundaries(torch.nn.Module):
    """A BiLSTM says of each character whether a token begins there.

    It reads the character, the pair that it makes with each neighbour, whether a space precedes it,
    and the pretrained encoder's features of it, if there is one.
    """

    def __init__(self, encoder: WordEncoder) -> None:
        super().__init__()
        self.letters = torch.nn.Embedding(encoder.num_letters, _SIZE)
        self.pairs = torch.nn.Embedding.from_pretrained(
            torch.zeros(_PAIRS, _SIZE // 2), freeze=False, sparse=True
        )
        self.features = None
        if encoder.pretrained is not None:
            self.features = torch.nn.Linear(encoder.pretrained.out_channels, 2 * _SIZE)
        self.lstm = BiLSTM(2 * _SIZE * (1 + (self.features is not None)) + 1, _HIDDEN)
        self.output = torch.nn.Linear(2 * _HIDDEN, 1)

    @staticmethod
    def read(encoder: WordEncoder, texts: Iterable[str], *, cache: bool) -> Iterator[Data]:
        """Encode each text's characters for ``forward``. Each attribute begins with ``letter_``."""

        def one(text: str) -> Data:
            places = _places(text)
            letters = "".join(text[place] for place in places)
            pairs = [crc32(f"{a}{b}".encode()) % _PAIRS for a, b in pairwise(f" {letters} ")]
            spaced = [place > 0 and text[place - 1].isspace() for place in places]
            rows = [encoder.number_letters(letters), pairs[:-1], pairs[1:], spaced]
            data = Data(
                id=torch.tensor(rows, dtype=torch.long).t(), total=torch.tensor(len(places))
            )
            if encoder.pretrained is not None:
                read = encoder.read_sentence(list(letters))
                data.update({key: read[key] for key in PIECES})
            return data

        for data in encoder.precompute(map(one, texts)) if cache else map(one, texts):
            yield Data(**{_PREFIX + key: value for key, value in data.to_dict().items()})

    def forward(self, encoder: WordEncoder, batch: Data) -> Tensor:
        """Return a logit for each character that is not white space."""
        inputs = Data(**{k.removeprefix(_PREFIX): v for k, v in batch.items() if _PREFIX in k})
        parts = [self.letters(inputs.id[:, 0]), self.pairs(inputs.id[:, 1:3]).flatten(1)]
        if self.features is not None:
            parts.append(self.features(encoder.pretrained_features(inputs)))
        x = dropout(torch.cat(parts, dim=1), _DROPOUT, self.training)
        edges, schedule = chains(batch, f"{_PREFIX}id")
        h = self.lstm(torch.cat([x, inputs.id[:, 3:].to(x)], dim=1), edges, schedule=schedule)
        return self.output(dropout(h, _DROPOUT, self.training)).squeeze(1)


class SplittingEncoder(WordEncoder):
    """The parser's encoder. It holds ``boundaries``, so that its table trains like word vectors."""

    options = ContextOptions, *WordEncoder.options, PretrainedOptions
    boundaries: Any

    def idle_settings(self, settings: Any) -> set[str]:
        used = set() if self.boundaries is None else {"word_lr", "word_optimizer"}
        return super().idle_settings(settings) - used | {"pipeline", "processes"}


def token_starts(sentence: Sentence) -> Tensor:
    """The targets: true at each character that begins a token."""
    starts = {token.start for token in sentence.tokens}
    return torch.tensor([place in starts for place in _places(sentence.text)], dtype=torch.bool)


def as_spans(text: str, begins: list[bool], *, spaced_words: bool) -> Spans:
    """Return the tokens' offsets, given which characters begin a token.

    White space always ends a token, except that with ``spaced_words``, as in Vietnamese, a token
    may go on after one space.
    """
    spans: Spans = []
    for place, is_first in zip(_places(text), begins, strict=True):
        gap = text[spans[-1][1] : place] if spans else None
        may_go_on = gap == "" or (spaced_words and gap == " ")
        if is_first or not may_go_on:
            spans.append((place, place + 1))
        else:
            spans[-1] = spans[-1][0], place + 1
    return spans


def _places(text: str) -> list[int]:
    return [place for place, letter in enumerate(text) if not letter.isspace()]
