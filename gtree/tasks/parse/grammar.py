"""A probabilistic context-free grammar, and a sentence's k best trees under it."""

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import torch

from gtree.graph.columns import starts
from gtree.support.cache import cached
from gtree.support.limits import MAX_PARSED_WORDS
from gtree.support.progress import track
from gtree.tasks.parse.forest import Category, Forest
from gtree.tasks.parse.lexicon import Lexicon
from gtree.tasks.parse.rules import START, Counts, Rule, Symbol

_LISTS = 1
"""Part of each cached list's key. Raise it when the same counts would give other lists."""
_GRAIN = 1024
"""Log probabilities are multiples of its inverse, so that their sums are exact in float32."""


class Grammar:
    """A probabilistic context-free grammar, whose probabilities are relative frequencies.

    Args:
        counts: The counts of rules and words in a treebank.
        categories: How a forest's categories are numbered; by default, those of the counts.
    """

    def __init__(self, counts: Counts, categories: Sequence[Category] | None = None) -> None:
        self.counts = counts
        self.symbols = sorted(counts.symbols(), key=_order)
        ids = {symbol: i for i, symbol in enumerate(self.symbols)}
        self.rules = sorted(counts.rules, key=lambda rule: (ids[rule.parent], rule))
        tags = [label for kind, label, *_ in self.symbols if kind == "tag"]
        self.lexicon = Lexicon({(w, ids[tag]): n for (w, tag), n in counts.words.items()}, tags)

        made = [_made(rule) for rule in self.rules]
        occurring = {("tag", tag) for tag in tags}.union(*made)
        self.categories = sorted(occurring) if categories is None else list(categories)
        number = {category: i for i, category in enumerate(self.categories)}
        parents = np.array([ids[rule.parent] for rule in self.rules])
        seen = np.array([counts.rules[rule] for rule in self.rules])
        self.log_probs = _rounded(np.log(seen / np.bincount(parents, seen)[parents]))
        right = np.array([ids[r.children[1]] if r.children[1:] else -1 for r in self.rules])
        left = np.array([ids[rule.children[0]] for rule in self.rules])
        self._rules = starts(np.bincount(parents)), left, right, self.log_probs
        self._tables = (
            np.array([number["tag", tag] for tag in tags]),
            right >= 0,
            starts([len(nodes) for nodes in made]),
            np.array([number[category] for nodes in made for category in nodes], np.int64),
        )

    def word_scores(self, words: Sequence[str]) -> Any:
        """``[tag symbols, words]``: log P(word | symbol)."""
        return _rounded(np.stack([self.lexicon.log_probs(word) for word in words], 1))

    def k_best(self, words: Sequence[str], k: int) -> Forest:
        """The k likeliest trees, the best first; none for a sentence that is too long."""
        from gtree.tasks.parse.chart import k_best

        if not 0 < len(words) <= MAX_PARSED_WORDS:
            return self.forest(np.zeros((0, 0), np.int32), 0, np.zeros(0, np.float32))
        steps, log_prob = k_best(self._rules, self.word_scores(words), k)
        return self.forest(steps, len(words), log_prob)

    def forest(self, steps: Any, num_words: int, log_prob: Any) -> Forest:
        """Build a forest from derivations.

        Each row of ``steps`` is a derivation: indices into ``rules``, or for a tag ``~index`` into
        ``symbols``.
        """
        from gtree.tasks.parse.shared_subtrees import share

        most = int((steps < 0).sum() + np.diff(self._tables[2])[steps[steps >= 0]].sum())
        nodes, roots = np.empty((most, 5), np.int64), np.empty(len(steps), np.int64)
        scratch = np.empty((3, num_words + most), np.int64)
        scratch[0, :num_words] = -1
        count = share(steps, num_words, self._tables, nodes, roots, tuple(scratch))
        return Forest(nodes[:count].copy(), roots, log_prob)

    def lists(
        self, sentences: Sequence[Sequence[str]], k: int, *, cache: bool = False
    ) -> Iterator[Forest]:
        """:meth:`k_best` for many sentences, on as many threads as torch has."""

        def parse(todo: Sequence[Sequence[str]]) -> Iterator[Forest]:
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                forests = pool.map(lambda words: self.k_best(words, k), todo)
                yield from track(forests, "Listing trees", len(todo), show=cache)

        if not cache:
            return parse(sentences)
        keys = [_digest([_LISTS, self._digest, k, words]).digest() for words in sentences]
        return map(_from_bytes, cached("list", keys, lambda s: map(_to_bytes, parse(s)), sentences))

    def common_pairs(self, least: int) -> list[tuple[int, int]]:
        """Return the pairs of children's categories that occur at least ``least`` times.

        An only child is paired with -1.
        """
        number = {category: i for i, category in enumerate(self.categories)}
        pairs: Counter[tuple[int, ...]] = Counter()
        for rule, count in self.counts.rules.items():
            below = tuple(number[_category(child)] for child in rule.children)
            for category in _made(rule):
                pairs[(*below, -1)[:2]] += count
                below = (number[category],)
        least = min(least, max(pairs.values()))
        return sorted((left, right) for (left, right), count in pairs.items() if count >= least)

    @cached_property
    def _digest(self) -> str:
        return _digest([self.counts.to_json(), self.categories]).hexdigest()


def _order(symbol: Symbol) -> tuple[Any, ...]:
    return symbol == START, symbol[0] == "top", symbol[0] != "tag", symbol


def _category(symbol: Symbol) -> Category:
    return "phrase" if symbol[0] == "top" else symbol[0], symbol[1]


def _made(rule: Rule) -> list[Category]:
    """The nodes that a rule adds to a tree, from the lowest up."""
    if len(rule.children) == 2:
        return [_category(rule.parent)]
    return [("phrase", label) for label in reversed(rule.chain)]


def _rounded(log_probs: Any) -> Any:
    return (np.round(log_probs * _GRAIN) / _GRAIN).astype(np.float32)


def _digest(value: Any) -> Any:
    return hashlib.sha256(json.dumps(value).encode())


def _to_bytes(forest: Forest) -> bytes:
    parts = [len(forest.roots)], forest.roots, forest.log_prob * _GRAIN, forest.nodes.T.ravel()
    return zlib.compress(np.concatenate(parts).astype("<i4").tobytes(), 1)


def _from_bytes(stored: bytes) -> Forest:
    values = np.frombuffer(zlib.decompress(stored), "<i4").astype(np.int64)
    roots, grains, nodes = np.split(values[1:], [values[0], 2 * values[0]])
    return Forest(nodes.reshape(5, -1).T.copy(), roots, (grains / _GRAIN).astype(np.float32))
