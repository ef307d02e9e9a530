"""The parser without a grammar: one recursive net decides which neighbours to merge."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.data import Batch, Data

from gtree.encoders.words import WordEncoder
from gtree.graph import ordered_children
from gtree.graph.transfer import to_device
from gtree.nn import TRNN
from gtree.nn.dropout import dropout
from gtree.support.limits import MAX_PARSED_WORDS
from gtree.support.options import option, up_to
from gtree.tasks.base import DeferredLoss, Outputs, tokens
from gtree.tasks.parse.base import DEFAULTS, MarginOptions, PhraseParser, Scored, as_edges
from gtree.tasks.parse.beam import beam_search, best_merges
from gtree.tasks.parse.evalb import Gold, phrase_spans, summarise
from gtree.tasks.parse.forest import ROOT, Forest

LABEL = "X"


class BracketOptions(MarginOptions):
    beam: int = option(4, "Width of the beam search; 1 is greedy.", up_to(100))


class Bracketer(PhraseParser):
    """A parser of binary trees without labels: the task ``bracket``.

    A phrase with the children a and b has the vector ``h = tanh(W [a; b; 1])``, and scores ``v .
    h``.

    Args:
        encoder: Gives the word vectors.
        **head: The settings ``beam``, ``kappa`` and ``max_words``, which ``gtree train bracket
            --help`` describes.
    """

    name = "bracket"
    selection = "unlabelled_f1"
    options = BracketOptions
    defaults = DEFAULTS
    categories = (("tag", LABEL), ("phrase", LABEL), ("phrase", ROOT))

    def __init__(self, encoder: WordEncoder, **head: Any) -> None:
        super().__init__(encoder, **head)
        self.layer = TRNN(len(self.v), len(self.v))
        torch.nn.init.uniform_(self.v, -0.1, 0.1)

    def encode(self, data: Data) -> Data:
        words = tokens(data)
        return Data(
            num_nodes=len(words),
            merges=torch.tensor(gold_merges(data), dtype=torch.long).view(-1, 4),
            gold=[data.tags[: len(words)], phrase_spans(data)],
            **self.encoder.read_sentence(words),
        )

    def forward(self, batch: Batch) -> Outputs:
        x, sizes = self.leaf(self.encoder(batch)), batch.ptr.diff().tolist()
        if self.training:
            return {"loss": self._loss(x, sizes, batch.merges)}
        leaves = [words for words in x.split(sizes) if len(words) <= MAX_PARSED_WORDS]
        scorers = [Gold(*gold, labelled=False) for gold in batch.gold]
        golds = batch.merges.cpu().split([size - 1 for size in sizes])
        spans = {
            "right_branching": [[(i, n) for i in range(n - 1)] for n in sizes],
            "oracle": [merges[:, 2:].tolist() for merges in golds],
        }
        for name, beam in (("beam", self.head["beam"]), ("greedy", 1)):
            searched = iter(_on_host(best_merges(leaves, self.merge, beam)) if leaves else ())
            spans[name] = [
                next(searched)[:, 2:].tolist() if n <= MAX_PARSED_WORDS else [(0, n)] for n in sizes
            ]
        counts = {}
        for name, parses in spans.items():
            labelled = ([(LABEL, start, end) for start, end in parse] for parse in parses)
            counts[name] = torch.tensor(list(map(Gold.count, scorers, labelled)))
        return DeferredLoss(counts, lambda: self._loss(x, sizes, batch.merges))

    def merge(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """``[P, 2, d]`` -> the parents' vectors and scores."""
        h = self.layer.update(pairs, pairs, level=1)
        return h, h @ self.v

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        f1 = {f"{name}_f1": summarise(counts)["f1"] for name, counts in outputs.items()}
        return {self.selection: f1.pop("beam_f1")} | f1

    def search(self, sentences: Sequence[Sequence[str]], k: int) -> list[Scored | None]:
        if not sentences:
            return []
        leaves = self.leaf(self.word_states(sentences)).split(list(map(len, sentences)))
        beams = beam_search(leaves, self.merge, max(k, self.head["beam"]))
        trees, scores = [merges[:k] for merges, _ in beams], [totals[:k] for _, totals in beams]
        phrases = self._vectors(leaves, trees).split([len(t) * t.size(1) for t in trees])
        states = [torch.cat(parts) for parts in zip(leaves, phrases, strict=True)]
        return list(map(_scored, _on_host(states), _on_host(trees), _on_host(scores)))

    def guess_tags(self, words: Sequence[str]) -> list[str]:
        return [LABEL] * len(words)

    def _loss(self, x: Tensor, sizes: list[int], gold: Tensor) -> Tensor:
        """The gold tree against the best one of a search in which wrong spans gain kappa.

        They are compared after the number of merges at which the gold one is furthest behind
        (Huang, Fayong and Guo 2012). Compared only at the end, the gold tree soon wins always,
        while the search still loses it on the way, and learning stops.
        """
        wrong = x.new_ones(len(sizes), max(sizes) + 1, max(sizes) + 1)
        owner = to_device([np.repeat(np.arange(len(sizes)), np.array(sizes) - 1)], x.device)
        wrong[owner, gold[:, 2], gold[:, 3]] = x.new_zeros(())
        margins, leaves = self.head["kappa"] * wrong, x.split(sizes)
        targets = best_merges(leaves, self.merge, 1, wrong.masked_fill(wrong > 0, -torch.inf))
        rivals = best_merges(leaves, self.merge, self.head["beam"], margins)
        trees = [torch.stack(pair) for pair in zip(targets, rivals, strict=True)]
        h = dropout(self._vectors(leaves, trees), self.encoder.config.dropout, self.training)
        scores = (h @ self.v).split([2 * (n - 1) for n in sizes])
        leads = [
            pair_scores.view(2, -1).diff(dim=0)[0] + margin[pair[1, :, 2], pair[1, :, 3]]
            for pair_scores, margin, pair in zip(scores, margins, trees, strict=True)
        ]
        return pad(pad_sequence(leads, batch_first=True).cumsum(1), (1, 0)).max(1).values.mean()

    def _vectors(self, leaves: Sequence[Tensor], trees: Sequence[Tensor]) -> Tensor:
        """For each merge of each sentence's ``[trees, n - 1, 4]``, in one sweep."""
        x = torch.cat(list(leaves))
        children, word, phrase = [trees[0].new_full((len(x), 2), -1)], 0, len(x)
        for words, merges in zip(leaves, trees, strict=True):
            children.append(_renumbered(merges, word, phrase))
            word, phrase = word + len(words), phrase + len(children[-1])
        inputs = torch.cat([x, x.new_zeros(phrase - len(x), x.size(1))])
        return self.layer(inputs, *as_edges(torch.cat(children)))[len(x) :]


