"""Reads the whole sentence with a BiLSTM, and then the tree around the spans."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.encoders.config import EncoderConfig
from gtree.encoders.layers import LAYERS, own_layer
from gtree.encoders.tree import TreeEncoder
from gtree.graph import root_mask
from gtree.graph.marks import MarkedTree, span_nodes
from gtree.graph.plain import sentence_ranks, where
from gtree.nn.dropout import dropout
from gtree.nn.readouts.pools import masked_pool
from gtree.support.options import NOT_NEGATIVE, Options, one_of, option
from gtree.transforms import Reroot
from gtree.transforms.resize import edge_keys, pad
from gtree.transforms.span_places import span_offsets

FEATURES = ["tag", "relation"]

_OFFSET_STEPS = torch.tensor([0, 1, 2, 3, 4, 6, 9, 14])
"""Offsets above one step and up to the next share an embedding."""
_OFFSETS = 2 * len(_OFFSET_STEPS) + 1
_DISTANCES = 9


class SpanOptions(Options):
    title = "Spans"

    prune: str = option(
        "auto",
        "Which part of the tree the layer reads. path: the path between the spans, and the words "
        "near it. subtree: the smallest subtree that holds the spans. none: the whole tree. "
        "auto: path for two spans, and none for one.",
        one_of(("auto", "path", "subtree", "none")),
    )
    prune_distance: int = option(
        1, "With --prune path, keep the words within this many arcs of the path.", NOT_NEGATIVE
    )
    reroot: bool | None = option(
        None, "Make the first span the root of the tree. On by default if there is only one span."
    )
    whole_sentence: bool | None = option(
        None,
        "Let the readout also see every word as it is before the tree layer. On by default if the "
        "tree is pruned, so that no word is lost.",
    )


class SpanConfig(SpanOptions, EncoderConfig):
    """Adds the settings of spans, as the data settled them, and each text's number of ``spans``."""

    spans: int = 2


