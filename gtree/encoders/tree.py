"""A graph in, a state for each node out: the part that most tasks share."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from gtree import nn
from gtree.encoders import planning
from gtree.encoders.base import Encoder, standardized
from gtree.encoders.config import EncoderConfig
from gtree.encoders.layers import (
    LAYERS,
    LayerChoice,
    asked_by,
    both_ways,
    default_layer,
    own_layer,
    usual_rivals,
)
from gtree.encoders.learned import check_length
from gtree.encoders.node_features import NodeFeatures
from gtree.encoders.options import FeatureOptions, LayerOptions, PretrainedOptions
from gtree.encoders.readouts import POOLINGS, SET_READOUTS, build_pooling, build_readout
from gtree.encoders.words import WordEncoder, build_on_words
from gtree.graph.notation import BRACKETS, RECORDS
from gtree.graph.pairs import text_of_nodes
from gtree.graph.plain import completed, where
from gtree.io.graphs.schema import NoteOnce, Schema
from gtree.io.text.vectors import WordVectors
from gtree.nn.dropout import dropout
from gtree.support.options import Options
from gtree.transforms import AddCoordinates, Binarize, Chain, ControlTree, Linearize, Vocabulary
from gtree.transforms.collapse import CollapseUnaries, has_unary_phrase
from gtree.transforms.require import require
from gtree.transforms.saving import Transform, as_list, rebuild
from gtree.transforms.vocabulary import UNKNOWN

_IDS = ("edge_type", "tag_id", "word_id")
"""What the vocabulary can make for a layer that asks."""


class TreeEncoder(Encoder):
    """Computes a state for each node of a graph. Most tasks use this encoder.

    Its ``input``, a :class:`WordEncoder`, embeds words and other features and may run a BiLSTM
    over them. One or more tree layers follow. :meth:`pool` turns the node states into one vector
    for each graph.

    Args:
        config: The sizes, the layer's name and the other settings.
        vocabulary: The ids of words, tags and relations.
        vectors: Pretrained word vectors, if any.
        pretrained: A pretrained encoder whose features replace word vectors, if any.
        layer: The user's class or factory. It is needed if ``config.own_layer`` is set.
        transform: The user's transforms. gtree's own are rebuilt from ``config`` without this.
    """

    options: ClassVar[tuple[type[Options], ...]] = (
        *(LayerOptions, FeatureOptions, *WordEncoder.options, PretrainedOptions),
    )
    config_type = EncoderConfig
    config: EncoderConfig
    words: nn.WordEmbedding
    features: NodeFeatures | None
    kept_keys: ClassVar[tuple[str, ...]] = (
        *("edge_index", "edge_rank", "num_nodes", "word_id", "side", "feature_id", "feature_x"),
    )
    """The attributes of a reshaped graph that ``forward`` reads."""

    def __init__(
        self,
        config: EncoderConfig,
        vocabulary: Vocabulary,
        vectors: WordVectors | None = None,
        pretrained: nn.PretrainedEncoder | None = None,
        *,
        layer: Any = None,
        transform: Any = None,
    ) -> None:
        super().__init__()
        if config.layer == "auto" and layer is None:
            config = replace(config, layer=default_layer([]))
        self.config, self.pipeline = config, config.pipeline
        self.choice = LAYERS.named(config.layer) if layer is None else own_layer(layer)
        self.transforms: list[Transform] = as_list(transform) or rebuild(config.transforms)
        self.schema = Schema.from_dict(config.graph_schema) if config.graph_schema else None
        self._complain = NoteOnce()
        of_input, added = replace(config, bilstm_layers=1), self.added_channels()
        self.input = WordEncoder(of_input, vocabulary, vectors, pretrained, added_channels=added)
        # Shortcuts. They are not registered as submodules, so that each weight has one name.
        vars(self).update(
            words=self.input.words, features=self.input.features, pretrained=pretrained
        )

        first, self.layer = self._build_layer(replace(config, word_size=self.input.out_channels))
        # Other layers pass states both ways.
        self.rooted = isinstance(first, nn.TreeConv) or self.choice.learns_tree
        self.above, size = torch.nn.ModuleList(), self.layer.out_channels
        for _ in range(config.layers - 1):
            self.above.append(
                self._build_layer(replace(config, word_size=size, inner_inputs=True))[1]
            )
        self.out_channels = size
        self._find_needs(first)

        self.readout = self.pooling = None
        if config.readout in POOLINGS:
            self.pooling = build_pooling(config.readout, size)
        elif config.readout != "root":
            self.readout = build_readout(config.readout, size, config.heads, config.relations)
            self.readout_output = torch.nn.Linear(self.readout.out_channels, size)
        self.reads_roots = self.rooted and config.readout == "root"

    @classmethod
    def for_training(cls, graphs: Iterable[Data], settings: Any, **parts: Any) -> Self:
        """Build an untrained encoder for these graphs.

        ``parts`` may hold the user's ``layer`` and ``transform``, and ``planned``, a dictionary of
        further fields for the configuration.
        """
        transforms = as_list(parts.get("transform"))
        shaped, planned = planning.plan_encoder(graphs, settings, parts.get("layer"), transforms)
        planned |= parts.pop("planned", {})
        return build_on_words(cls, shaped, settings, planned, **parts)

    def rivals(self, layer: str, *, typed: bool) -> list[str]:
        """Return the models that a comparison trains by default, beside the control trees."""
        return usual_rivals(layer, typed=typed, sentences=self.config.notation is None)

    def added_channels(self) -> int:
        """For a subclass: the width of :meth:`added_inputs`."""
        return 0

    def added_inputs(self, batch: Data) -> list[Tensor]:
        """For a subclass: what each node reads beside its word and features."""
        return []

    def for_task(self, data: Data) -> Data:
        """For a subclass: change the tree during :meth:`reshape`, just before :meth:`for_layer`."""
        return data

    def unused(self, example: Data, settings: Any) -> list[str]:
        return planning.unused(self, example, settings)

    def idle_settings(self, settings: Any) -> set[str]:
        idle = self.input.idle_settings(settings)
        if len(self.word_tables()) > 1:  # The layer has tables of its own.
            idle -= {"word_lr", "word_optimizer"}
        idle |= {"recurrent_dropout", "rank", "tree_beam"} - set(self.choice.settings)
        if not self.rooted:
            idle |= {"bidirectional", "rounds"}
        if self.features is None or not self.features.numbers:
            idle.add("log_inputs")
        if self.config.readout not in SET_READOUTS:
            idle |= {"heads", "relations"}
        if self.config.notation is None or not isinstance(self._for_layer, Chain):
            idle.add("brackets")
        return idle

    def check_text(self) -> None:
        if self.config.no_text:
            raise ValueError(f"This model takes graphs, not raw text: {self.config.no_text}")

    def read(self, data: Data) -> Data:
        data = completed(data)
        if (notation := data.get("notation")) in RECORDS and notation != self.config.notation:
            raise ValueError(
                f"{where(data)}this is {RECORDS[notation]}, and the model learned from none. "
                "To read a record's text instead, pass --text-column."
            )
        return data if self.schema is None else self.schema.read(data, self._complain)

    def reshape(self, data: Data) -> Data:
        """Return the tree over which the layer runs: transformed, with each node's features."""
        if data.get("reshaped_by") == id(self):
            return data
        data = planning.apply(self.transforms, self.read(data))
        if self.config.reads_words and "wordless" in data:
            raise ValueError(f"{where(data)}the model reads words, and this graph has none.")
        if self.features is not None:
            self.features.attach(data)
        if self.config.collapse_unaries and has_unary_phrase(data):
            data = CollapseUnaries()(data)
        if self.config.control != "none":
            data = ControlTree(self.config.control)(data)
        return self.for_layer(self.for_task(data)).update({"reshaped_by": id(self)})

    def for_layer(self, data: Data) -> Data:
        """The last step of :meth:`reshape`: binarised or as a chain, if the layer needs that."""
        if isinstance(self._for_layer, Chain) and self.config.linearize:
            return Linearize()(data)
        if isinstance(self._for_layer, Binarize) and _is_binary_formula(data):
            return data
        return data if self._for_layer is None else self._for_layer(data)

    def encode(self, data: Data, *, targets: bool = True) -> Data:
        """Reshape a graph and keep only the tensors that the model reads, to speed up batching."""
        require(self, data)
        kept = [*self.kept_keys, *self.arguments, *(("y", "node_y") if targets else ())]
        data = self.reshape(data)
        if self.choice.learns_tree:
            check_length(data)
        if self.readout is not None:
            data, kept = AddCoordinates()(data), [*kept, "pos"]
        given = data.to_dict()
        if {"edge_type", "tag_id"} & set(self.arguments):
            numbered = self.words.vocabulary(data).to_dict()
            given = given | numbered if self.choice.factory is None else numbered | given
        if missing := set(self.arguments) - given.keys() - {"word_id"}:
            raise ValueError(
                f"{where(data)}the layer reads '{min(missing)}', which this graph lacks."
            )
        encoded = Data(
            **{key: given[key] for key in kept if key in given} | self.input.read_words(data)
        )
        if self.config.bilstm:
            encoded.update(_word_order(data))
        return encoded

    def forward(self, batch: Data) -> Tensor:
        return self.inputs_and_states(batch)[1]

    def inputs(self, batch: Data) -> tuple[Tensor, Tensor]:
        """Return each node's word id, and what the first tree layer reads there."""
        word_id, h = self.input.embed(batch)
        if added := self.added_inputs(batch):
            h = torch.cat([h, *added], dim=1)
        return word_id, self.input.add_context(h, batch)

    def inputs_and_states(self, batch: Data) -> tuple[Tensor, Tensor]:
        """Return what the first tree layer reads at each node, and the last one's states."""
        word_id, x = self.inputs(batch)
        h = x
        arguments = {key: batch[key] for key in self.arguments}
        if "word_id" in arguments:  # A word with only a pretrained vector has no other row.
            arguments["word_id"] = word_id.masked_fill(word_id >= len(self.words.weight), UNKNOWN)
        if self._gets_batch:
            arguments["batch"] = text_of_nodes(batch, sides="side" in batch)
        schedule = getattr(batch, "schedule", None)
        for layer in (self.layer, *self.above):
            h = layer(h, batch.edge_index, batch.edge_rank, schedule=schedule, **arguments)
            h = dropout(h, self.config.dropout, self.training)
        return x, h

    def pool(self, h: Tensor, batch: Data, *, sides: bool = False) -> Tensor:
        """Pool node states into one vector a graph, or with ``sides`` one for each side of a pair.

        By default a tree layer is read at the root, and any other layer is max-pooled.
        """
        text, size = text_of_nodes(batch, sides=sides), batch.num_graphs * (2 if sides else 1)
        if self.readout is not None:
            return self.readout_output(self.readout(standardized(h), batch.pos, text, size)).tanh()
        if self.pooling is not None:
            return self.pooling(h, text, dim_size=size)
        if isinstance(self.layer, nn.DAGNN):
            return self.layer.readout(h, batch.edge_index, text, size)
        if self.rooted:
            return nn.root_pool(h, batch.edge_index, text, size)
        return scatter(h, text, 0, size, "max")

    def _build_layer(self, config: EncoderConfig) -> tuple[Any, Any]:
        """Return the bare layer, and the same with its top-down pass if it is bidirectional."""
        layer = self.choice.build(config, self.words.vocabulary)
        goes_down = (config.bidirectional or config.rounds) and isinstance(layer, nn.TreeConv)
        return layer, both_ways(layer, config.rounds) if goes_down else layer

    def _find_needs(self, layer: Any) -> None:
        """Set the layer's transform and arguments: for a user's, by its arity and signatures."""
        choice: LayerChoice = self.choice
        self._for_layer, self.arguments, self._gets_batch = (
            choice.transform,
            choice.arguments,
            choice.learns_tree,
        )
        if choice.factory is None:
            if isinstance(layer, nn.GatedSum) and layer.num_relations:
                self.arguments = ("edge_type",)
            return
        asked = asked_by(layer)
        self.arguments = tuple(sorted(asked & {*self.config.attributes, *_IDS}))
        self._gets_batch = "batch" in asked
        if choice.transform is None and getattr(layer, "arity", None) == 2:
            self._for_layer = Binarize()


def _is_binary_formula(data: Data) -> bool:
    """Whether binarising can be skipped, which saves time on a large set of formulas."""
    if data.get("notation") != BRACKETS or not data.num_edges:
        return False
    return int(data.edge_rank.max()) < 2 and not any(
        map(data.words.__getitem__, data.edge_index[1].tolist())
    )


def _word_order(data: Data) -> dict[str, Tensor]:
    """An edge from each word to the next. The two sides of a pair stay apart."""
    is_word = torch.tensor([bool(word) for word in data.words], dtype=torch.bool)
    words = is_word.nonzero().flatten()
    edges = torch.stack([words[:-1], words[1:]])
    if "side" in data:
        edges = edges[:, data.side[edges[0]] == data.side[edges[1]]]
    return {"is_word": is_word, "next_word_index": edges}
