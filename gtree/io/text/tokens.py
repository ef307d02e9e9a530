"""Splits text of any language, or bare symbols, into tokens. It needs no parser."""

import re
import unicodedata

TOKENS = "tokens"
"""The pipeline that gives a text no syntax: each token is the child of the next."""

_UNSPACED = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\U00020000-\U0003ffff]"
)
"""Scripts without spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han."""


def split_tokens(text: str) -> list[str]:
    """Return each run of letters and digits, and each other character, with its combining marks.

    In a script without spaces, each character is a token.
    """
    tokens: list[str] = []
    for piece in unicodedata.normalize("NFC", text).split():
        start, in_word = 0, False
        for place, character in enumerate(piece):
            if unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf"):
                continue
            is_letter = (character.isalnum() or character == "_") and not _UNSPACED.match(character)
            if place and not (in_word and is_letter):
                tokens.append(piece[start:place])
                start = place
            in_word = is_letter
        tokens.append(piece[start:])
    return tokens
