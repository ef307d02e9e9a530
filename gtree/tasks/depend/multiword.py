"""Splits tokens that hold several words, such as Spanish *del* and *pintarlo*.

A token that training always read in one way is looked up. For any other, a log-linear model chooses
among the readings that training gave it or, if it is new, among those that its affixes allow.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gtree.io.text.offsets import word_offsets
from gtree.tasks.depend import choices
from gtree.tasks.depend.affixes import Affixes, Reading, Words, analyse, learn_affixes
from gtree.tasks.depend.sentence import Sentence

_PENALTY = 3.0
_AS_NEW, _AS_AMBIGUOUS = 2, 500
"""The most occurrences of one token that the model learns from, as each kind of example."""
_COMMON_LETTERS = 5
_NEVER_SPLIT = re.compile(r"\s|@|://|^.{60}")

_Neighbours = tuple[str, str]


class Entry(NamedTuple):
    """One reading of a training token, in lower case.

    Attributes:
        texts: How many different sentences have it. An export keeps it only if two do.
        host: The number of the word that has the token's stem.
        tags, lemmas: The tags and the lemmas which that word had.
    """

    token: str
    texts: int
    words: Sequence[str]
    host: int
    tags: Sequence[str]
    lemmas: Sequence[str]


class WordSplitter:
    """Gives the words of each token of a sentence. Stored models depend on its features' spelling.

    Args:
        contractions: The result of :func:`find_contractions`.
        learned: The result of :func:`learn_word_splitter`. Without it, only the table is used.
    """

    def __init__(
        self, contractions: Mapping[str, Sequence[str]], learned: Mapping[str, Any] | None
    ) -> None:
        learned = learned or {"lexicon": [], "affixes": learn_affixes([], []), "weights": {}}
        self.contractions, self.weights = contractions, learned["weights"]
        self.affixes, self.common = Affixes(**learned["affixes"]), learned.get("common_letters", "")
        self.entries: dict[str, list[Entry]] = {}
        for entry in map(Entry._make, learned["lexicon"]):
            self.entries.setdefault(entry.token, []).append(entry)
        self.tags = sorted({tag for e in self.entries.values() for one in e for tag in one.tags})
        self.facts = Counter(fact for token in self.entries for fact in self._facts_from(token))

    def __call__(self, forms: Sequence[str]) -> list[Words]:
        tokens = ["", *map(str.lower, forms), ""]
        return [
            _in_case_of(form, self._words(tokens[place + 1], (tokens[place], tokens[place + 2])))
            for place, form in enumerate(forms)
        ]

    def examples(
        self, reading: Reading, token: str, contexts: Sequence[_Neighbours]
    ) -> Iterator[list[list[str]]]:
        """Yield the choices from which the model learns that a training token has this reading."""
        entries = sorted(self.entries[token], key=lambda entry: tuple(entry.words) != reading.words)
        for around in contexts[:_AS_AMBIGUOUS] if entries[1:] else ():
            yield [self._of_entry(entry, around) for entry in entries]
        possible = list(self.affixes.readings(token))
        wrong = [other for other in possible if other.words != reading.words]
        if wrong and reading in possible:
            # The token must look new, so what the lexicon has from it does not count.
            own, readings = self._facts_from(token), [reading, *wrong]
            spelled = [self._of_spelling(one, own) for one in readings]
            for around in contexts[:_AS_NEW]:
                placed = (self._of_context(r.words, len(r.prefix.words), around) for r in readings)
                yield [a + b for a, b in zip(spelled, placed, strict=True)]

    def _words(self, token: str, around: _Neighbours) -> Sequence[str]:
        def of_entry(entry: Entry) -> float:
            return choices.score(self.weights, self._of_entry(entry, around))

        def of_reading(reading: Reading) -> float:
            placed = self._of_context(reading.words, len(reading.prefix.words), around)
            return choices.score(self.weights, self._of_spelling(reading) + placed)

        if entries := self.entries.get(token):
            return (max(entries, key=of_entry) if entries[1:] else entries[0]).words
        if token in self.contractions or _NEVER_SPLIT.search(token):
            return self.contractions.get(token, [token])
        readings = list(self.affixes.readings(token))
        return max(readings, key=of_reading).words if readings[1:] else [token]

    def _facts_from(self, token: str) -> set[str]:
        """What a training token tells of the words that the language has."""
        facts = set[str]()
        for entry in self.entries[token]:
            host = entry.words[entry.host]
            for word in (host, *entry.lemmas):
                facts.update(f"{kind} {letters}" for kind, letters in self._parts(word))
            facts.update(f"{tag} {host}" for tag in entry.tags)
        return facts

    def _parts(self, word: str) -> list[tuple[str, str]]:
        """The word itself, and what its other forms may share with it."""
        parts = [("word", word), ("rare", "".join(c for c in word if c not in self.common))]
        parts += [(f"start{n}", word[:n]) for n in range(2, 6) if len(word) >= n]
        return parts + [(f"cut{n}", word[:-n]) for n in (1, 2) if len(word) > n + 1]

    def _of_spelling(self, reading: Reading, without: Collection[str] = ()) -> list[str]:
        """Features of a reading's affixes, and of how much its host is like a word."""

        def tokens_with(fact: str) -> int:
            count = self.facts.get(fact, 0) - (fact in without)
            return min(count, 2) + (count > 4) + (count > 15)

        prefix, suffix, host = reading.prefix, reading.suffix, reading.host
        size = min(len(host), 8)
        shape = "".join(c if c in self.common else _kind(c) for c in host)
        counts = [
            f"{kind} {tokens_with(f'{kind} {letters}')}" for kind, letters in self._parts(host)
        ]
        counts += [
            f"{kind} less {cut} {tokens_with(f'{kind} {host[: len(host) - cut]}') > 0}"
            for own, kind in enumerate(("word", "cut1", "cut2"))
            for cut in range(3)
            if cut != own and len(host) > cut + 2
        ]
        looks = [f"size {size}", counts[0], f"shape {shape}", f"shape {host[0]}+{shape[1:]}"]
        for n in (1, 2, 3):
            looks += f"^{host[:n]}", f"{host[-n:]}$", f"^{host[0]}+{shape[1 : n + 1]}"
        looks += f"shape ^{shape[:3]}", f"shape ^{shape[:4]}", f"shape {shape[-3:]}$"
        looks += f"{size} ^{host[:1]}", f"{size} ^{host[:2]}", f"{size} {host[-2:]}$"
        looks += f"^{host[0]} {host[-2:]}$", f"{size} ^{host[0]} {host[-2:]}$"
        looks += (f"tag {tag}" for tag in self.tags if tokens_with(f"{tag} {host}"))
        before = f"before {''.join(prefix.words[-1:])}"
        after = f"after {suffix.of_host} {''.join(suffix.words[:1])}"
        beside = [before, after, "suffixed"] if suffix.words else [before]
        return [
            *(
                f"{name} {affix.written} {affix.of_host} {' '.join(affix.words)}"
                for name, affix in (("prefix", prefix), ("suffix", suffix))
            ),
            *(f"word {word}" for word in (*prefix.words, *suffix.words)),
            f"{before} {after}",
            f"respelled {reading.is_respelled} {len(suffix.words)}",
            *looks,
            *counts[1:],
            *(f"{count} {size}" for count in counts),
            *(f"{side} {look}" for side in beside for look in looks),
        ]

    def _of_context(self, words: Sequence[str], host: int, around: _Neighbours) -> list[str]:
        """Features of how a reading's affixes suit the tokens on either side."""
        near, ending = self._of_neighbours(around), words[host][-2:]
        for side, token in zip("<>", around, strict=True):
            near.append(f"{side} agrees {token[-2:] == ending} {token[:1]}")
        near.append(f"{ending[-1]}$ ^{around[1][:1]}")
        before, after = words[:host], words[host + 1 :]
        parts = [f"before {''.join(before[-1:])}", f"first {''.join(before[:1])}"]
        parts += [f"after {after[0]}"] if after else []
        return [f"{part} {feature}" for part in parts for feature in near]

    def _of_neighbours(self, around: _Neighbours) -> list[str]:
        near = list[str]()
        for side, token in zip("<>", around, strict=True):
            # A token with digits or many marks may be private, and is too rare to help.
            near += [f"{side} {token}"] if token.isalpha() or len(token) < 5 else []
            near += (
                f"{side} {part}" for n in (1, 2) for part in (f"^{token[:n]}", f"{token[-n:]}$")
            )
            near += (f"{side} tag {tag}" for tag in self.tags if f"{tag} {token}" in self.facts)
        return near

    def _of_entry(self, entry: Entry, around: _Neighbours) -> list[str]:
        """Features of one reading of an ambiguous token."""
        features = [f"texts {entry.texts.bit_length()}"]
        if entry.texts > 1:
            name = f"reading {' '.join(entry.words)}"
            features += name, *(f"{name} {near}" for near in self._of_neighbours(around))
        return features + self._of_context(entry.words, entry.host, around)


