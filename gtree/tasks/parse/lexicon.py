"""How likely each tag is to give a word, seen in training or not."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

_RARE = 5
"""Words with at most this count are used to estimate the tags of unknown words."""
_LEAST = 1e-4
"""A word never gets a tag that is less likely than this."""
# How many observations the next broader estimate is worth: to a class, a word, a word with a tag.
_CLASS_PRIOR, _WORD_PRIOR, _PARENT_PRIOR = 5.0, 0.5, 5.0


def word_classes(word: str) -> list[str]:
    """From broad to narrow: any word, its shape, and its shape with one to three last letters."""
    kinds = (
        "9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in word
    )
    shape = re.sub(r"(.)\1+", r"\1", "".join(kinds))[:4]
    return [
        "",
        shape,
        *(f"{shape} {word[-size:].lower()}" for size in (1, 2, 3) if size < len(word)),
    ]


class Lexicon:
    """P(word | symbol) by Bayes' rule, where a symbol is a tag with its parent's label.

    P(tag | word) backs off to the word in lower case and to its classes, and
    P(parent | tag, word) to P(parent | tag).

    Args:
        counts: How often each ``(word, symbol)`` occurs; symbols are numbered from 0.
        tags: The tag of each symbol.
    """

    def __init__(self, counts: Mapping[tuple[str, int], int], tags: Sequence[str]) -> None:
        names, self._tag = np.unique(tags, return_inverse=True)
        self.tags: list[str] = names.tolist()
        self._words: dict[str, dict[int, int]] = defaultdict(dict)
        self._symbols = np.zeros(len(tags))
        for (word, symbol), count in counts.items():
            self._words[word][symbol] = count
            self._symbols[symbol] += count
        self._totals = np.bincount(self._tag, self._symbols)
        self._classes: dict[str, Counter[int]] = defaultdict(Counter)
        for word, seen in self._words.items():
            for name in word_classes(word) if sum(seen.values()) <= _RARE else ():
                for symbol, count in seen.items():
                    self._classes[name][symbol] += count
        self.log_probs = lru_cache(20_000)(self._log_probs)

    def best_tag(self, word: str) -> str:
        return self.tags[self._tag_probs(word).argmax()]

    def _log_probs(self, word: str) -> Any:
        """For each symbol."""
        seen, tag = self._dense(self._words.get(word, {})), self._tag_probs(word)
        tag = np.where(tag >= _LEAST, tag, 0)[self._tag]
        prior = _PARENT_PRIOR * self._symbols / self._totals[self._tag]
        parent = (seen + prior) / (np.bincount(self._tag, seen)[self._tag] + _PARENT_PRIOR)
        with np.errstate(divide="ignore"):
            return np.log(tag * parent * max(seen.sum(), 1) / self._symbols).astype(np.float32)

    def _tag_probs(self, word: str) -> Any:
        def refined(probs: Any, seen: Mapping[int, int] | None, prior: float) -> Any:
            if not seen:
                return probs
            counts = np.bincount(self._tag, self._dense(seen))
            return (counts + prior * probs) / (counts.sum() + prior)

        probs = self._totals / self._totals.sum()
        for name in word_classes(word):
            probs = refined(probs, self._classes.get(name), _CLASS_PRIOR)
        if word != word.lower():
            probs = 0.2 * probs + 0.8 * refined(probs, self._words.get(word.lower()), _WORD_PRIOR)
        return refined(probs, self._words.get(word), _WORD_PRIOR)

    def _dense(self, seen: Mapping[int, int]) -> Any:
        counts = np.zeros(len(self._tag))
        counts[list(seen)] = list(seen.values())
        return counts