def _scored(h: Tensor, merges: Tensor, scores: Tensor) -> Scored:
    """``h`` has the words' vectors, and then those of each tree's phrases."""
    count, n = len(merges), merges.size(1) + 1
    tops = [n + (i + 1) * (n - 1) - 1 for i in range(count)]
    phrases = torch.cat([_renumbered(merges, 0, n), merges[..., 2:].flatten(0, 1)], 1)
    nodes = [
        *([0, -1, -1, word, word + 1] for word in range(n)),
        *([1, *phrase] for phrase in phrases.tolist()),
        *([2, top, -1, 0, n] for top in tops),
    ]
    forest = Forest(np.array(nodes), np.arange(len(h), len(nodes)), np.zeros(count))
    return Scored(forest, scores, torch.cat([h, h[tops]]))


def _on_host(tensors: Sequence[Tensor]) -> list[Tensor]:
    """In one copy, since each copy waits for a GPU."""
    parts = torch.cat([t.flatten() for t in tensors]).cpu().split([t.numel() for t in tensors])
    return [part.view(t.shape) for part, t in zip(parts, tensors, strict=True)]


def gold_merges(tree: Data) -> list[tuple[int, int, int, int]]:
    """Return a tree's merges in the form of :func:`beam_search`, binarised to the right."""
    children, size = ordered_children(tree), len(tokens(tree))
    order = [int(tree.root_mask.nonzero())]
    for node in order:
        order += children[node]
    merges: list[tuple[int, int, int, int]] = []
    made = [(node, node, node + 1) for node in range(tree.num_nodes)]  # Number, start and end.
    for node in reversed(order):
        if children[node]:
            right, start, end = made[children[node][-1]]
            for left, start, _ in (made[child] for child in reversed(children[node][:-1])):
                merges.append((left, right, start, end))
                right = size + len(merges) - 1
            made[node] = right, start, end
    return merges


def _renumbered(merges: Tensor, first_word: int, first_phrase: int) -> Tensor:
    """The children in several trees over one sentence, whose phrases stand tree after tree."""
    count, n = len(merges), merges.size(1) + 1
    shift = first_phrase - n + (n - 1) * torch.arange(count, device=merges.device)
    children = merges[..., :2]
    return (children + torch.where(children < n, first_word, shift.view(-1, 1, 1))).flatten(0, 1)
