"""spaCy's tokens, and whether they are a treebank's."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from gtree.io.text.offsets import word_offsets
from gtree.support.progress import announce
from gtree.tasks.depend.sentence import Sentence, Spans

ANY_LANGUAGE = "xx"

_ENOUGH_AGREEMENT = 0.95
_SAMPLE = 500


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


def forms_at(text: str, spans: Spans) -> list[str]:
    """Return the tokens at these offsets, with composed accents and single spaces."""
    return [" ".join(unicodedata.normalize("NFC", text[a:b]).split()) for a, b in spans]
