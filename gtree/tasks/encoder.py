"""Words and a tree in, a state for each node out: the part that the tasks share."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import layer_norm
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from gtree import nn
from gtree.io.spacy import DEFAULT_PIPELINE
from gtree.io.vectors import WordVectors
from gtree.tasks.baselines import CNN, GNN, BiLSTM
from gtree.tasks.dropout import dropout
from gtree.tasks.features import PIECES, with_features
from gtree.tasks.readouts import build_readout
from gtree.transforms import AddCoordinates, Binarize, Chain, ControlTree, Vocabulary
from gtree.transforms.require import require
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
    rank: int = 0
    bidirectional: bool = False
    control: str = "none"
    encoder: str | None = None
    fine_tune: bool = False
    readout: str = "root"
    heads: int = 8
    relations: int = 16


@dataclass(frozen=True)
class LayerChoice:
    """How to build a layer, how to reshape each tree for it, and what else a call needs."""

    build: Callable[[EncoderConfig, Vocabulary], Any]
    transform: Callable[[Data], Data] | None = None
    arguments: tuple[str, ...] = ()


def _child_sum(c: EncoderConfig, _: Vocabulary, **options: Any) -> nn.TreeConv:
    return nn.ChildSumTreeLSTM(c.word_size, c.hidden, dropout=c.recurrent_dropout, **options)


def _nary(c: EncoderConfig, _: Vocabulary) -> nn.TreeConv:
    return nn.NaryTreeLSTM(c.word_size, c.hidden, dropout=c.recurrent_dropout, leaves_only=True)


def _mvrnn(c: EncoderConfig, v: Vocabulary) -> nn.TreeConv:
    return nn.MVRNN(c.word_size, c.hidden, num_words=v.num_words, rank=c.rank or None, sparse=True)


LAYERS = {
    "child-sum": LayerChoice(_child_sum),
    "child-sum-typed": LayerChoice(
        lambda c, v: _child_sum(c, v, num_relations=v.num_relations), arguments=("edge_type",)
    ),
    "n-ary": LayerChoice(_nary, Binarize()),
    "attentive": LayerChoice(lambda c, _: nn.AttentiveTreeLSTM(c.word_size, c.hidden)),
    "gru": LayerChoice(lambda c, _: nn.TreeGRU(c.word_size, c.hidden)),
    "gated": LayerChoice(
        lambda c, _: nn.GatedRecursiveNet(c.word_size, c.hidden, dropout=c.recurrent_dropout),
        Binarize(),
    ),
    "trnn": LayerChoice(lambda c, _: nn.TRNN(c.word_size, c.hidden), Binarize()),
    "mvrnn": LayerChoice(_mvrnn, Binarize(), ("word_id",)),
    "rntn": LayerChoice(
        lambda c, _: nn.RNTN(c.word_size, c.hidden, scale=2 / c.hidden), Binarize()
    ),
    "dag": LayerChoice(lambda c, _: nn.DAGConv(c.word_size, c.hidden)),
    "lstm": LayerChoice(_child_sum, Chain()),
    "bilstm": LayerChoice(lambda c, _: BiLSTM(c.word_size, c.hidden, c.recurrent_dropout), Chain()),
    "cnn": LayerChoice(lambda c, _: CNN(c.word_size, c.hidden), Chain()),
    "gcn": LayerChoice(lambda c, _: GNN(c.word_size, c.hidden)),
    "gat": LayerChoice(lambda c, _: GNN(c.word_size, c.hidden, attention=True)),
    "bag": LayerChoice(lambda c, _: nn.BagOfVectors(c.word_size, c.hidden)),
}

_KEPT = ("edge_index", "edge_rank", "num_nodes", "word_id", "side")

_DEVIATION = 0.3
"""Of the states that a relational readout gets; chosen on SICK's dev data."""


class Encoder(torch.nn.Module):
    """What the training loop and a model folder ask of a task's first part.

    Attributes:
        config: A dataclass of JSON values that builds it again.
        pipeline: The spaCy pipeline that parses its input, if that is text.
    """

    settings: ClassVar[tuple[str, ...]] = ()
    """The training settings that some other encoders do not read."""
    config: Any
    out_channels: int

    def __init__(self) -> None:
        super().__init__()
        self.pretrained: nn.PretrainedEncoder | None = None
        self.pipeline = ""

    def word_tables(self) -> list[Tensor]:
        """The parameters that have a row for each word, and so sparse gradients."""
        tables = (m for m in self.modules() if getattr(m, "sparse", False))
        return [weight for table in tables for weight in table.parameters()]

    def precompute(self, encoded: Iterable[Data]) -> Iterator[Data]:
        """Spare training the work of a frozen pretrained encoder."""
        if self.pretrained is None or not self.pretrained.freeze:
            return iter(encoded)
        return with_features(self.pretrained, encoded)


