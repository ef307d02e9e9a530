"""The ways in which a treebank's tokens come apart into words.

A token of several words is read as a prefix, a stem and a suffix. The stem belongs to one word, the
host. Each affix stands for words of its own, and may change the host's edge:

    lavarlo   = lavar + lo     the suffix "lo" gives the word lo
    dámelo    = da + me + lo   the stem is respelled too, with a for á
    vámonos   = vamos + nos    the suffix "nos" gives the host an s, and the word nos
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

Words = tuple[str, ...]

_FEWEST_TOKENS = 2
"""An affix is learned if so many different tokens have it."""


class Affix(NamedTuple):
    """The ``written`` letters stand for ``words``, and for the letters ``of_host``."""

    written: str = ""
    of_host: str = ""
    words: Words = ()


class Reading(NamedTuple):
    """One way to read a token. With two empty affixes, it is one word."""

    prefix: Affix
    stem: str
    suffix: Affix
    is_respelled: bool = False

    @property
    def host(self) -> str:
        return self.prefix.of_host + self.stem + self.suffix.of_host

    @property
    def words(self) -> Words:
        return (*self.prefix.words, self.host, *self.suffix.words)


class Affixes:
    """Lists the possible readings of a token. The arguments come from :func:`learn_affixes`."""

    def __init__(
        self, prefixes: Sequence[Any], suffixes: Sequence[Any], respelled: Mapping[str, str]
    ) -> None:
        self.prefixes, self.suffixes = _by_letters(prefixes), _by_letters(suffixes)
        self.longest = max(map(len, [*self.prefixes, *self.suffixes]))
        self.respelled = str.maketrans(dict(respelled))

    def readings(self, token: str) -> Iterator[Reading]:
        """Yield each reading of a lower-case token, beginning with the token as one word."""
        sizes = range(min(self.longest + 1, len(token)))
        prefixes = [affix for n in sizes for affix in self.prefixes.get(token[:n], ())]
        suffixes = [a for n in sizes for a in self.suffixes.get(token[len(token) - n :], ())]
        for prefix in prefixes:
            for suffix in suffixes:
                stem = token[len(prefix.written) : len(token) - len(suffix.written)]
                if stem and (prefix.words or suffix.words) and not unicodedata.combining(stem[0]):
                    yield Reading(prefix, stem, suffix)
                    if (other := stem.translate(self.respelled)) != stem:
                        yield Reading(prefix, other, suffix, is_respelled=True)
                elif prefix == suffix == Affix():
                    yield Reading(prefix, stem, suffix)


def analyse(tokens: Sequence[tuple[str, Words]]) -> list[Reading]:
    """Find the affixes and the stem of each of a treebank's different tokens, given its words."""
    uses = Counter(word for _, words in tokens if len(words) > 1 for word in words)
    return [_reading(token, words, uses) for token, words in tokens]


def learn_affixes(tokens: Iterable[str], readings: Sequence[Reading]) -> dict[str, Any]:
    """Return the arguments of :class:`Affixes` as JSON values, from the result of ``analyse``."""
    changes = Counter[tuple[str, str]]()
    for token, reading in zip(tokens, readings, strict=True):
        if reading.is_respelled:
            pairs = zip(token[len(reading.prefix.written) :], reading.stem, strict=False)
            changes.update({(written, meant) for written, meant in pairs if written != meant})

    def common(affixes: Iterable[Affix]) -> list[Any]:
        counts = Counter(affix for affix in affixes if affix.written)
        return [
            [a.written, a.of_host, list(a.words)] for a in counts if counts[a] >= _FEWEST_TOKENS
        ]

    return {
        "prefixes": common(reading.prefix for reading in readings),
        "suffixes": common(reading.suffix for reading in readings),
        "respelled": dict(change for change, _ in reversed(changes.most_common())),
    }


def _reading(token: str, words: Words, uses: Mapping[str, int]) -> Reading:
    """The host is the word that the fewest tokens have, and the stem what it shares with this."""
    if len(words) == 1:
        return Reading(Affix(), token, Affix())
    place = min(range(len(words)), key=lambda i: (uses[words[i]], -len(words[i])))
    host = words[place]
    if "".join(words) == token:
        start, in_host, size = len("".join(words[:place])), 0, len(host)
    else:
        matcher = SequenceMatcher(None, _unaccented(token), _unaccented(host), autojunk=False)
        start, in_host, size = matcher.find_longest_match()
    stem = host[in_host : in_host + size]
    prefix = Affix(token[:start], host[:in_host], words[:place])
    suffix = Affix(token[start + size :], host[in_host + size :], words[place + 1 :])
    return Reading(prefix, stem, suffix, stem != token[start : start + size])


def _unaccented(text: str) -> str:
    return "".join(unicodedata.normalize("NFD", letter)[0] for letter in text)


def _by_letters(affixes: Iterable[Any]) -> dict[str, list[Affix]]:
    table = {"": [Affix()]}
    for written, of_host, words in affixes:
        table.setdefault(written, []).append(Affix(written, of_host, tuple(words)))
    return table
