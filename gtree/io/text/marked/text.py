"""Finds spans in a text: by the marks around them, by their words, or by character offsets."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch_geometric.data import Data

from gtree.io.text.marked.counting import Offsets, by_words, without_words

PLACEHOLDER = "$T$"

_TAGS = re.compile(r"</?e[12]>", re.IGNORECASE)
_TAG_PAIRS = ("<e1>", "</e1>"), ("<e2>", "</e2>")
_BRACKETS = {
    "[[": (r"\[\[", r"\]\](?!\])"),
    "<<": ("<<", ">>(?!>)"),
}
_OFFSETS = re.compile(r"[\[(]?\s*([0-9]+)\s*(?:[-:,;\s]|\.\.)\s*([0-9]+)\s*[\])]?")
_SLACK = 3
"""Characters by which offsets may miss their words, as after a small edit of the text."""


@dataclass(frozen=True)
class Marked:
    """A text with its marks removed, and the places of the spans that were marked.

    Attributes:
        text: The plain text.
        spans: Each span's ``(start, end)`` characters in ``text``. A blank text has no spans.
        words: The tokens, if the input came with tokens.
        tree: The parse, if the input came with one.
        attributes: Further attributes for the graph, such as ``label`` and ``source``.
    """

    text: str
    spans: Sequence[Offsets]
    words: Sequence[str] | None = None
    tree: Data | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.spans) > 2:
            raise ValueError(f"a text has one span or two, got {len(self.spans)}.")
        for start, end in self.spans:
            if not 0 <= start <= end <= len(self.text):
                raise ValueError(
                    f"the offsets {start} to {end} do not lie in the text's {len(self.text):,} "
                    "characters."
                )
            if not self.text[start:end].strip():
                raise ValueError(f"the span at character {start} holds no word.")

    def span_texts(self) -> list[str]:
        """Return the words of each span."""
        return [" ".join(self.text[start:end].split()) for start, end in self.spans]


def has_marks(text: str) -> bool:
    """Whether :func:`read_marks` finds a span."""
    try:
        return bool(read_marks(text).spans)
    except ValueError:
        return False


def read_marks(marked: str) -> Marked:
    """Find the spans between ``<e1>`` and ``<e2>`` tags, or else in ``[[..]]`` and ``<<..>>``."""
    pairs = _tag_pairs(marked) if _TAGS.search(marked) else _bracket_pairs(marked)
    if not pairs and marked.strip():
        raise ValueError(
            f"no span is marked in {marked[:40]!r}. Write <e1>..</e1> or [[..]] around one, and "
            "<e2>..</e2> or <<..>> around a second."
        )
    text, done, places = "", 0, {}
    for start, end in sorted(mark for pair in pairs for mark in pair):
        text, done = text + marked[done:start], end
        places[start, end] = len(text)
    return Marked(text + marked[done:], [(places[a], places[b]) for a, b in pairs])


def _tag_pairs(marked: str) -> list[tuple[Offsets, Offsets]]:
    """Where each span's opening and closing tag stand."""
    tags: dict[str, Offsets] = {}
    for match in _TAGS.finditer(marked):
        if tags.setdefault(match[0].lower(), match.span()) != match.span():
            raise ValueError(f"the mark {match[0]} occurs twice. A text has each span once.")
    pairs = []
    for opening, closing in (pair for pair in _TAG_PAIRS if tags.keys() & pair):
        if not (opening in tags and closing in tags and tags[opening] < tags[closing]):
            raise ValueError(f"a span must begin with {opening} and end with {closing}.")
        pairs.append((tags[opening], tags[closing]))
    if "<e1>" not in tags:
        raise ValueError("the text has <e2> but no <e1>.")
    return pairs