def standardized(h: Tensor) -> Tensor:
    """States as a relational readout gets them. Unscaled, they leave attention nearly even."""
    return _DEVIATION * layer_norm(h, h.shape[1:])


class WordEncoder(Encoder):
    """Word vectors with their dropout, for a task that brings its own layers."""

    settings: ClassVar[tuple[str, ...]] = (
        *("hidden", "pipeline", "vectors", "freeze", "word_size", "min_count", "lowercase"),
        *("word_optimizer", "word_lr", "word_dropout", "input_dropout", "dropout"),
    )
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

    settings: ClassVar[tuple[str, ...]] = (
        *("encoder", "encoder_layers", "fine_tune", "encoder_lr"),
        *WordEncoder.settings,
    )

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
        """What ``forward`` needs of a graph."""
        found = {
            "word_id": data.edge_index.new_tensor(self.words.number(data.words), dtype=torch.long)
        }
        if self.pretrained is not None:
            pieces = self.pretrained.encode(copy.copy(data))
            found |= {key: pieces[key] for key in PIECES}
        return found

    def forward(self, batch: Data) -> Tensor:
        return super().forward(batch) if self.pretrained is None else self._features(batch)

    def _features(self, batch: Data) -> Tensor:
        encoder, is_word = self.get_submodule("pretrained"), batch.piece_count > 0
        if "token_x" in batch:
            words = batch.token_x
        else:
            words = encoder(batch.piece_id, batch.piece_count[is_word], batch.text_size)
            words = words.half() if encoder.freeze else words  # As in the cache.
        words = dropout(words.float(), self.config.input_dropout, self.training)
        return words.new_zeros(len(is_word), words.size(1)).index_put((is_word,), words)


class TreeEncoder(PretrainedWords):
    """Word vectors or a pretrained encoder's features, then one of ``LAYERS``, and a readout."""

    settings = (
        *("layer", "bidirectional", "rank", "recurrent_dropout", "control"),
        *PretrainedWords.settings,
    )

    def __init__(
        self,
        config: EncoderConfig,
        vocabulary: Vocabulary,
        vectors: WordVectors | None = None,
        pretrained: nn.PretrainedEncoder | None = None,
    ) -> None:
        if config.layer not in LAYERS:
            raise ValueError(f"The layers are {', '.join(LAYERS)}; got {config.layer!r}.")
        super().__init__(config, vocabulary, vectors, pretrained)
        layer = LAYERS[config.layer].build(config, vocabulary)
        self.rooted = isinstance(layer, nn.TreeConv)  # The others see both ways already.
        self.layer = nn.Bidirectional(layer) if config.bidirectional and self.rooted else layer
        self.out_channels = size = self.layer.out_channels
        self.readout = None
        if config.readout != "root":
            self.readout = build_readout(config.readout, size, config.heads, config.relations)
            self.readout_output = torch.nn.Linear(self.readout.out_channels, size)
        self.reads_roots = self.rooted and self.readout is None

    def reshape(self, data: Data) -> Data:
        """The tree over which the layer runs."""
        if self.config.control != "none":
            data = ControlTree(self.config.control)(data)
        transform = LAYERS[self.config.layer].transform
        return data if transform is None else transform(data)

    def encode(self, data: Data, *, targets: bool = True) -> Data:
        """Only the tensors that a model reads, since each attribute slows batching."""
        require(self.words.vocabulary, data, "words", "tags", "relations")
        kept = _KEPT + LAYERS[self.config.layer].arguments + ("y", "node_y") * targets
        data = self.reshape(data)
        if self.readout is not None:
            data, kept = AddCoordinates()(data), (*kept, "pos")
        given = (self.words.vocabulary(data) if "edge_type" in kept else data).to_dict()
        return Data(**{key: given[key] for key in kept if key in given} | self.read_words(data))

    def forward(self, batch: Data) -> Tensor:
        config, own = self.config, self.pretrained is None
        word_id, x = self._embed(batch.word_id) if own else (batch.word_id, self._features(batch))
        arguments = {key: batch[key] for key in LAYERS[config.layer].arguments}
        if "word_id" in arguments:  # A word with only a pretrained vector has no other row.
            arguments["word_id"] = word_id.masked_fill(word_id >= len(self.words.weight), UNKNOWN)
        schedule = getattr(batch, "schedule", None)
        h = self.layer(x, batch.edge_index, batch.edge_rank, schedule=schedule, **arguments)
        return dropout(h, config.dropout, self.training)

    def pool(self, h: Tensor, batch: Data, *, sides: bool = False) -> Tensor:
        """A state for each graph, or each side of a pair: the readout's, root's or maximum."""
        text = 2 * batch.batch + batch.side if sides else batch.batch
        size = batch.num_graphs * (2 if sides else 1)
        if self.readout is not None:
            return self.readout_output(self.readout(standardized(h), batch.pos, text, size)).tanh()
        if self.rooted:
            return nn.root_pool(h, batch.edge_index, text, size)
        return scatter(h, text, 0, size, "max")
