"""Words and a tree in, a state for each node out: the part that all tasks share."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import dropout
from torch_geometric.data import Data

from gtree.io.spacy import DEFAULT_PIPELINE
from gtree.io.vectors import WordVectors
from gtree.nn import BagOfVectors, ChildSumTreeLSTM, NaryTreeLSTM, WordEmbedding
from gtree.transforms import Binarize, Chain, Vocabulary
from gtree.transforms.vocabulary import NO_WORD, UNKNOWN


@dataclass(frozen=True)
class EncoderConfig:
    """All that shapes an encoder. :class:`gtree.training.Settings` describes the fields."""

    layer: str = "child-sum"
    word_size: int = 100
    hidden: int = 150
    pipeline: str = DEFAULT_PIPELINE
    freeze: bool = False
    word_dropout: float = 0.0
    input_dropout: float = 0.0
    recurrent_dropout: float = 0.0
    dropout: float = 0.0


@dataclass(frozen=True)
class LayerChoice:
    """How to build a layer, and how to reshape each tree for it."""

    build: Callable[[EncoderConfig], torch.nn.Module]
    transform: Callable[[Data], Data] | None = None


def _child_sum(c: EncoderConfig) -> torch.nn.Module:
    return ChildSumTreeLSTM(c.word_size, c.hidden, dropout=c.recurrent_dropout)


def _nary(c: EncoderConfig) -> torch.nn.Module:
    return NaryTreeLSTM(c.word_size, c.hidden, dropout=c.recurrent_dropout, leaves_only=True)


LAYERS = {
    "child-sum": LayerChoice(_child_sum),
    "n-ary": LayerChoice(_nary, Binarize()),
    "lstm": LayerChoice(_child_sum, Chain()),
    "bag": LayerChoice(lambda c: BagOfVectors(c.word_size, c.hidden)),
}

_KEPT = ("edge_index", "edge_rank", "num_nodes", "word_id", "side", "y", "node_y")


class TreeEncoder(torch.nn.Module):
    """Word vectors, then one of ``LAYERS``."""

    def __init__(
        self, config: EncoderConfig, vocabulary: Vocabulary, vectors: WordVectors | None = None
    ) -> None:
        super().__init__()
        if config.layer not in LAYERS:
            raise ValueError(f"The layers are {', '.join(LAYERS)}; got {config.layer!r}.")
        self.config = config
        self.words = WordEmbedding(
            vocabulary, config.word_size, vectors=vectors, freeze=config.freeze, sparse=True
        )
        self.layer = LAYERS[config.layer].build(config)

    def reshape(self, data: Data) -> Data:
        """The tree over which the layer runs."""
        transform = LAYERS[self.config.layer].transform
        return data if transform is None else transform(data)

    def encode(self, data: Data) -> Data:
        """Only the tensors that a model reads, since each attribute slows batching."""
        data = self.words.encode(self.reshape(data))
        return Data(**{key: data[key] for key in _KEPT if key in data})

    def forward(self, batch: Data) -> Tensor:
        config, word_id = self.config, batch.word_id
        if self.training and config.word_dropout:
            lost = torch.rand(word_id.shape, device=word_id.device) < config.word_dropout
            word_id = word_id.masked_fill(lost & (word_id != NO_WORD), UNKNOWN)
        x = dropout(self.words(word_id), config.input_dropout, self.training)
        h = self.layer(x, batch.edge_index, batch.edge_rank)
        return dropout(h, config.dropout, self.training)
