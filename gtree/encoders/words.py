"""The one module that turns words into a model's input."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree import nn
from gtree.encoders.base import Encoder, lasting_name, values_for
from gtree.encoders.config import EncoderConfig
from gtree.encoders.features import PIECES
from gtree.encoders.node_features import NodeFeatures
from gtree.encoders.options import StateOptions, VocabularyOptions, WordOptions
from gtree.graph.notation import CLOSE, OPEN
from gtree.io.text.vectors import WordVectors, read_vectors
from gtree.nn.bilstm import BiLSTM, chains
from gtree.nn.dropout import dropout
from gtree.support.options import Options
from gtree.transforms import Vocabulary
from gtree.transforms.vocabulary import NO_WORD, UNKNOWN

_ENDS = 6
"""A word's spelling is this many letters from each end."""
_LETTER_SIZE, _SPELLING_SIZE = 32, 96
_NO_LETTER, _RARE_LETTER = 0, 1


class WordEncoder(Encoder):
    """Turns each word into a vector, without reading a tree.

    A word gets its word vector or a pretrained encoder's features, beside its node's features. If
    ``config.bilstm`` is set, stacked BiLSTMs then read the sentence. The parsers and the solver
    build their own layers on this encoder, and a :class:`TreeEncoder` holds one as its ``input``.

    Args:
        config: The sizes and the other settings.
        vocabulary: The ids of words, tags and relations.
        vectors: Pretrained word vectors, if any.
        pretrained: A pretrained encoder whose features replace word vectors, if any.
        added_channels: The width of what the caller puts beside the result of :meth:`embed`.
    """

    options: ClassVar[tuple[type[Options], ...]] = StateOptions, WordOptions, VocabularyOptions
    config_type = EncoderConfig
    config: EncoderConfig

    def __init__(
        self,
        config: EncoderConfig,
        vocabulary: Vocabulary,
        vectors: WordVectors | None = None,
        pretrained: nn.PretrainedEncoder | None = None,
        *,
        added_channels: int = 0,
    ) -> None:
        super().__init__()
        self.config, self.pipeline = config, config.pipeline
        self._letter_ids = {letter: i for i, letter in enumerate(config.letters or "", 2)}
        self.num_letters = len(self._letter_ids) + 2
        self.words = nn.WordEmbedding(
            vocabulary, config.word_size, vectors=vectors, freeze=config.freeze, sparse=True
        )
        self.pretrained, self.features = pretrained, None
        size = added_channels + (config.word_size if config.reads_words else 0)
        if config.node_features:
            self.features = NodeFeatures(
                config.node_features, config.feature_size, config.input_dropout
            )
            size += self.features.out_channels
        self.lstms, self.spelling = torch.nn.ModuleList(), None
        if config.bilstm and config.letters is not None and pretrained is None:
            self.spelling = _Spelling(self.num_letters)
            size += _SPELLING_SIZE
        for _ in range(config.bilstm_layers if config.bilstm else 0):
            self.lstms.append(BiLSTM(size, config.bilstm))
            size = 2 * config.bilstm
        self.out_channels = size

    @classmethod
    def for_training(cls, graphs: Iterable[Data], settings: Any, **parts: Any) -> Self:
        """Build the vocabulary and the encoder. ``parts["planned"]`` adds fields to the config."""
        planned = dict(parts.pop("planned", {}))
        if hasattr(settings, "bilstm_layers"):  # The task takes ContextOptions.
            counts = Counter(letter for data in graphs for word in data.words for letter in word)
            planned["letters"] = "".join(sorted(c for c, count in counts.items() if count > 1))
        return build_on_words(cls, graphs, settings, planned, **parts)

    @property
    def has_context(self) -> bool:
        """Whether a word's vector depends on the rest of its sentence."""
        return bool(self.lstms) or self.pretrained is not None

    def idle_settings(self, settings: Any) -> set[str]:
        idle = set() if self.lstms else {"bilstm_layers"}
        if self.config.freeze or not self.config.reads_words:
            idle |= {"word_lr", "word_optimizer"}
        if not self.config.fine_tune:
            idle.add("encoder_lr")
        if self.words.vectors is not None:
            idle.add("word_size")
        if self.features is None or not self.features.ids:
            idle.add("feature_size")
        if self.pretrained is not None or not self.config.reads_words:
            idle |= {"word_size", "word_dropout", "min_count", "lowercase", "freeze"}
        return idle

    def number_letters(self, letters: str) -> list[int]:
        return [self._letter_ids.get(letter, _RARE_LETTER) for letter in letters]

    def read_words(self, data: Data) -> dict[str, Tensor]:
        """Return the tensors that :meth:`embed` needs for a graph's words."""
        device = data.edge_index.device if "edge_index" in data else None
        ids = self.words.number(data.words)
        tensors = {"word_id": torch.tensor(ids, dtype=torch.long, device=device)}
        if self.pretrained is not None:
            pieces = self.pretrained.encode(copy.copy(data))
            tensors |= {key: pieces[key] for key in PIECES}
        if self.spelling is not None:
            ends = (w if len(w) <= 2 * _ENDS else w[:_ENDS] + w[-_ENDS:] for w in data.words)
            rows = [self.number_letters(w) + [_NO_LETTER] * (2 * _ENDS - len(w)) for w in ends]
            tensors["spelling"] = torch.tensor(rows, dtype=torch.int32).view(-1, 2 * _ENDS)
        return tensors

    def read_sentence(self, words: Sequence[str]) -> dict[str, Tensor]:
        """Return the tensors that ``forward`` needs for the words of one sentence."""
        tensors = self.read_words(Data(words=list(words), num_nodes=len(words)))
        return tensors | ({"num_words": torch.tensor(len(words))} if self.lstms else {})

    def forward(self, batch: Data) -> Tensor:
        """Return a vector for each word of the batch."""
        return self.add_context(self.embed(batch)[1], batch)

    def embed(self, batch: Data) -> tuple[Tensor, Tensor]:
        """Return the words' ids after word dropout, and each word's vector without a BiLSTM."""
        word_id, parts = batch.word_id, []
        if self.pretrained is not None:
            parts.append(self.pretrained_features(batch))
        elif self.config.reads_words:
            if self.training and self.config.word_dropout:
                lost = torch.rand(word_id.shape, device=word_id.device) < self.config.word_dropout
                word_id = word_id.masked_fill(lost & (word_id != NO_WORD), UNKNOWN)
            parts.append(self._dropped(self.words(word_id)))
        if self.features is not None:
            parts.append(self.features(batch))
        if self.spelling is not None:
            parts.append(self._dropped(self.spelling(batch.spelling)))
        return word_id, parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def add_context(self, x: Tensor, batch: Data) -> Tensor:
        """Run the BiLSTMs along each sentence. In a tree, a node without a word gets zeros."""
        if not self.lstms:
            return x
        if in_tree := "next_word_index" in batch:
            edges, schedule = batch.next_word_index, batch.get("word_schedule")
        else:
            edges, schedule = chains(batch, "word_id")
        for lstm in self.lstms:
            x = lstm(x, edges, schedule=schedule)
            x = x * batch.is_word.unsqueeze(1) if in_tree else x
            x = dropout(x, self.config.dropout, self.training)
        return x

    def pretrained_features(self, batch: Data) -> Tensor:
        """Return the pretrained features of each node, cached or computed. A phrase gets zeros."""
        encoder, is_word = self.get_submodule("pretrained"), batch.piece_count > 0
        if "token_x" in batch:
            words = batch.token_x
        else:
            words = encoder(batch.piece_id, batch.piece_count[is_word], batch.text_size)
            words = words.half() if encoder.freeze else words  # As in the cache.
        words = self._dropped(words.float())
        return words.new_zeros(len(is_word), words.size(1)).index_put((is_word,), words)

    def _dropped(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.input_dropout, self.training)


def build_on_words(
    kind: Any, graphs: Iterable[Data], settings: Any, planned: dict[str, Any], **parts: Any
) -> Any:
    """Build an untrained encoder of this class, with the vocabulary of these graphs.

    Its configuration has the ``settings``, and the fields that were ``planned`` from the data.
    """
    config = values_for(kind.config_type, settings)
    config |= {"pipeline": lasting_name(settings.pipeline)} | planned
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
    return kind(kind.config_type(**config), vocabulary, vectors, **parts)


class _Spelling(torch.nn.Module):
    """Filters over three letters, max-pooled."""

    def __init__(self, letters: int) -> None:
        super().__init__()
        self.letters = torch.nn.Embedding(letters, _LETTER_SIZE, padding_idx=_NO_LETTER)
        self.filters = torch.nn.Linear(3 * _LETTER_SIZE, _SPELLING_SIZE)

    def forward(self, spelling: Tensor) -> Tensor:
        windows = torch.nn.functional.pad(spelling, (1, 1)).unfold(1, 3, 1)
        return self.filters(self.letters(windows).flatten(2)).max(1).values.tanh()
