"""Numbers in English and Chinese text."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple
from unicodedata import numeric

from gtree.expressions.spelled import SCALES, Found, spelled_numbers

MAX_DIGITS = 300
"""The most digits in a row. A longer number is refused."""

_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) not in "，．"}
_NARROW |= {ord("−"): ord("-"), ord("–"): ord("-"), ord("⁄"): ord("/")}
_VULGAR = "[¼-¾⅐-⅞]"
_DECIMAL = (
    r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,100}+(?![0-9])|[0-9]++)(?:[.．][0-9]++)?"
    r"|(?<![\w.)%])\.[0-9]++"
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
_OPERATOR = "[-+*/×÷=]"
# "2-1/2 cups" is a mixed number. Within a sum, in Chinese, or with an odd fraction it subtracts.
_PROPER = "|".join(
    f"{above}/{below}" for below in (*range(2, 11), 12, 16, 32) for above in range(1, below)
)
_HYPHENATED = (
    rf"(?<![+*/×÷=])(?<![\w)]-)[1-9][0-9]{{0,2}}+-(?:{_PROPER}|{_VULGAR})"
    rf"(?![0-9\u4e00-\u9fff]|\.[0-9]| ?{_OPERATOR} ?[0-9(?]| ?=)"
)
_IN_TEXT = re.compile(
    rf"(?:{_MINUS})?(?:(?P<below>{_BELOW})分之(?P<above>[0-9]++)|(?:{_BRACKETED}|{_BARE})%?"
    rf"|[0-9]{{1,3}}+ and {_BARE}(?! of)|{_HYPHENATED}"
    rf"|{LITERAL.pattern}(?P<half> and a half\b)?)"
)
_EXPONENT = re.compile(r"(?<=[0-9])e([-+]?[0-9]{1,2})\b", re.IGNORECASE | re.ASCII)
_SUFFIXES = {"k": "thousand", "m": "million", "mn": "million", "b": "billion", "bn": "billion"}
_SUFFIX = re.compile(rf"(?<=[0-9])({'|'.join(_SUFFIXES)})\b", re.IGNORECASE | re.ASCII)
_NO_THOUSAND = re.compile(rf" ?{_OPERATOR} |[+*=]| (?:race|run|walk)")
_SPACED_THOUSANDS = re.compile(
    r"(?<![0-9.,/])[1-9][0-9]{0,2}"
    r"(?:(?:[\u00a0\u2007\u2009\u202f][0-9]{3}){1,100}"
    r"|(?=(?: [0-9]{3}){0,9} 0[0-9]{2})(?: [0-9]{3}){1,100})(?![0-9/])"
)
_PERCENT = re.compile(r" per ?cent\b", re.IGNORECASE)


class Number(NamedTuple):
    """A number that was found in a text, where it is written as ``text[start:end]``.

    Attributes:
        value: The exact value.
        start: The index of its first character.
        end: The index after its last character.
    """

    value: Fraction
    start: int
    end: int


def find_numbers(text: str, *, words: bool = True) -> list[Number]:
    """Find the numbers in an English or Chinese text, in the order in which they occur.

    It finds integers, decimals, percentages, fractions, mixed numbers and amounts such as "$1.5k",
    in ordinary or full-width digits. Only a point marks decimals, so "1,5" is two numbers. A comma,
    or a thin or no-break space, marks thousands if exactly three digits follow. A plain space marks
    thousands only if a group begins with 0, as in "1 000".

    Args:
        text: The text. A number that occurs twice is found twice.
        words: Also read "twenty-five", "two thirds", "3 million", "三十五" and "百分之二十".

    Example::

        numbers = gtree.expressions.find_numbers("Ada has twenty-five pens and buys 3.")
        print([int(number.value) for number in numbers])  # [25, 3]
    """
    if not isinstance(text, str):
        raise ValueError(f"find_numbers takes a string, got {type(text).__name__}.")
    plain, places = _evenly_spaced(narrow(text).replace("\u2010", "-").replace("\u2011", "-"))
    found = spelled_numbers(plain, _in_digits(plain)) if words else _in_digits(plain)
    return [Number(value, places[start], places[end - 1] + 1) for value, start, end in found]


def narrow(text: str) -> str:
    """Replace full-width digits and signs by ordinary ones. The text keeps its length."""
    return text.translate(_NARROW)


def literal_value(written: str) -> Fraction:
    """Return the value of one number that is written in digits, such as ``1,200`` or ``5%``."""
    digits = written.replace(",", "").replace("．", ".")
    parts = re.findall(r"[0-9.]+", digits)
    if any(len(part) > MAX_DIGITS for part in parts):
        raise ValueError(f"a number may have {MAX_DIGITS} digits, and {written[:12]}... has more.")
    values = list(map(Fraction, parts))
    if "/" in digits:
        values[-2:] = [values[-2] / values[-1]]
    values += [Fraction(numeric(c)).limit_denominator(10) for c in re.findall(_VULGAR, digits)]
    return sum(values, Fraction()) / (100 if "%" in digits else 1) * (-1 if digits[0] == "-" else 1)


def _evenly_spaced(text: str) -> tuple[str, list[int]]:
    """Collapse each run of white space. Also return each character's index in the original."""
    text = _SPACED_THOUSANDS.sub(lambda match: re.sub(r"\s", ",", match[0]), text)
    letters, places = [], []
    for match in re.finditer(r"(?<=[0-9]) *+([\t\n\r])\s*+(?=[0-9])|(\s+)|.", text):
        letters.append("\n" if match[1] else " " if match[2] else match[0])  # Lines part digits.
        places.append(match.start())
    return "".join(letters), places


def _in_digits(text: str) -> Iterator[Found]:
    end = 0
    while match := _IN_TEXT.search(text, end):
        value, (start, end) = literal_value(match[0]), match.span()
        if match["below"]:
            value = literal_value(f"{match['above']}/{match['below']}")
        if match["half"]:
            value += Fraction(-1 if value < 0 else 1, 2)
        if exponent := _EXPONENT.match(text, end):
            value, end = value * Fraction(10) ** int(exponent[1]), exponent.end()
        if percent := _PERCENT.match(text, end):
            value, end = value / 100, percent.end()
        elif text.endswith("百分之", 0, start):
            value, start = value / 100, start - 3
        elif text.startswith("‰", end):
            value, end = value / 1000, end + 1
        elif suffix := _SUFFIX.match(text, end):
            is_money = re.search("[$€£¥]", text[max(start - 1, 0) : end])  # Or else 5m is metres.
            if is_money or (suffix[1] in "kK" and not _NO_THOUSAND.match(text, suffix.end())):
                value, end = value * SCALES[_SUFFIXES[suffix[1].lower()]], suffix.end()
        yield value, start, end
