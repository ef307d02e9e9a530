"""Numbers in English and Chinese text."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple
from unicodedata import numeric

from gtree.expressions.spelled import SCALES, spelled_numbers

MAX_DIGITS = 300
"""In one run. A longer one is refused."""

_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) not in "，．"}
_NARROW |= {ord("−"): ord("-"), ord("–"): ord("-"), ord("⁄"): ord("/")}
_VULGAR = "[¼-¾⅐-⅞]"
_DECIMAL = (
    r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,100}+(?![0-9])|[0-9]++)(?:[.．][0-9]++)?|(?<![\w.)%])\.[0-9]++"
)
_BELOW = "0*+[1-9][0-9]*+"
_BRACKETED = rf"\((?:[0-9]++/{_BELOW}|\([0-9]++\)/\({_BELOW}\))\)"
_BARE = rf"(?<!/)[0-9]++/{_BELOW}(?![./][0-9])"

LITERAL = re.compile(
    rf"(?:[0-9]++又?{_BRACKETED}|[0-9]{{1,3}}+[ 又]{_BARE}|(?:[0-9]++ ?)?{_VULGAR}|{_DECIMAL})"
    "(?: ?%)?"
)
"""A number in an expression, where a plain fraction is a division."""

_MINUS = r"(?<![\w)%\]-])-[$€£¥]?|(?<=[是为])-"
_IN_TEXT = re.compile(
    rf"(?:{_MINUS})?(?:(?P<below>{_BELOW})分之(?P<above>[0-9]++)|(?:{_BRACKETED}|{_BARE})%?"
    rf"|[0-9]{{1,3}}+ and {_BARE}(?! of)|{LITERAL.pattern}(?P<half> and a half\b)?)"
)
_SCALE = re.compile(
    r"[百千]?[万亿]|[百千](?![米克瓦卡帕焦])|(?: (?:hundred|thousand|[mb]illion|dozen)\b){1,2}",
    re.IGNORECASE | re.ASCII,
)
_PERCENT = re.compile(r" per ?cent\b", re.IGNORECASE)


class Number(NamedTuple):
    """``text[start:end]`` is how it is written."""

    value: Fraction
    start: int
    end: int


def find_numbers(text: str, *, words: bool = True) -> list[Number]:
    """In order of place. A number that occurs twice is found twice.

    Args:
        text: Integers, decimals, thousands with commas, percentages, fractions and mixed numbers
            are found, in ordinary or full-width digits.
        words: Also read "twenty-five", "two thirds", "3 million", "三十五" and "百分之二十".
    """
    if not isinstance(text, str):
        raise ValueError(f"find_numbers takes a string, got {type(text).__name__}.")
    text = narrow(text)
    found = list(_in_digits(text, words=words))
    if words:
        rest, end = [], 0
        for number in found:
            rest += [text[end : number.start], "#" * (number.end - number.start)]
            end = number.end
        found += map(Number._make, spelled_numbers("".join([*rest, text[end:]])))
    return sorted(found, key=lambda number: number.start)


def narrow(text: str) -> str:
    """Full-width digits and signs as ordinary ones, each in its place."""
    return text.translate(_NARROW)


def literal_value(written: str) -> Fraction:
    """Of one number in digits."""
    digits = written.replace(",", "").replace("．", ".")
    parts = re.findall(r"[0-9.]+", digits)
    if any(len(part) > MAX_DIGITS for part in parts):
        raise ValueError(f"a number may have {MAX_DIGITS} digits, and {written[:12]}... has more.")
    values = list(map(Fraction, parts))
    if "/" in digits:
        values[-2:] = [values[-2] / values[-1]]
    values += [Fraction(numeric(c)).limit_denominator(10) for c in re.findall(_VULGAR, digits)]
    return sum(values, Fraction()) / (100 if "%" in digits else 1) * (-1 if digits[0] == "-" else 1)


def _in_digits(text: str, *, words: bool) -> Iterator[Number]:
    for match in _IN_TEXT.finditer(text):
        value, (start, end) = literal_value(match[0]), match.span()
        if match["below"]:
            value = literal_value(f"{match['above']}/{match['below']}")
        if match["half"]:
            value += Fraction(-1 if value < 0 else 1, 2)
        if percent := _PERCENT.match(text, end):
            value, end = value / 100, percent.end()
        elif text.endswith("百分之", 0, start):
            value, start = value / 100, start - 3
        elif words and (scale := _SCALE.match(text, end)):
            for name in scale[0].lower().split() if scale[0][0] == " " else scale[0]:
                value *= SCALES[name]
            end = scale.end()
        yield Number(value, start, end)