class SpanEncoder(TreeEncoder):
    """A tree encoder that also embeds each word's position relative to the spans.

    Pruning removes arcs but no words, so that the BiLSTM below the tree layer sees the whole
    sentence. A layer that reads no tree gets only the positions in the sentence, and nothing that
    comes from the parse.
    """

    options = SpanOptions, *TreeEncoder.options
    config_type = SpanConfig
    config: SpanConfig
    kept_keys = *TreeEncoder.kept_keys, "span_mask", "place_id", "is_pruned"

    def __init__(self, config: SpanConfig, *arguments: Any, **parts: Any) -> None:
        super().__init__(config, *arguments, **parts)
        sizes = [_OFFSETS] * config.spans + [_DISTANCES] * config.spans + [2]
        self._firsts = list(accumulate(sizes, initial=0))
        self.places = torch.nn.Embedding(1 + sum(sizes), config.feature_size, padding_idx=0)
        self.places.weight.data *= 0.2  # So that the words are not drowned out.

    @classmethod
    def for_training(cls, graphs: Iterable[Data], settings: Any, **parts: Any) -> Self:
        spans = len(span_nodes(next(iter(graphs))))
        planned = {
            "spans": spans,
            "prune": ("none", "path")[spans - 1] if settings.prune == "auto" else settings.prune,
            "reroot": spans == 1 if settings.reroot is None else settings.reroot,
        }
        choice = own_layer(parts["layer"]) if "layer" in parts else LAYERS.get(settings.layer)
        is_baseline = choice is not None and not choice.reads_tree
        planned["whole_sentence"] = settings.whole_sentence
        if settings.whole_sentence is None:
            planned["whole_sentence"] = planned["prune"] != "none" and not is_baseline
        if choice is not None and is_baseline:
            if settings.features == FEATURES:
                settings = replace(settings, features=["tag"])
            if choice.transform is None:  # The states of a bag would show the tree.
                settings = replace(settings, control="chain")
        return super().for_training(graphs, settings, planned=planned, **parts)

    def rivals(self, layer: str, *, typed: bool) -> list[str]:
        return ["bilstm", "cnn", "gcn", layer]

    def idle_settings(self, settings: Any) -> set[str]:
        idle = super().idle_settings(settings) - {"feature_size"}
        if not self.choice.reads_tree:
            idle |= {"prune", "prune_distance", "reroot"}
        return idle if self.config.prune == "path" else idle | {"prune_distance"}

    def added_channels(self) -> int:
        return self.config.feature_size * (self.config.spans + self.choice.reads_tree)

    def added_inputs(self, batch: Data) -> list[Tensor]:
        rows, spans = self.places(batch.place_id), self.config.spans
        in_tree = [rows[:, spans:].sum(1)] if self.choice.reads_tree else []
        both = torch.cat([rows[:, :spans].flatten(1), *in_tree], dim=1)
        return [dropout(both, self.config.input_dropout, self.training)]

    def for_task(self, data: Data) -> Data:
        if len(span_nodes(data)) != self.config.spans:
            raise ValueError(
                f"{where(data)}the model takes {('one span', 'two spans')[self.config.spans - 1]}, "
                f"and this text has {data.span_mask.size(1)}."
            )
        offsets = span_offsets(data)
        steps = torch.bucketize(offsets.abs(), _OFFSET_STEPS.to(offsets.device))
        ids = [len(_OFFSET_STEPS) + offsets.sign() * steps]
        data.span_mask = data.span_mask.bool()
        data.is_pruned = torch.zeros_like(data.span_mask[:, 0])
        if self.choice.reads_tree:
            data, in_tree = self._shaped(_as_one_tree(data))
            ids.append(offsets.new_tensor(in_tree).T)
        joined = torch.cat(ids, dim=1)
        data.place_id = 1 + joined + joined.new_tensor(self._firsts[: joined.size(1)])
        return data

    def pool(self, h: Tensor, batch: Data, *, sides: bool = False) -> Tensor:
        """As for any encoder, but without the words that have been pruned."""
        kept, size = ~batch.is_pruned, batch.num_graphs
        if self.reads_roots:
            return masked_pool(
                h, kept & root_mask(batch.edge_index, len(h)), batch.batch, size, "mean"
            )
        if self.config.readout in ("root", "max", "mean"):
            reduce = "mean" if self.config.readout == "mean" else "max"
            return masked_pool(h, kept, batch.batch, size, reduce)
        rows = {key: batch[key][kept] for key in ("batch", "pos") if key in batch}
        return super().pool(h[kept], Data(**rows, num_graphs=size))

    def _shaped(self, data: Data) -> tuple[Data, list[list[int]]]:
        """The tree for the layer; and each word's distances, and whether it is on the path."""
        tree, config = MarkedTree(data), self.config
        ids = [[min(arcs, _DISTANCES - 1) for arcs in tree.distances(span)] for span in tree.spans]
        path = tree.path() if config.spans == 2 else tree.joining([*tree.heads, *tree.roots])
        ids.append([node in path for node in range(data.num_nodes)])
        if config.prune != "none":
            is_path = config.prune == "path"
            kept = (
                tree.near_path(config.prune_distance, keep_spans=True)
                if is_path
                else tree.subtree()
            )
            data.is_pruned = data.is_pruned.new_tensor(
                [n not in kept for n in range(data.num_nodes)]
            )
            edges = ~data.is_pruned[data.edge_index].any(0)
            data.update({key: data[key][edges] for key in edge_keys(data)})
            _set_edges(data, data.edge_index[:, edges])
        return Reroot()(data) if config.reroot else data, ids


def _as_one_tree(data: Data) -> Data:
    """Each sentence's root becomes a child of the next one's."""
    roots = root_mask(data.edge_index, data.num_nodes).nonzero().flatten()
    if len(roots) > 1:
        pad(data, edge_keys(data), len(roots) - 1)
        _set_edges(data, torch.cat([data.edge_index, torch.stack([roots[:-1], roots[1:]])], dim=1))
    return data


def _set_edges(data: Data, edge_index: Tensor) -> None:
    data.edge_index = edge_index
    data.edge_rank = sentence_ranks(data)
    data.root_mask = root_mask(edge_index, data.num_nodes)
