"""What the phrase parsers share: the way from raw text to trees and vectors."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity
from torch_geometric.data import Data

from gtree.encoders.words import WordEncoder
from gtree.graph import PackedGraphs, make_graph
from gtree.graph.spans import token_spans
from gtree.io.tables.examples import TEXT
from gtree.io.text.spacy import check_text
from gtree.io.treebanks.brackets import to_brackets
from gtree.support.limits import MAX_CANDIDATES, MAX_PARSED_WORDS
from gtree.support.options import NOT_NEGATIVE, Options, option, up_to
from gtree.support.progress import note
from gtree.tasks.base import Task, as_text, listed, tokens
from gtree.tasks.explanation import Explanation
from gtree.tasks.parse.evalb import normal_form
from gtree.tasks.parse.forest import ROOT, Category, Forest, flat_tree, unpack
from gtree.tasks.types import Answer, Text, Texts
from gtree.transforms import SimplifyTreebank

_AT_ONCE = 32


class Scored(NamedTuple):
    """A sentence's candidate trees, the score of each, and a vector for each node of the forest."""

    forest: Forest
    scores: Tensor
    h: Tensor


class LengthOptions(Options):
    max_words: int = option(40, "Skip training sentences that are longer than this.", up_to(200))


class MarginOptions(LengthOptions):
    kappa: float = option(
        0.1,
        "Margin of the loss: how far the right tree must lead for each wrong span.",
        NOT_NEGATIVE,
    )


DEFAULTS = {"hidden": 25, "word_size": 25, "batch_size": 20, "average": 0.998, "word_dropout": 0.1}


