"""A problem as the solver reads it: a parse in which each number is one word."""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path

from torch_geometric.data import Data

from gtree.expressions import OPERATORS, Number, chinese, english, find_numbers, format_value
from gtree.expressions.arithmetic import fold
from gtree.expressions.notation import read
from gtree.expressions.numbers import literal_value, narrow
from gtree.io.tables.problems import check_problem
from gtree.io.text.spacy import from_text

MARK = "88"
"""Replaces each number before parsing. Tokenizers keep it whole, and parsers see a number."""

KINDS = ("integer", "decimal", "percentage", "fraction")

_UNIT = re.compile(rf"(?:[-\s]*(?:{'|'.join(chinese.SCALES)}|折|分之一|dozen))*", re.IGNORECASE)
_ASKED_SCALE = re.compile(
    rf"\b(?:how many(?: more| fewer)?|in) ({'|'.join(english.SCALES)})s?\b", re.IGNORECASE
)

_Part = tuple[list[int | str], str]
"""A subtree's template, and how its last factor is written if that is a number."""


def quantities(text: str) -> list[Number]:
    """The numbers that an equation may use.

    "One" is seldom a quantity, and the constant 1 serves. Chinese numerals are mostly parts of
    phrases, so they count only in a text with fewer than two numbers in digits. A Chinese word by
    digits, as in 3万, 8折 or 零下5, and "dozen" are taken for units, as the data sets' equations
    take them. "3 million" is 3000000, unless the text asks "how many million".
    """
    in_digits = {number.start: number for number in find_numbers(text, words=False)}
    usable, asked = [], {scale.lower() for scale in _ASKED_SCALE.findall(text)}
    for number in find_numbers(text):
        written = text[number.start : number.end]
        digits = in_digits.get(number.end - len(written.removeprefix("零下")))
        has_digits = any(number.start <= start < number.end for start in in_digits)
        counts = number.value != 1 and (len(in_digits) < 2 or re.search("[A-Za-z]", written))
        beside = text[digits.end : number.end] if digits else ""
        if digits and (_UNIT.fullmatch(beside) or beside.strip("- ").lower() in asked):
            usable.append(digits)
        elif has_digits or counts:
            usable.append(number)
    return usable


def parse_problems(
    texts: Sequence[str], pipeline: str, processes: int = 1, *, cache: bool = False
) -> list[Data]:
    """Parse problems, with each number replaced by ``MARK``.

    Each graph also has the original ``text``, and for each number its form in an equation
    (``literals``), its index in ``KINDS`` (``kinds``) and its node (``places``).
    """
    numbers_by_text, masked = [], []
    for text in texts:
        check_problem(text)
        numbers_by_text.append(numbers := quantities(text))
        ends = [0, *(number.end for number in numbers)]
        pieces = (text[a:b] for a, b in zip(ends, [*(n.start for n in numbers), None], strict=True))
        masked.append(f" {MARK} ".join(pieces))
    graphs = from_text(masked, pipeline, processes=processes, cache=cache)
    for text, numbers, data in zip(texts, numbers_by_text, graphs, strict=True):
        written = [narrow(text[number.start : number.end]) for number in numbers]
        data.text, data.places = (
            text,
            [i for i, word in enumerate(data.words) for _ in range(word.count(MARK))],
        )
        if len(data.places) != len(numbers):
            raise ValueError(
                f"The pipeline {pipeline} splits the number {MARK}, so it cannot serve."
            )
        data.kinds = [
            _kind(spelling, number.value) for spelling, number in zip(written, numbers, strict=True)
        ]
        data.literals = list(map(_literal, written, numbers, data.kinds))
    return graphs


def template(equation: str, literals: Sequence[str]) -> list[int | str]:
    """Return an equation in prefix order, with the text's numbers replaced by their indices.

    Operators and other values stay strings. A division of two integers is one number if the text
    has that very fraction.
    """
    values = list(map(literal_value, literals))

    def leaf(token: str) -> _Part:
        value = literal_value(token)
        return [values.index(value) if value in values else format_value(value)], token

    def join(symbol: str, *sides: _Part) -> _Part:
        (left, a), (right, b) = sides
        if symbol == "/" and len(right) == 1 and f"({a}/{b})" in literals:
            return [*left[:-1], literals.index(f"({a}/{b})")], ""
        return [symbol, *left, *right], b if symbol == "*" and len(right) == 1 else ""

    return fold(read(equation), leaf, join)[0] if equation else []


def with_twos(tokens: Sequence[int | str], literals: Sequence[str]) -> list[int | str]:
    """``1 + 1`` becomes ``2``, ``a + a`` becomes ``a * 2``, and ``a * a`` becomes ``a ^ 2``.

    Math23K writes the first forms where a text has no 2, so the constant would never be learned. A
    value that the text has twice may stand for two things, and is left alone.
    """
    values = list(map(literal_value, literals))
    two = values.index(Fraction(2)) if 2 in values else "2"

    def join(symbol: str, left: list[int | str], right: list[int | str]) -> list[int | str]:
        is_twice = any(
            isinstance(operand, int) and values.count(values[operand]) > 1 for operand in left
        )
        if left != right or symbol not in "+*" or is_twice:
            return [symbol, *left, *right]
        return (
            [two] if (symbol, left) == ("+", ["1"]) else ["*" if symbol == "+" else "^", *left, two]
        )

    return fold(tokens, lambda token: [token], join) if tokens else []


def constants_in(tokens: Sequence[int | str]) -> list[str]:
    return [token for token in tokens if isinstance(token, str) and token not in OPERATORS]


@cache
def problem_types() -> dict[str, re.Pattern[str]]:
    """The keywords of types.tsv. A problem has the first type that matches, or else ``other``."""
    patterns = {}
    for line in Path(__file__).with_name("types.tsv").read_text(encoding="utf-8").splitlines():
        name, words = line.split("\t")
        keywords = (
            rf"\b{w}\b" if w.isascii() and w.isalpha() else re.escape(w) for w in words.split()
        )
        patterns[name] = re.compile("|".join(keywords), re.IGNORECASE)
    return patterns | {"other": re.compile("")}


def type_of(text: str) -> int:
    return next(i for i, pattern in enumerate(problem_types().values()) if pattern.search(text))


def _kind(written: str, value: Fraction) -> int:
    if re.search("%|cent|百分", written):
        return KINDS.index("percentage")
    if "/" in written or (value.denominator > 1 and not re.search(r"\.|point", written)):
        return KINDS.index("fraction")
    return KINDS.index("decimal" if value.denominator > 1 else "integer")


def _literal(written: str, number: Number, kind: int) -> str:
    """The number as it stands in an equation."""
    if plain := re.fullmatch(r"[()]*([0-9]+)\)?/\(?([0-9]+)[()]*", written):
        return f"({plain[1]}/{plain[2]})"
    if KINDS[kind] == "percentage" and "/" not in (hundredths := format_value(100 * number.value)):
        return f"{hundredths}%"
    text = format_value(number.value)
    return f"({text})" if "/" in text and number.value > 0 else text
