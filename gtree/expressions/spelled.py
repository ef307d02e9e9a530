"""Numbers that are spelled out, wholly or in part, in English or in Chinese."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

from gtree.expressions import chinese, english

Found = tuple[Fraction, int, int]

SCALES = english.SCALES | chinese.SCALES


def spelled_numbers(text: str, in_digits: Iterable[Found] = ()) -> Iterator[Found]:
    """Yield each number's value, start and end, from left to right.

    Where two numbers overlap, the one that starts first is kept, or else the longer one.

    Args:
        text: A text with single spaces between its words.
        in_digits: The numbers that the text has in digits. Each is yielded too, either alone or as
            part of a longer number such as "3 million".
    """
    known = {start: (value, end) for value, start, end in in_digits}
    found = [*english.english_numbers(text, known), *chinese.chinese_numbers(text, known)]
    covered = 0
    for value, start, end in sorted(found, key=lambda number: (number[1], -number[2])):
        if start >= covered:
            covered = end
            yield value, start, end
