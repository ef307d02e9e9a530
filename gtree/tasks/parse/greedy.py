"""The recursive parser with categories and context, trained on its own mistakes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter, softmax

from gtree.encoders.options import ContextOptions, PretrainedOptions
from gtree.encoders.words import WordEncoder
from gtree.graph import NO_LABEL
from gtree.nn import TreeConv
from gtree.nn.dropout import dropout
from gtree.support.limits import MAX_PARSED_WORDS
from gtree.tasks.base import DeferredLoss, Outputs, tokens
from gtree.tasks.parse.base import LengthOptions, PhraseParser, Scored, as_edges
from gtree.tasks.parse.beam import best_merges
from gtree.tasks.parse.evalb import Gold, phrase_spans, summarise
from gtree.tasks.parse.forest import ROOT, Forest
from gtree.tasks.parse.oracle import Span, replay

_DEFAULTS: dict[str, Any] = {"bilstm": 160, "hidden": 160, "optimizer": "adam", "lr": 0.003}
_DEFAULTS |= {"batch_size": 32, "average": 0.99, "clip": 5.0, "weight_decay": 0.0, "word_lr": 0.1}
_DEFAULTS |= {"input_dropout": 0.2, "dropout": 0.2, "word_dropout": 0.15}


class _Cell(TreeConv):
    """``h = tanh(W [left; right] + x)``, where x says what stands at the node's two ends."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, arity=2)
        self.W = torch.nn.Linear(2 * channels, channels, bias=False)

    def update(self, inputs: Tensor, x: Tensor) -> Tensor:
        return (self.W(inputs.flatten(1)) + x).tanh()


