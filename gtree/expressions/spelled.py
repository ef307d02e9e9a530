"""Numbers that are spelled out, wholly or in part, in English or in Chinese."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

from gtree.expressions import chinese, english

Found = tuple[Fraction, int, int]

SCALES = english.SCALES | chinese.SCALES


def spelled_numbers(text: str, in_digits: Iterable[Found] = ()) -> Iterator[Found]:
    """Each value, start and end, in order of place. Of two that overlap, the first and longest.

    Args:
        text: With one space between its words.
        in_digits: The text's numbers in digits. Each comes back, perhaps as part of a longer one.
    """
    known = {start: (value, end) for value, start, end in in_digits}
    found = [*english.english_numbers(text, known), *chinese.chinese_numbers(text, known)]
    covered = 0
    for value, start, end in sorted(found, key=lambda number: (number[1], -number[2])):
        if start >= covered:
            covered = end
            yield value, start, end
