"""The Compositional Vector Grammar of Socher, Bauer, Manning and Ng (2013)."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding, pad
from torch_geometric.data import Batch, Data

from gtree.encoders.options import ContextOptions, PretrainedOptions
from gtree.encoders.words import WordEncoder
from gtree.graph import PackedGraphs
from gtree.nn import SURNN, TRNN
from gtree.nn.dropout import dropout
from gtree.support.chunks import chunks
from gtree.support.options import option, up_to
from gtree.support.progress import note
from gtree.tasks.base import DeferredLoss, Outputs, tokens
from gtree.tasks.parse.base import DEFAULTS, MarginOptions, PhraseParser, Scored, as_edges
from gtree.tasks.parse.evalb import Gold, phrase_spans, summarise
from gtree.tasks.parse.forest import Forest, flat_tree, members
from gtree.tasks.parse.grammar import Grammar
from gtree.tasks.parse.rules import Counts
from gtree.tasks.parse.span_odds import SpanOdds

FOLDS = 10
LEAST_PAIR_COUNT = 10
"""A rarer pair of categories has only the weights that all pairs share."""

_PART = 2_000
_ONE_LEAF = Forest(np.array([[0, -1, -1, 0, 1]]), np.zeros(1, np.int64), np.zeros(1, np.float32))


class ParseOptions(MarginOptions):
    candidates: int = option(
        200, "How many trees the grammar proposes for a sentence.", up_to(5_000)
    )
    tied: bool = option(
        False, "Use one weight matrix for all phrases, not one for each pair of categories."
    )


class Parser(PhraseParser):
    """The Compositional Vector Grammar of Socher et al. (2013): the task ``parse``.

    A probabilistic grammar (PCFG) proposes trees, and a recursive net chooses among them. A phrase
    P whose children a and b have the categories A and B gets the vector h and the score s::

        h = tanh(W^(A,B) [a; b; 1])
        s = v^(A,B) . h + log P(P -> A B)

    If the encoder has a BiLSTM or is pretrained, the leaves see their sentence. Each phrase and tag
    then also scores the log-odds that it is right, from a classifier of its first and last word.

    Args:
        encoder: Gives the word vectors.
        grammar: The treebank's rule counts, from :meth:`estimate`.
        **head: The settings ``candidates``, ``tied``, ``kappa`` and ``max_words``, which ``gtree
            train parse --help`` describes.
    """

    name = "parse"
    selection = "f1"
    options = ParseOptions
    defaults = DEFAULTS | {"kappa": 1.0, "dropout": 0.2}
    head_files = ("grammar",)
    encoder_options = ContextOptions, PretrainedOptions

    def __init__(self, encoder: WordEncoder, *, grammar: dict[str, Any], **head: Any) -> None:
        super().__init__(encoder, grammar=grammar, **head)
        self.grammar, size = Grammar(Counts.from_json(grammar)), encoder.config.hidden
        self.categories = self.grammar.categories
        self.layer: TRNN | SURNN = TRNN(size, size)
        if not head["tied"]:
            self.layer = SURNN(size, size, self.grammar.common_pairs(LEAST_PAIR_COUNT))
            self.V = torch.nn.Parameter(torch.zeros(len(self.layer.D), size))
        self.spans = None
        if encoder.has_context:
            self.spans = SpanOdds(encoder.out_channels, self.categories)

    @classmethod
    def estimate(cls, training: Iterable[Data]) -> dict[str, Any]:
        return {"grammar": Counts.of(training).to_json()}

    def encode(self, data: Data) -> Data:
        return next(self.encode_all([data]))

    def encode_all(self, prepared: Iterable[Data]) -> Iterator[Data]:
        return self.encoder.precompute(self._with_lists(prepared, self.grammar))

    def encode_training(self, prepared: Iterable[Data]) -> Iterator[Data]:
        """Encode training trees, with candidates from a grammar that has not seen them.

        Each tenth of the trees is parsed by a grammar of the other nine, so that its candidates are
        as imperfect as those of new text. The tenths are consecutive, so that a document's words
        are new to its grammar too.
        """
        trees = list(prepared)
        kept, unparsed = set(map(id, self.short_enough(trees))), 0
        for start, end in pairwise(sorted({len(trees) * i // FOLDS for i in range(FOLDS + 1)})):
            others = self.grammar.counts.without(Counts.of(trees[start:end]))
            grammar = Grammar(others, self.categories) if others.rules else self.grammar
            fold = [tree for tree in trees[start:end] if id(tree) in kept]
            lists = self.encoder.precompute(self._with_lists(fold, grammar))
            for tree, data in zip(fold, lists, strict=True):
                unparsed += bool(data.fallback)
                yield self.encode(tree) if data.fallback else data
        if unparsed:
            note(
                f"{unparsed:,} training sentences need rules that no other part of the "
                "treebank has, so their candidates come from the whole grammar."
            )

    def forward(self, batch: Batch) -> Outputs:
        sentence = torch.repeat_interleave(batch.num_candidates)
        column = torch.arange(len(sentence), device=sentence.device)
        column -= _starts(batch.num_candidates)[sentence]
        shape = batch.num_graphs, int(batch.num_candidates.max())

        def table(values: Tensor, fill: float) -> Tensor:
            empty = values.new_full((*shape, *values.shape[1:]), fill)
            return empty.index_put((sentence, column), values)

        of_net, scores, _, odds = self._score(batch)
        of_net, scores = table(of_net, -torch.inf), table(scores, -torch.inf)
        counts = table(batch.counts, 0)
        right, predicted, gold, right_tags, words = counts.unbind(2)
        errors = predicted + gold - 2 * right

        def loss() -> Tensor:
            """The net learns without the classifier, which is too sure of the training spans."""
            margin = margin_loss(of_net, errors + words - right_tags, self.head["kappa"])
            return margin if self.spans is None else margin + self.spans.loss(odds, batch)

        if self.training:
            return {"loss": loss()}
        fewest = errors.float().masked_fill(scores.isneginf(), torch.inf).argmin(1)
        rows = torch.arange(len(counts), device=counts.device)
        outputs = {
            "counts": counts[rows, scores.argmax(1)],
            "pcfg": counts[:, 0],
            "oracle": counts[rows, fewest],
            "fallback": batch.fallback,
        }
        return DeferredLoss(outputs, loss)

    def score_lists(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each candidate's score, and each node's vector, in one sweep over all the DAGs."""
        return self._score(batch)[1:3]

    def _score(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Candidates' scores without and with their spans' log-odds; the vectors; the log-odds."""
        children = torch.where(batch.below < 0, -1, batch.below + batch.ptr[batch.batch, None])
        leaves = (children[:, 0] < 0).nonzero().flatten()
        word = batch.start[leaves] + _starts(batch.num_words)[batch.batch[leaves]]
        states = self.encoder(batch)
        words = self.leaf(states) if self.spans is None else self.leaf(states).tanh()
        x = words.new_zeros(batch.num_nodes, len(self.v)).index_copy(0, leaves, words[word])
        if isinstance(self.layer, SURNN):
            h = self.layer(x, *as_edges(children), batch.tag_id)
            rows = self.layer.rows(pad(batch.tag_id, (0, 1), value=-1)[children])
            v = self.v + embedding(rows, self.V, padding_idx=0)
        else:
            h, v = self.layer(x, *as_edges(children)), self.v
        node_scores = (dropout(h, self.encoder.config.dropout, self.training) * v).sum(1)
        roots = batch.root + batch.ptr[:-1].repeat_interleave(batch.num_candidates)
        candidate, node = (
            torch.from_numpy(ids).to(h.device)
            for ids in members(children.numpy(force=True), roots.numpy(force=True))
        )
        node_scores = node_scores.index_fill(0, leaves, 0).to(batch.log_prob)
        of_net = batch.log_prob.index_add(0, candidate, node_scores.index_select(0, node))
        if self.spans is None:
            return of_net, of_net, h, of_net[:0]
        odds, span = (
            self.spans(states, batch),
            batch.span_of + _starts(batch.num_spans)[batch.batch],
        )
        return of_net, of_net.index_add(0, candidate, odds[span[node]]), h, odds

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        others = {f"{name}_f1": summarise(outputs[name])["f1"] for name in ("pcfg", "oracle")}
        fallback = float(outputs["fallback"].double().mean())
        return summarise(outputs["counts"]) | others | {"fallback": fallback}

    def search(self, sentences: Sequence[Sequence[str]], k: int) -> list[Scored | None]:
        forests = list(self.grammar.lists(sentences, max(k, self.head["candidates"])))
        if not forests:
            return []
        batch = PackedGraphs(map(self.encode_list, sentences, forests)).collate()
        scores, h = (values.cpu() for values in self.score_lists(batch.to(self.v.device)))
        parts = scores.split(batch.num_candidates.tolist()), h.split(batch.ptr.diff().tolist())
        return [
            Scored(*scored) if len(scored[0].roots) else None
            for scored in zip(forests, *parts, strict=True)
        ]

    def guess_tags(self, words: Sequence[str]) -> list[str]:
        return [self.grammar.lexicon.best_tag(word) for word in words]

    def encode_list(self, words: Sequence[str], forest: Forest) -> Data:
        """Encode a sentence's candidates for :meth:`score_lists`. One leaf stands in for none."""
        nodes, roots, log_prob = map(torch.from_numpy, forest if len(forest.roots) else _ONE_LEAF)
        data = Data(
            num_nodes=len(nodes),
            tag_id=nodes[:, 0],
            below=nodes[:, 1:3],
            start=nodes[:, 3],
            root=roots,
            log_prob=log_prob,
            num_words=torch.tensor(len(words)),
            num_candidates=torch.tensor(len(roots)),
            fallback=torch.tensor(not len(forest.roots)),
        ).update(self.encoder.read_sentence(words))
        return data if self.spans is None else data.update(self.spans.encode(nodes.numpy()))

    def _with_lists(self, trees: Iterable[Data], grammar: Grammar) -> Iterator[Data]:
        for some in chunks(trees, _PART):
            sentences = list(map(tokens, some))
            forests = grammar.lists(sentences, self.head["candidates"], cache=True)
            for tree, words, forest in zip(some, sentences, forests, strict=True):
                gold, data = Gold.of(tree), self.encode_list(words, forest)
                if self.spans is not None:
                    data.span_is_gold = self.spans.targets(data.span, tree)
                if len(forest.roots):
                    data.counts = torch.from_numpy(gold.count_all(forest, self.categories))
                else:
                    flat = flat_tree(words, self.guess_tags(words))
                    data.counts = torch.tensor([gold.count(phrase_spans(flat), flat.tags)])
                yield data


def margin_loss(scores: Tensor, errors: Tensor, kappa: float) -> Tensor:
    """The mean over rows of max [s(y') + kappa (errors of y' - errors of y)] - s(y).

    A row has a sentence's candidates, filled up with scores of minus infinity. The target y is the
    best-scoring one of those with the fewest errors.
    """
    errors = errors.to(scores).masked_fill(scores.isneginf(), torch.finfo(scores.dtype).max)
    excess = (errors - errors.amin(1, keepdim=True)).masked_fill(scores.isneginf(), 0)
    target = scores.masked_fill(excess > 0, -torch.inf).max(1).values
    return ((scores + kappa * excess).max(1).values - target).mean()


def _starts(sizes: Tensor) -> Tensor:
    return sizes.cumsum(0) - sizes
