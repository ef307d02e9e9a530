"""A classifier of single phrases and tags, which the CVG consults if its words have context."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Batch, Data

from gtree.graph.levels import Ints
from gtree.tasks.base import tokens
from gtree.tasks.parse.evalb import phrase_spans
from gtree.tasks.parse.forest import ROOT, Category

_SIZE = 192
_UNSCORED: Category = "rest", ""
"""Label 0: for the root, a node that binarising adds, and a phrase that repeats its only child."""


class SpanOdds(torch.nn.Module):
    """The log-odds that a label is right for a span of words, from the words at its two ends.

    It learns from every span that any candidate proposes. That is far more feedback than the
    margin loss gives, which compares only two trees of a sentence.
    """

    def __init__(self, in_channels: int, categories: Sequence[Category]) -> None:
        super().__init__()
        plain = [_UNSCORED if c[0] == "rest" or c == ("phrase", ROOT) else c for c in categories]
        self.labels = list(dict.fromkeys([_UNSCORED, *plain]))
        self._label_of = np.array(list(map(self.labels.index, plain)))
        self.ends = torch.nn.Linear(in_channels, 2 * _SIZE)
        self.norm = torch.nn.LayerNorm(_SIZE)
        self.output = torch.nn.Linear(_SIZE, len(self.labels))

    def encode(self, nodes: Ints) -> dict[str, Tensor]:
        """List the distinct label, start and end of a forest's nodes, and each node's row there."""
        spans = np.column_stack([self._label_of[nodes[:, 0]], nodes[:, 3:5]])
        is_repeat = (nodes[:, 1] >= 0) & (spans == spans[nodes[:, 1]]).all(1)
        spans[is_repeat | (spans[:, 0] == 0)] = 0, 0, 1  # Or a likely NP would pay to be doubled.
        size = spans[:, 2].max() + 1
        _, first, same = np.unique(spans @ [size * size, size, 1], True, True)
        return {
            "span": torch.from_numpy(spans[first]),
            "span_of": torch.from_numpy(same),
            "num_spans": torch.tensor(len(first)),
        }

    def targets(self, spans: Tensor, tree: Data) -> Tensor:
        """Return whether each of the spans from :meth:`encode` is in the gold tree."""
        gold = {("phrase", *bracket) for bracket in phrase_spans(tree)}
        gold |= {("tag", tree.tags[i], i, i + 1) for i in range(len(tokens(tree)))}
        return torch.tensor([(*self.labels[i], a, b) in gold for i, a, b in spans.tolist()])

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        """Return the log-odds of each span of the batch, and 0 for one that is not scored."""
        shift = (batch.num_words.cumsum(0) - batch.num_words).repeat_interleave(batch.num_spans)
        (first, last), (label, start, end) = self.ends(states).chunk(2, 1), batch.span.unbind(1)
        hidden = first.index_select(0, start + shift) + last.index_select(0, end - 1 + shift)
        odds = self.output(self.norm(hidden).relu()).gather(1, label[:, None])[:, 0]
        return odds.to(batch.log_prob).masked_fill(label == 0, 0)

    def loss(self, odds: Tensor, batch: Batch) -> Tensor:
        """The logistic loss, summed over each sentence's spans and averaged over the sentences."""
        scored = (batch.span[:, 0] > 0).to(odds)
        total = binary_cross_entropy_with_logits(
            odds, batch.span_is_gold.to(odds), scored, reduction="sum"
        )
        return total / batch.num_graphs