def _bracket_pairs(marked: str) -> list[tuple[Offsets, Offsets]]:
    """Where the brackets stand that pair up. Others, as in ``X>>Y``, are part of the text."""
    pairs = []
    for mark, (opening, closing) in _BRACKETS.items():
        spaced = _paired(rf"({opening})(?=\s)|(?<=\s){closing}", marked)
        found = spaced if len(spaced) == 1 else _paired(f"({opening})|{closing}", marked)
        if len(found) > 1:
            raise ValueError(f"the mark {mark} occurs twice. A text has each span once.")
        pairs += found
    return pairs


def _paired(pattern: str, marked: str) -> list[tuple[Offsets, Offsets]]:
    pairs, opening = [], None
    for match in re.finditer(pattern, marked):
        if match[1]:
            opening = match.span()
        elif opening:
            pairs.append((opening, match.span()))
            opening = None
    return pairs


def fill_placeholder(text: str, aspect: str) -> Marked:
    """Replace every ``$T$`` by the aspect. The first one is the span."""
    start = text.index(PLACEHOLDER)
    return Marked(text.replace(PLACEHOLDER, aspect), [(start, start + len(aspect))])


def with_spans(text: str, spans: Sequence[tuple[str, Offsets | None]]) -> Marked:
    """Locate spans that are each given by their words, their offsets, or both.

    If the text also has marks, the marks decide where the spans lie.
    """
    if has_marks(text) and len(read_marks(text).spans) == len(spans):
        marked = read_marks(text)
        given = [" ".join(words.split()).casefold() for words, _ in spans]
        if all(a in ("", b.casefold()) for a, b in zip(given, marked.span_texts(), strict=True)):
            return marked
        raise ValueError(f"the marked spans {marked.span_texts()} are not {given}.")
    if len(spans) == 1 and PLACEHOLDER in text and spans[0][0]:
        return fill_placeholder(text, spans[0][0])
    names, known = [words for words, _ in spans], [offsets for _, offsets in spans if offsets]
    if len(known) == len(spans):
        is_named = any(map(str.strip, names))
        if places := by_words(text, known, names) if is_named else without_words(text, known):
            return Marked(text, places)
    return Marked(text, [_locate(text, words, offsets) for words, offsets in spans])


def _locate(text: str, words: str, offsets: Offsets | None) -> Offsets:
    if not words.strip():
        if offsets is None:
            raise ValueError("a span is empty: it has neither words nor offsets.")
        return without_words(text, [offsets])[0]
    if offsets is not None and (counted := by_words(text, [offsets], [words])):
        return counted[0]
    if not unicodedata.is_normalized("NFC", text + words):  # Match the text's form of accents.
        words = unicodedata.normalize(
            "NFC" if unicodedata.is_normalized("NFC", text) else "NFD", words
        )
    pattern = r"\s+".join(map(re.escape, words.split()))
    if offsets is not None:
        near = re.compile(f"(?=({pattern}))", re.IGNORECASE).finditer(text)
        best = min((m.span(1) for m in near), key=lambda s: abs(s[0] - offsets[0]), default=None)
        if best is None or abs(best[0] - offsets[0]) > _SLACK:
            raise ValueError(
                f"the characters {offsets[0]} to {offsets[1]} are {text[slice(*offsets)]!r}, and "
                f"not {words!r}. Nor do they give that if they count tokens, bytes or UTF-16 units."
            )
        return best
    # As whole words first, so that 'ice' is not found in 'service'.
    whole = rf"(?<![^\W\u4e00-\u9fff]){pattern}(?![^\W\u4e00-\u9fff])"
    places: list[Offsets] = []
    for attempt in (whole, f"(?i){whole}", f"(?i){pattern}"):
        places = places or [match.span() for match in re.finditer(attempt, text)]
    numbers = _OFFSETS.fullmatch(words.strip())
    if numbers and not re.search(whole, text):
        return without_words(text, [(int(numbers[1]), int(numbers[2]))])[0]
    if not places:
        raise ValueError(f"{words!r} does not occur in the text {text[:60]!r}.")
    if len(places) > 1:
        raise ValueError(
            f"{words!r} occurs {len(places)} times in the text. Say which by character offsets, in "
            "the columns start and end, or by [[..]] around it."
        )
    return places[0]
