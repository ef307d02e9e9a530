"""The layer ``learned``: a :class:`gtree.nn.LearnedTree` over the chain of an input's tokens."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import layer_norm
from torch_geometric.data import Data

from gtree.encoders.base import SCORING_BATCH
from gtree.encoders.config import EncoderConfig
from gtree.graph import TreeLoader
from gtree.graph.pairs import text_of_nodes
from gtree.graph.plain import where
from gtree.nn import GatedRecursiveNet, LearnedTree
from gtree.nn.learned.layer import refuse_long


class OverLearnedTree(torch.nn.Module):
    """Is called like a tree layer. Every token gets the vector of its whole text."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        for name, usual in ("readout", "root"), ("control", "none"), ("bidirectional", False):
            if getattr(config, name) != usual:
                raise ValueError(f"The layer learned makes its own tree, so it takes no '{name}'.")
        if config.layers > 1 or config.rounds:
            raise ValueError("The layer learned gives one vector a text, so it cannot be stacked.")
        sizes, self.out_channels = (config.word_size, config.hidden), config.hidden
        cell = GatedRecursiveNet(*sizes, dropout=config.recurrent_dropout)
        self.tree = LearnedTree(*sizes, config.tree_beam, cell=cell)

    def forward(self, x: Tensor, *_: Tensor, batch: Tensor, **__: Any) -> Tensor:
        return self.tree(_unit_scale(x), batch).index_select(0, batch)

    def best_trees(self, x: Tensor, batch: Tensor) -> list[Data]:
        return self.tree.best_trees(_unit_scale(x), batch)


def _unit_scale(x: Tensor) -> Tensor:
    """New word vectors are tiny, so all leaves would look alike to the scorer."""
    return layer_norm(x, x.shape[1:], eps=1e-8)


def check_length(chain: Data) -> None:
    """Refuse a long example by its name, before a whole batch fails."""
    longest = int(chain.side.bincount().max()) if "side" in chain and chain.num_nodes else None
    refuse_long(longest or chain.num_nodes, where(chain))


def learned_trees(model: Any, graphs: Sequence[Data]) -> Iterator[Data]:
    """Yield the best tree of each graph, or of each side of a pair, over the tokens of its chain.

    The words of these trees are the tokens' places. A text without tokens gives no tree.
    """
    encoder, device = model.encoder, next(model.parameters()).device
    encoded = list(encoder.precompute(encoder.encode(data, targets=False) for data in graphs))
    for batch in TreeLoader(encoded, SCORING_BATCH):
        batch = batch.to(device)
        with model.inference():
            texts = text_of_nodes(batch, sides="side" in batch)
            trees = encoder.layer.best_trees(encoder.inputs(batch)[1], texts)
        yield from (tree for tree in trees if tree.num_nodes)