class PhraseParser(Task):
    """The base of the phrase parsers. A tree's score is the sum of its phrases' scores.

    A tree that it returns is an ordinary graph with three more attributes: ``h``, a vector for each
    node; its ``score``; and ``fallback``, which is true for a flat tree that stands in for a parse.
    """

    inputs = TEXT
    is_pipeline = True
    encoder_type = WordEncoder
    encoder: WordEncoder
    categories: Sequence[Category]

    def __init__(self, encoder: WordEncoder, **head: Any) -> None:
        super().__init__(encoder, **head)
        size, hidden = encoder.out_channels, encoder.config.hidden
        self.leaf = torch.nn.Identity() if size == hidden else torch.nn.Linear(size, hidden)
        self.v = torch.nn.Parameter(torch.zeros(hidden))

    @classmethod
    def prepare(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        return map(normal_form, examples)

    def short_enough(self, trees: Iterable[Data]) -> list[Data]:
        """Return the trees of at most ``max_words`` words, and say how many are left out."""
        limit, trees = self.head["max_words"], list(trees)
        kept = [tree for tree in trees if len(tokens(tree)) <= limit]
        if not kept:
            raise ValueError(f"Every training sentence has over {limit} words. Raise max_words.")
        if len(kept) < len(trees):
            note(
                f"the net does not train on the {len(trees) - len(kept):,} sentences "
                f"of over {limit} words (--max-words)."
            )
        return kept

    def encode_training(self, prepared: Iterable[Data]) -> Iterable[Data]:
        return self.encode_all(self.short_enough(prepared))

    def search(self, sentences: Sequence[Sequence[str]], k: int) -> list[Scored | None]:
        """Return each sentence's candidates, at least k if possible; ``None`` for no parse."""
        raise NotImplementedError

    def guess_tags(self, words: Sequence[str]) -> list[str]:
        """Return a tag for each word of a sentence that has no parse."""
        raise NotImplementedError

    def k_best(self, sentence: Text, k: int = 10) -> list[Data]:
        """Return up to k trees, the best first. A text is taken as one sentence."""
        if not isinstance(k, int) or not 1 <= k <= MAX_CANDIDATES:
            raise ValueError(f"k must be from 1 to {MAX_CANDIDATES:,}, got {k}.")
        words = [word for part in self._sentences([sentence])[0] for word in part]
        return next(self._trees([words], k)) if words else []

    def parse(self, texts: Texts) -> list[Data]:
        """Return a tree for each text, list of words or graph. All sentences share one root."""
        split = self._sentences(listed(texts))
        trees = self._trees([words for sentences in split for words in sentences], 1)
        return [self._joined([next(trees)[0] for _ in sentences]) for sentences in split]

    def predict(self, inputs: Texts) -> list[Answer]:
        """Parse texts, lists of words, or the words of graphs.

        Each answer has ``text``; its ``tree`` in brackets, or ``None`` for a text without words;
        the tree's ``score``; and ``fallback``, which is true if a sentence got no real parse.
        """
        inputs = listed(inputs)
        return [
            {
                "text": as_text(text),
                "tree": to_brackets(_unspaced(tree)) if tree.num_nodes else None,
                "score": tree.score,
                "fallback": tree.fallback,
            }
            for text, tree in zip(inputs, self.parse(inputs), strict=True)
        ]

    def describe(self, answer: Answer) -> list[str]:
        return [answer["tree"] or "-"]

    def explain(self, given: Any) -> Explanation:
        (tree,) = self.parse([given])
        caption = "No parse: this is a fallback tree." if tree.fallback else ""
        return Explanation(tree, caption=caption)

    def nearest(self, phrase: Text, texts: Texts, k: int = 5) -> list[dict[str, Any]]:
        """Find the k phrases of these texts whose vectors are the closest to that of ``phrase``.

        Each result has ``text``, ``label``, ``similarity`` (the cosine) and ``input``, the index of
        its text. Graphs from :meth:`parse` are not parsed again.
        """
        texts = listed(texts)
        asked = [_phrases(tree) for tree in self.k_best(phrase, 1) if not tree.fallback]
        if not asked or k < 1:
            raise ValueError(f"Give a phrase that has a parse, and a positive k; got k = {k}.")
        query = max(asked[0], key=lambda entry: len(entry[0]))[2]
        fresh = iter(self.parse([t for t in texts if not (isinstance(t, Data) and "h" in t)]))
        known: dict[str, tuple[str, Tensor, int]] = {}
        for place, text in enumerate(texts):
            tree = text if isinstance(text, Data) and "h" in text else next(fresh)
            for words, label, vector in _phrases(tree):
                known.setdefault(words, (label, vector, place))
        if not known:
            return []
        closeness = cosine_similarity(torch.stack([entry[1] for entry in known.values()]), query)
        rows = [
            {"text": words, "label": label, "similarity": value, "input": place}
            for (words, (label, _, place)), value in zip(
                known.items(), closeness.tolist(), strict=True
            )
        ]
        return [rows[i] for i in closeness.argsort(descending=True, stable=True)[:k].tolist()]

    def word_states(self, sentences: Iterable[Sequence[str]]) -> Tensor:
        """Return the encoder's state for each word of these sentences."""
        read = (Data(num_nodes=len(s), **self.encoder.read_sentence(s)) for s in sentences)
        return self.encoder(PackedGraphs(read).collate().to(self.v.device))

    def _sentences(self, texts: list[Any]) -> list[list[list[str]]]:
        """Only a string needs spaCy. A graph has a sentence for each root."""
        for text in texts:
            if not isinstance(text, Data):
                check_text(text)
        graphs = iter(super().parse([text for text in texts if isinstance(text, str | Data)]))
        sentences = []
        for text in texts:
            if isinstance(text, str | Data):
                sentences.append(_by_root(next(graphs)))
            else:
                sentences.append([list(text)] if text else [])
        return sentences

    def _trees(self, sentences: list[list[str]], k: int) -> Iterator[list[Data]]:
        for first in range(0, len(sentences), _AT_ONCE):
            batch = sentences[first : first + _AT_ONCE]
            with self.inference():
                searched = iter(self.search([s for s in batch if len(s) <= MAX_PARSED_WORDS], k))
                trees = [
                    self._ranked(
                        words, next(searched) if len(words) <= MAX_PARSED_WORDS else None, k
                    )
                    for words in batch
                ]
            yield from trees

    def _ranked(self, words: list[str], candidates: Scored | None, k: int) -> list[Data]:
        if candidates is None:
            tree = flat_tree(words, self.guess_tags(words))
            x = self.leaf(self.word_states([words])).cpu()
            h = torch.cat([x, x.mean(0).expand(2, -1)])
            return [tree.update({"h": h, "score": 0.0, "fallback": True})]
        trees = []
        for i in candidates.scores.argsort(descending=True, stable=True)[:k].tolist():
            tree, rows = unpack(candidates.forest, i, words, self.categories)
            attributes = {
                "h": candidates.h[rows],
                "score": float(candidates.scores[i]),
                "fallback": False,
            }
            trees.append(tree.update(attributes))
        return trees

    def _joined(self, trees: list[Data]) -> Data:
        """Join trees by merging their roots, the last nodes, into one with their mean vector."""
        if len(trees) == 1:
            return trees[0]
        nodes = [(t, v) for t, tree in enumerate(trees) for v in range(tree.num_nodes - 1)]
        nodes.sort(key=lambda node: not trees[node[0]].words[node[1]])
        place, edges, tops = {node: i for i, node in enumerate(nodes)}, [], 0
        for t, tree in enumerate(trees):
            arcs = zip(*tree.edge_index.tolist(), tree.edge_rank.tolist(), strict=True)
            for child, parent, rank in arcs:
                at_top = (t, parent) not in place
                edges.append(
                    (place[t, child], place.get((t, parent), len(nodes)), tops if at_top else rank)
                )
                tops += at_top
        root = [ROOT] if trees else []
        words = [trees[t].words[v] for t, v in nodes] + [""] * len(root)
        joined = make_graph(edges, words, [trees[t].tags[v] for t, v in nodes] + root)
        joined.h = torch.zeros(0, len(self.v))
        if trees:
            top = torch.stack([tree.h[-1] for tree in trees]).mean(0)
            joined.h = torch.stack([*(trees[t].h[v] for t, v in nodes), top])
        joined.score = float(sum(tree.score for tree in trees))
        return joined.update({"fallback": any(tree.fallback for tree in trees)})


def as_edges(children: Tensor) -> tuple[Tensor, Tensor]:
    """``edge_index`` and ``edge_rank`` from each node's two children, -1 where there is none."""
    parent, rank = (children >= 0).nonzero().unbind(1)
    return torch.stack([children[parent, rank], parent]), rank


def _unspaced(tree: Data) -> Data:
    """In brackets a space would end the word, so it becomes a no-break one."""
    return tree.update({"words": [re.sub(r"\s", "\u00a0", w, flags=re.ASCII) for w in tree.words]})


def _by_root(graph: Data) -> list[list[str]]:
    if "-NONE-" in graph.get("tags", ()):
        graph = SimplifyTreebank()(graph)
    words, spans = tokens(graph), token_spans(graph)
    cuts, end = [], 0
    for start, stop in sorted(spans[root] for root in graph.root_mask.nonzero().flatten().tolist()):
        if end <= start < stop:
            cuts.append(start)
        end = max(end, stop)
    return [words[a:b] for a, b in zip(cuts, [*cuts[1:], len(words)], strict=False)]


def _phrases(tree: Data) -> list[tuple[str, str, Tensor]]:
    """Words, label and vector; of two nodes over the same words, the lower comes first."""
    spans = token_spans(tree)
    return [
        (" ".join(tree.words[slice(*spans[node])]), tree.tags[node], tree.h[node])
        for node in range(tree.num_nodes - 1)
    ]
