"""Works out what a span's offsets count. Corpora and annotation tools differ in that."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from gtree.io.text.offsets import word_offsets

Offsets = tuple[int, int]
"""The first character, and the one past the last."""

CHARACTERS, TO_LAST_TOKEN, PAST_LAST_TOKEN = "characters", "tokens", "tokens, the end excluded"

_LETTERS = re.compile(r"[^\W\u3040-\u9fff]{2}")
_ADVICE = "Give each span's words too, as 'subj' beside 'subj_start', and they will decide."
_Places = list[Offsets]


def by_words(
    text: str, offsets: _Places, names: Sequence[str], tokens: Sequence[str] | None = None
) -> _Places | None:
    """Return the spans' characters, counted in the first way that gives each its named words."""
    wanted = list(map(letters, names))
    for _, places in _readings(text, offsets, tokens):
        if all(w in ("", letters(text[a:b])) for w, (a, b) in zip(wanted, places, strict=True)):
            return places
    return None


def without_words(text: str, offsets: _Places) -> _Places:
    """Offsets count characters, unless those are no whole words and another way's are."""
    if _are_words(text, offsets):
        return offsets
    others = {tuple(p) for _, p in _by_characters(text, offsets) if _are_words(text, p)}
    if len(others) == 1:
        return list(*others)
    is_broken = any(a == b or _cuts(text, a) or _cuts(text, b) for a, b in offsets)
    readings = dict(_by_tokens(text, offsets, re.findall(r"\w+|\S", text)))
    if is_broken and (as_tokens := _only(readings, TO_LAST_TOKEN, PAST_LAST_TOKEN)):
        raise _doubt(text, {CHARACTERS: offsets} | as_tokens)
    return offsets


def among_tokens(
    text: str, offsets: _Places, tokens: Sequence[str], ways: Sequence[str]
) -> _Places:
    """Return the spans' characters, if only one of these ways of counting gives whole tokens."""
    starts, ends = map(set, zip(*word_offsets(text, tokens), strict=True))
    readings = {
        way: places
        for way, places in _only(dict(_readings(text, offsets, tokens)), *ways).items()
        if all(a in starts and b in ends for a, b in places)
    }
    if len(set(map(tuple, readings.values()))) > 1:
        raise _doubt(text, readings)
    if not readings:
        raise ValueError(
            f"the offsets {str(offsets)[1:-1]} fit none of the {len(tokens)} tokens, if they count "
            f"{' or '.join(ways)}. {_ADVICE}"
        )
    return next(iter(readings.values()))


def letters(text: str) -> str:
    """A text without the differences of case, spacing and accents' storage."""
    return "".join(unicodedata.normalize("NFD", text).casefold().split())


def _readings(
    text: str, offsets: _Places, tokens: Sequence[str] | None
) -> Iterator[tuple[str, _Places]]:
    """Each way of counting that fits the text, with the characters that it gives."""
    if tokens:
        yield from _by_tokens(text, offsets, tokens)
    if all(a < b <= len(text) for a, b in offsets):
        yield CHARACTERS, offsets
    yield from _by_characters(text, offsets)
    yield from _counted("bytes", text, offsets, lambda c: len(c.encode(errors="replace")))
    if not tokens:
        yield from _by_tokens(text, offsets, text.split())
        yield from _by_tokens(text, offsets, re.findall(r"\w+|\S", text))


def _by_characters(text: str, offsets: _Places) -> Iterator[tuple[str, _Places]]:
    yield from _counted("UTF-16 units", text, offsets, lambda c: 1 + (c > "\uffff"))
    yield from _counted("line ends as one", text, offsets, lambda c: c != "\r")
    yield from _counted("line ends as two", text, offsets, lambda c: 1 + (c == "\n"))
    yield from _counted("accents as none", text, offsets, lambda c: not unicodedata.combining(c))
    indent = len(text) - len(text.lstrip())
    if all(a < b <= len(text) - indent for a, b in offsets):
        yield "characters after the indent", [(a + indent, b + indent) for a, b in offsets]


def _counted(
    way: str, text: str, offsets: _Places, units: Callable[[str], int]
) -> Iterator[tuple[str, _Places]]:
    place = {count: at for at, count in enumerate(accumulate(map(units, text), initial=0))}
    if all(a < b and a in place and b in place for a, b in offsets):
        yield way, [(place[a], place[b] - text.endswith("\r", 0, place[b])) for a, b in offsets]


def _by_tokens(text: str, offsets: _Places, tokens: Sequence[str]) -> Iterator[tuple[str, _Places]]:
    bounds = word_offsets(text, tokens)
    for way, first, last in ((TO_LAST_TOKEN, 0, 0), (PAST_LAST_TOKEN, 0, 1), ("from 1", 1, 1)):
        if all(0 <= a - first <= b - last < len(bounds) for a, b in offsets):
            yield way, [(bounds[a - first][0], bounds[b - last][1]) for a, b in offsets]


def _only(readings: dict[str, _Places], *ways: str) -> dict[str, _Places]:
    return {way: readings[way] for way in ways if way in readings}


def _cuts(text: str, at: int) -> bool:
    return at > 0 and _LETTERS.match(text, at - 1) is not None


def _are_words(text: str, places: _Places) -> bool:
    return all(
        a < b <= len(text)
        and text[a:b] == text[a:b].strip()
        and not (_cuts(text, a) or _cuts(text, b))
        for a, b in places
    )


def _doubt(text: str, readings: dict[str, _Places]) -> ValueError:
    choices = "; or ".join(
        f"{way}, which gives {str([text[a:b][:40] for a, b in places])[1:-1]}"
        for way, places in readings.items()
    )
    return ValueError(f"the offsets may count {choices}. {_ADVICE}")
