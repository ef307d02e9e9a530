"""From a text to sentences of words, as a treebank would split it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from gtree.io.text.offsets import word_offsets
from gtree.support.progress import announce
from gtree.tasks.depend.sentence import Sentence, Token

ANY_LANGUAGE = "xx"

_ENOUGH_AGREEMENT = 0.95
_SAMPLE = 500
_BLANK_LINE = re.compile(r"\n\s*\n")

Spans = list[tuple[int, int]]


@lru_cache(maxsize=8)
def blank_pipeline(language: str) -> Any:
    import spacy

    try:
        return spacy.blank(language)
    except ImportError as error:
        raise ValueError(f"spaCy cannot split the language {language!r}: {error}") from None


def language_of(examples: Any) -> str:
    """Guess spaCy's language code from a data set, or a name like ``de_gsd-ud-train.conllu``."""
    name = Path(str(next(iter(examples)).get("source", ""))).name
    code = getattr(examples, "language", None) or re.split("[_-]", name)[0]
    try:
        is_known = re.fullmatch("[a-z]{2,3}", code) and blank_pipeline(code)
    except ValueError:
        return ANY_LANGUAGE
    return code if is_known else ANY_LANGUAGE


def spacy_tokens(text: str, language: str) -> Spans:
    doc = blank_pipeline(language).make_doc(" ".join(unicodedata.normalize("NFC", text).split()))
    return word_offsets(text, [token.text for token in doc])


def spacy_agrees(sentences: Sequence[Sentence], language: str) -> bool:
    """Whether nearly all of spaCy's tokens are tokens or words of the treebank."""
    right = total = 0
    for sentence in sentences[:: max(1, len(sentences) // _SAMPLE)]:
        spans = spacy_tokens(sentence.text, language)
        known = {*sentence.offsets(), *(token[:2] for token in sentence.tokens)}
        right, total = right + sum(span in known for span in spans), total + len(spans)
    if right < _ENOUGH_AGREEMENT * total:
        announce(
            f"Only {right / total:.0%} of the words that spaCy finds for the language '{language}' "
            "match the treebank's. So the parser learns the treebank's word boundaries."
        )
    return right >= _ENOUGH_AGREEMENT * total


def find_contractions(sentences: Iterable[Sentence]) -> dict[str, list[str]]:
    """Map each lower-case token that usually stands for several words to those words."""
    readings: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for sentence in sentences:
        for start, end, words in sentence.tokens:
            readings[sentence.text[start:end].lower()][tuple(map(str.lower, words))] += 1
    usual = {form: counts.most_common(1)[0][0] for form, counts in sorted(readings.items())}
    return {form: list(words) for form, words in usual.items() if len(words) > 1}


def tokens_at(text: str, spans: Spans, contractions: Mapping[str, Sequence[str]]) -> list[Token]:
    forms = (" ".join(unicodedata.normalize("NFC", text[slice(*span)]).split()) for span in spans)
    return [Token(*s, _words_of(form, contractions)) for s, form in zip(spans, forms, strict=True)]


def into_sentences(
    text: str, spans: Spans, contractions: Mapping[str, Sequence[str]]
) -> Iterator[Sentence]:
    """A sentence ends at a mark such as a full stop, by spaCy's rule, or at a blank line."""
    from spacy.pipeline import Sentencizer
    from spacy.tokens import Doc

    tokens, forms = tokens_at(text, spans, contractions), [text[slice(*span)] for span in spans]
    doc = Sentencizer()(Doc(blank_pipeline(ANY_LANGUAGE).vocab, words=forms))
    starts = set()
    for place, (before, token) in enumerate(pairwise(tokens), 1):
        if _BLANK_LINE.search(text, before.end, token.start):
            starts.add(place)
        elif doc[place].is_sent_start:
            # spaCy leaves every mark with the sentence before, even one that opens a quotation.
            while doc[place - 1].is_left_punct and _opens(text, tokens[place - 1]):
                place -= 1
            starts.add(place)
    for first, last in pairwise(sorted({0, *starts, len(tokens)})):
        yield Sentence(text, tokens[first:last])


def _opens(text: str, token: Token) -> bool:
    is_opening = unicodedata.category(text[token.start]) in ("Ps", "Pi")
    return token.start > 0 and (is_opening or text[token.start - 1].isspace())


def _words_of(form: str, contractions: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    words = list(contractions.get(form.lower(), [form]))
    if len(words) > 1 and "".join(words) == form.lower() and len(form.lower()) == len(form):
        return tuple(form[start:end] for start, end in word_offsets(form.lower(), words))
    if len(words) > 1 and form[0].isupper():
        words[0] = words[0].capitalize()
    return tuple(words)