class GreedyParser(PhraseParser):
    """A phrase parser that needs no grammar: the task ``greedy``.

    It merges the best-scoring pair of neighbours until one node is left, and labels each node.

    ::

        h        = tanh(W [left; right] + first(its first word) + last(its last word))
        score    = v . h
        category ~ softmax(MLP(h))       "no phrase", a label, or a chain of them such as S over VP

    Training follows the parser's own greedy search. At each step it raises the probability of the
    merges that destroy no gold phrase which can still be built.

    Args:
        encoder: Gives each word's state in its sentence.
        **head: ``tags``, the parts of speech of the training words; ``chains``, the sequences of
            labels that stand over one span, from the lowest up, of which the first is empty and
            means "no phrase"; and ``max_words``, the length of the longest sentence to train on.
    """

    name = "greedy"
    selection = "f1"
    options = LengthOptions
    defaults = _DEFAULTS
    encoder_options = ContextOptions, PretrainedOptions

    def __init__(self, encoder: WordEncoder, **head: Any) -> None:
        super().__init__(encoder, **head)
        size, self.tags, self.chains = len(self.v), head["tags"], head["chains"]
        self._tag_ids = {tag: number for number, tag in enumerate(self.tags)}
        self._chain_ids = {tuple(chain): number for number, chain in enumerate(self.chains)}
        labels = sorted({ROOT, *(label for chain in self.chains for label in chain)})
        self.categories = [("tag", tag) for tag in self.tags] + [("rest", "")]
        self._label_ids = {label: i for i, label in enumerate(labels, len(self.categories))}
        self.categories += [("phrase", label) for label in labels]
        self.ends, self.layer = torch.nn.Linear(encoder.out_channels, 2 * size), _Cell(size)
        self.tagger = torch.nn.Linear(encoder.out_channels, len(self.tags))
        self.namer = torch.nn.Sequential(
            torch.nn.Linear(size, size), torch.nn.ReLU(), torch.nn.Linear(size, len(self.chains))
        )

    @classmethod
    def estimate(cls, training: Iterable[Data]) -> dict[str, Any]:
        tags, chains = set[str](), {tuple[str, ...]()}
        for tree in training:
            tags.update(tree.tags[: len(tokens(tree))])
            chains.update(_chains(phrase_spans(tree)).values())
        return {"tags": sorted(tags), "chains": list(map(list, sorted(chains)))}

    def encode(self, data: Data) -> Data:
        words = tokens(data)
        gold = [data.tags[: len(words)], phrase_spans(data)]
        return Data(num_nodes=len(words), gold=gold, **self.encoder.read_sentence(words))

    def forward(self, batch: Batch) -> Outputs:
        states, sizes = self.encoder(batch), batch.ptr.diff().tolist()
        if self.training:
            return {"loss": self._loss(states, sizes, batch.gold)}
        counts = []
        for gold, parse in zip(batch.gold, self._parses(states, sizes), strict=True):
            spans, tags = [], []
            for category, _, _, start, end in parse.forest.nodes.tolist():
                kind, label = self.categories[category]
                if kind == "phrase":
                    spans.append((label, start, end))
                elif kind == "tag":
                    tags.append(label)
            counts.append(Gold(*gold).count(spans, tags))
        outputs = {"counts": torch.tensor(counts)}
        return DeferredLoss(outputs, lambda: self._loss(states, sizes, batch.gold))

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        return summarise(outputs["counts"])

    def search(self, sentences: Sequence[Sequence[str]], k: int) -> list[Scored | None]:
        """A greedy search has one tree for each sentence, whatever k is."""
        if not sentences:
            return []
        return list(self._parses(self.word_states(sentences), list(map(len, sentences))))

    def guess_tags(self, words: Sequence[str]) -> list[str]:
        return [self.tags[tag] for tag in self.tagger(self.word_states([words])).argmax(1).tolist()]

    def _merge(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """In the search, a node is its h with the vectors of its first and last word."""
        (left, first, _), (right, _, last) = (side.chunk(3, 1) for side in pairs.unbind(1))
        h = self.layer.update(torch.stack([left, right], dim=1), first + last)
        return torch.cat([h, first, last], dim=1), h @ self.v

    def _search(self, leaf_x: Tensor, ends: Tensor, sizes: list[int]) -> list[list[list[int]]]:
        """Each sentence's merges. One that is too long to search branches to the right."""
        with torch.no_grad():
            leaves = torch.cat([(leaf_x + sum(ends.chunk(2, 1))).tanh(), ends], dim=1).split(sizes)
        short = [leaf for leaf in leaves if len(leaf) <= MAX_PARSED_WORDS]
        merges = iter(torch.cat(best_merges(short, self._merge, 1)).tolist() if short else ())
        return [
            [next(merges) for _ in range(n - 1)]
            if n <= MAX_PARSED_WORDS
            else [[n - 2 - i, n - 1 + i, n - 2 - i, n] for i in range(n - 1)]
            for n in sizes
        ]

    def _vectors(self, leaf_x: Tensor, ends: Tensor, sizes: list[int], nodes: list[Any]) -> Tensor:
        """h for each sentence's nodes, given as children, start and end, in one sweep."""
        counts = torch.tensor(list(map(len, nodes)))
        rows = torch.tensor([node for sentence in nodes for node in sentence])
        shift = (counts.cumsum(0) - counts).repeat_interleave(counts).unsqueeze(1)
        words = torch.tensor([0, *accumulate(sizes)][:-1]).repeat_interleave(counts)
        children = torch.where(rows[:, :2] < 0, -1, rows[:, :2] + shift).to(leaf_x.device)
        first, last = (
            place.to(leaf_x.device) for place in (rows[:, 2] + words, rows[:, 3] + words - 1)
        )
        starts, stops = ends.chunk(2, 1)
        x = starts.index_select(0, first) + stops.index_select(0, last)
        return self.layer(
            x + leaf_x.index_select(0, first) * (children[:, :1] < 0), *as_edges(children)
        )

    def _loss(self, states: Tensor, sizes: list[int], gold: list[Any]) -> Tensor:
        leaf_x, ends = self.leaf(states), self.ends(states)
        nodes, offered, chain_ids = [], list[tuple[int, int, int]](), list[int]()
        steps = accumulate((size - 1 for size in sizes), initial=0)
        for size, merges, (_, spans) in zip(
            sizes, self._search(leaf_x, ends, sizes), gold, strict=True
        ):
            chains, step = _chains(spans), next(steps)
            choices = replay(size, [(start, end) for *_, start, end in merges], chains)
            offered += ((step + at, len(chain_ids) + node, ok) for at, node, ok in choices.offered)
            chain_ids += (
                self._chain_ids.get(chains.get(n[2:], ()), NO_LABEL) for n in choices.nodes
            )
            nodes.append(choices.nodes)
        h = dropout(
            self._vectors(leaf_x, ends, sizes, nodes), self.encoder.config.dropout, self.training
        )
        tags = [self._tag_ids.get(tag, NO_LABEL) for sentence, _ in gold for tag in sentence]
        loss = states.new_zeros((), dtype=torch.float)
        for logits, wanted in ((self.namer(h), chain_ids), (self.tagger(states), tags)):
            loss = loss + cross_entropy(logits, torch.tensor(wanted).to(h.device), reduction="sum")
        if offered:
            step_of, node, is_good = torch.from_numpy(np.array(offered)).to(h.device).unbind(1)
            count = sum(sizes) - len(sizes)
            shares = softmax((h @ self.v).float().index_select(0, node), step_of, num_nodes=count)
            loss = loss - (scatter(shares * is_good, step_of, 0, count) + 1e-12).log().sum()
        return loss / len(sizes)

    def _parses(self, states: Tensor, sizes: list[int]) -> Iterator[Scored]:
        leaf_x, ends = self.leaf(states), self.ends(states)
        nodes = [
            [*([-1, -1, word, word + 1] for word in range(size)), *merges]
            for size, merges in zip(sizes, self._search(leaf_x, ends, sizes), strict=True)
        ]
        h, counts = self._vectors(leaf_x, ends, sizes, nodes).detach(), list(map(len, nodes))
        parts = (t.cpu().split(counts) for t in (h, self.namer(h).argmax(1), h @ self.v.detach()))
        tags = self.tagger(states).argmax(1).cpu().split(sizes)
        for tree, tagged, vectors, chain_ids, scores in zip(nodes, tags, *parts, strict=True):
            forest, rows = self._forest(tree, tagged.tolist(), chain_ids.tolist())
            yield Scored(forest, scores[len(tagged) :].sum().view(1), vectors[rows])

    def _forest(self, nodes: list[list[int]], tags: list[int], chain_ids: list[int]) -> Any:
        """Expand each chain into a node a label. Also return each new node's row in ``nodes``."""
        forest_nodes, rows, tops, rest = list[list[int]](), list[int](), list[int](), len(self.tags)
        for node, (left, right, start, end) in enumerate(nodes):
            labels = [self._label_ids[label] for label in self.chains[chain_ids[node]]]
            if left < 0:
                forest_nodes.append([tags[start], -1, -1, start, end])
            else:
                forest_nodes.append(
                    [labels.pop(0) if labels else rest, tops[left], tops[right], start, end]
                )
            if node == len(nodes) - 1:
                labels.append(self._label_ids[ROOT])
            for label in labels:
                forest_nodes.append([label, len(forest_nodes) - 1, -1, start, end])
            tops.append(len(forest_nodes) - 1)
            rows += [node] * (len(forest_nodes) - len(rows))
        return Forest(np.array(forest_nodes), np.array(tops[-1:]), np.zeros(1)), rows


def _chains(spans: Iterable[Sequence[Any]]) -> dict[Span, tuple[str, ...]]:
    """Map each span to its labels, the lowest first. ``spans`` lists parents before children."""
    chains: dict[Span, tuple[str, ...]] = {}
    for label, start, end in list(spans)[1:]:  # The first is the root.
        chains[start, end] = (label, *chains.get((start, end), ()))
    return chains
