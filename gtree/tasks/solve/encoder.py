"""From a problem's words to the context of a decoder."""

import torch
from torch import Tensor
from torch.nn import Embedding, EmbeddingBag, LayerNorm, Linear
from torch_geometric.data import Batch
from torch_geometric.utils import scatter, to_dense_batch

from gtree import nn
from gtree.nn.bilstm import BiLSTM, chains
from gtree.nn.dropout import dropout

FEATURES = 4
"""A number has four: its kind, its place in the text, its rank by size, and its magnitude."""
FEATURE_VALUES = 16


class ProblemReader(torch.nn.Module):
    """Two BiLSTM layers; then, with ``num_relations``, a Tree-LSTM up and down the parse.

    A word also gets the mean vector of its ``letters``, which helps with rare Chinese words. A
    number's features go in with its word, and again straight to the decoder.
    """

    def __init__(
        self, in_channels: int, channels: int, p: float, letters: int, num_relations: int | None
    ) -> None:
        super().__init__()
        half, self.p, size = channels // 2, p, min(in_channels, channels)
        self.project = Linear(in_channels, size) if size < in_channels else torch.nn.Identity()
        self.letters = EmbeddingBag(max(letters, 1), size)
        self.features = Embedding(FEATURES * FEATURE_VALUES, size + channels)
        for table in (self.letters, self.features):
            torch.nn.init.normal_(table.weight, std=0.3)
        self.lower, self.upper = BiLSTM(size, half), BiLSTM(channels, half)
        self.norms = torch.nn.ModuleList(LayerNorm(n) for n in (size, channels, channels))
        self.tree = None
        if num_relations is not None:
            self.relations = Embedding(num_relations, channels)
            torch.nn.init.normal_(self.relations.weight, std=0.1)
            self.tree = nn.Bidirectional(nn.ChildSumTreeLSTM(channels, half))

    def forward(self, words: Tensor, batch: Batch) -> nn.Context:
        """Return the decoder's context. Its ``allowed`` mask covers only the text's numbers."""
        owner = torch.repeat_interleave(batch.num_numbers)
        numbers = batch.places + batch.ptr[owner]
        offsets = FEATURE_VALUES * torch.arange(FEATURES, device=words.device)
        starts = batch.num_letters.cumsum(0) - batch.num_letters
        x = self.norms[0](self.project(words)) + self.letters(batch.letters, starts)
        features = self.features(batch.features + offsets).sum(1)
        x = x.index_add(0, numbers, features[:, : x.size(1)].to(x))
        chain, order = chains(batch, "word_id")
        h = self.norms[1](self.lower(self._drop(x), chain, schedule=order))
        h = self.norms[2](0.3 * h + self.upper(self._drop(h), chain, schedule=order))
        if self.tree is not None:
            typed = self._drop(h) + self.relations(batch.relation_id)
            h = h + 2 * self.tree(
                typed, batch.edge_index, schedule=getattr(batch, "schedule", None)
            )
        h, count = self._drop(h / 2), batch.num_graphs
        states, mask = to_dense_batch(h, batch.batch, batch_size=count)
        number_states, allowed = to_dense_batch(
            h[numbers] + features[:, x.size(1) :], owner, batch_size=count
        )
        last = h[batch.ptr[1:] - 1]
        return nn.Context(
            states, mask, last + scatter(h, batch.batch, 0, count, "mean"), number_states, allowed
        )

    def _drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.p, self.training)