def find_contractions(sentences: Iterable[Sentence]) -> dict[str, list[str]]:
    """Map each lower-case token that usually stands for several words to those words."""
    readings: dict[str, Counter[Words]] = defaultdict(Counter)
    for sentence in sentences:
        for start, end, words in sentence.tokens:
            readings[sentence.text[start:end].lower()][tuple(map(str.lower, words))] += 1
    usual = {form: counts.most_common(1)[0][0] for form, counts in sorted(readings.items())}
    return {form: list(words) for form, words in usual.items() if len(words) > 1}


def learn_word_splitter(
    sentences: Sequence[Sentence], tags: Sequence[Sequence[str]]
) -> dict[str, Any] | None:
    """Return what a :class:`WordSplitter` needs as JSON values; ``None`` if each token is one word.

    ``tags`` has the tags of each sentence's words.
    """
    if all(len(token.words) == 1 for sentence in sentences for token in sentence.tokens):
        return None
    contexts = defaultdict[tuple[str, Words], list[_Neighbours]](list)
    texts = defaultdict[tuple[str, Words], set[int]](set)
    labels = defaultdict[tuple[str, Words], set[tuple[tuple[str, str], ...]]](set)
    for sentence, of_sentence in zip(sentences, tags, strict=True):
        forms = ["", *(sentence.text[t.start : t.end].lower() for t in sentence.tokens), ""]
        remaining, text = zip(of_sentence, sentence.lemmas, strict=True), hash(tuple(forms))
        for place, token in enumerate(sentence.tokens):
            key = forms[place + 1], tuple(map(str.lower, token.words))
            contexts[key].append((forms[place], forms[place + 2]))
            texts[key].add(text)
            labels[key].add(tuple(next(remaining) for _ in token.words))
    keys = sorted(contexts, key=lambda key: (key[0], -len(contexts[key])))
    readings, lexicon = analyse(keys), []
    for key, reading in zip(keys, readings, strict=True):
        host = len(reading.prefix.words)
        host_tags = sorted({of_words[host][0] for of_words in labels[key]})
        lemmas = sorted(
            {of_words[host][1].lower() for of_words in labels[key]} - {"_", reading.host}
        )
        lexicon.append([key[0], len(texts[key]), list(key[1]), host, host_tags, lemmas])
    letters = Counter(letter for reading in readings for letter in reading.host)
    learned: dict[str, Any] = {
        "lexicon": lexicon,
        "affixes": learn_affixes([token for token, _ in keys], readings),
        "common_letters": "".join(letter for letter, _ in letters.most_common(_COMMON_LETTERS)),
    }
    splitter = WordSplitter({}, learned | {"weights": {}})
    examples = (
        example
        for key, reading in zip(keys, readings, strict=True)
        for example in splitter.examples(reading, key[0], contexts[key])
    )
    return learned | {"weights": choices.fit(examples, _PENALTY)}


def _kind(letter: str) -> str:
    return "0" if letter.isdigit() else "C" if letter.isalpha() else letter


def _in_case_of(form: str, words: Sequence[str]) -> Words:
    """Give lower-case words the capitals of their token."""
    if len(words) == 1:
        return (form,)
    if "".join(words) == form.lower() and len(form.lower()) == len(form):
        return tuple(form[start:end] for start, end in word_offsets(form.lower(), words))
    return (words[0].capitalize() if form[0].isupper() else words[0], *words[1:])
