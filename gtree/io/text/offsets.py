"""Where the words of a parse stand in the text from which it was made."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise


def count_letters(text: str) -> int:
    """Count the characters so that normalising white space or accents does not change the count."""
    return len("".join(unicodedata.normalize("NFD", text).split()))


def word_offsets(text: str, words: Sequence[str]) -> list[tuple[int, int]]:
    """Return each word's ``(start, end)`` in the text, which must consist of these words."""
    before = list(accumulate(map(count_letters, text), initial=0))
    ends = accumulate(map(count_letters, words), initial=0)
    return [(bisect_right(before, a) - 1, bisect_left(before, b)) for a, b in pairwise(ends)]
