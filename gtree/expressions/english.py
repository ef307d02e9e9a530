"""Numbers in English words.

text2num says which words make a cardinal or an ordinal, and what it is worth. It reads no
fractions, signs, dozens or scales after digits, so those are put together here. Its own search of
a text is not used, since it takes "twenty and five" for 25, "hundreds" for 100, "two hundredths"
for an ordinal, and "one hundred and two hundred" for 102 and 100.
"""

import re
import string
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import lru_cache

Read = tuple[Fraction, int]
"""A value, and the place where its words end."""

SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000}
SCALES |= {"million": 10**6, "billion": 10**9, "trillion": 10**12}

_TIMES = {"half": Fraction(1, 2), "twice": Fraction(2), "thrice": Fraction(3)}
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_MOST_WORDS = 30


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.ASCII)


_UNIT = r"(?:(?:hour|minute|day|week|month|year|mile|yard|cup|pound|gallon|mete?re?)s?|inch(?:es)?"
_UNIT += r"|foot|feet)\b"
_WORD = _pattern(r"\b[a-z]+\b")
_NEXT_WORD = _pattern(r"([- ]|, )([a-z]+)\b")
_ARTICLE = _pattern(r"an?\b")
_AND = _pattern(r"[- ]and[- ]")
_POINT = _pattern(r"[- ]?point(?=[- ])")
_SCALE = _pattern(rf"[- ]({'|'.join(SCALES)})\b")
_OF_A_SCALE = _pattern(rf"(?: of)?[- ]a(?={_SCALE.pattern})")
_UNIT_AND_A_HALF = _pattern(rf" {_UNIT} and a half\b(?![- ](?:of\b|{_UNIT}))")
_PERCENT = _pattern(r"[- ]per ?cent\b")
_OF = _pattern(rf" of\b|[- ]{_UNIT}|{_SCALE.pattern}")
_ORDINAL = _pattern(
    r"[- ]((?:and[- ])?(?:[a-z]+ty[- ])?(?:first|second|third|[a-z]+th))(s?)\b(?![- ]grade)"
)
_HALF_OR_QUARTER = _pattern(r"[- ](half|quarter)(?:(?<=r)s)?\b")
_SIGN = _pattern(r"(minus|negative) [$€£¥]?")
_DEGREES = _pattern(r" ?°| degrees?\b")
# Each of these is held against the text before a number.
_NO_OPERAND = _pattern(
    r"(?:^|[.?!:;=(\"]|\b(?:is|are|was|were|be|been|to|at|of|from|by|and|or|than|between|about"
    r"|plus|minus|times|add|subtract|multiply|divide|equals|reach(?:e[ds])?|reads?)) ?$"
)
_VAGUE = _pattern(r"\b(?:few|several|many|some|couple|couple of|nearest|per) $")


def english_numbers(
    text: str, in_digits: Mapping[int, Read]
) -> Iterator[tuple[Fraction, int, int]]:
    """Yield each number's value, start and end.

    ``in_digits`` maps the start of each number that is written in digits to its value and end.
    """
    reader, end = _Reader(text.translate(_LOWER), in_digits), 0
    for start in sorted({*in_digits, *(word.start() for word in _WORD.finditer(reader.text))}):
        if start >= end and (found := reader.signed(start) or reader.number(start)):
            value, end = found
            if ordinal_end := reader.ordinal_end(start, value, end):
                end = ordinal_end
            else:
                yield value, start, end


class _Reader:
    """Each method reads one kind of phrase from a given place on, or gives ``None``."""

    def __init__(self, text: str, in_digits: Mapping[int, Read]) -> None:
        self.text, self.in_digits = text, in_digits

    def signed(self, start: int) -> Read | None:
        """After what could be an operand, as in "a number minus 3", "minus" is no sign."""
        sign = _SIGN.match(self.text, start)
        if not (sign and (found := self.number(sign.end()))):
            return None
        before = self._before(start)
        if sign[1] == "negative":
            is_sign = not before.endswith("tested ")
        else:
            is_cold = _DEGREES.match(self.text, found[1]) and not re.search("[0-9°]|degree", before)
            is_sign = bool(is_cold or _NO_OPERAND.search(before))
        return (-found[0], found[1]) if is_sign else None

    def number(self, start: int) -> Read | None:
        found = self.fraction(start) or self.mixed(start) or self.lone_word(start)
        if found is None:
            return None
        value, end = found
        if self.text.endswith(("%", "cent"), 0, end):
            return found
        if 0 < value < 1 and (article := _OF_A_SCALE.match(self.text, end)):
            end = article.end()
        value, end = self.scaled(value, end)
        if percent := _PERCENT.match(self.text, end):
            return value / 100, percent.end()
        return value, end

    def lone_word(self, start: int) -> Read | None:
        word = _WORD.match(self.text, start)
        if word and word[0] in _TIMES:
            return _TIMES[word[0]], word.end()
        if word and word[0] == "quarter" and _OF_A_SCALE.match(self.text, word.end()):
            return Fraction(1, 4), word.end()
        if word and word[0] == "point" and _NO_OPERAND.search(self._before(start)):
            return self.decimals(start)
        if article := _ARTICLE.match(self.text, start):
            if half := _UNIT_AND_A_HALF.match(self.text, article.end()):
                return Fraction(3, 2), half.end()
            if _SCALE.match(self.text, article.end()):
                return Fraction(1), article.end()
        return None

    def mixed(self, start: int) -> Read | None:
        """A cardinal with its decimals, or with "and" and a fraction."""
        if not (found := self.cardinal(start)):
            return None
        value, end = found
        if value.denominator > 1:
            return found
        sign = -1 if self.text[start] == "-" else 1
        if half := _UNIT_AND_A_HALF.match(self.text, end):
            return value + Fraction(sign, 2), half.end()
        if part := self.and_fraction(end):
            scale = SCALES.get(self.text[start:end].rpartition(" ")[2], 1)
            return value + sign * part[0] * (scale if scale > 100 else 1), part[1]
        is_idiom = self.text.endswith("at one", 0, end)
        if not is_idiom and (part := self.decimals(end)):
            return value + sign * part[0], part[1]
        return found

    def scaled(self, value: Fraction, end: int) -> Read:
        """With "million", "dozen and a half", or the rest of "3 hundred and ten"."""
        scale = 1
        while (word := _SCALE.match(self.text, end)) and SCALES[word[1]] > scale:
            scale, end = SCALES[word[1]], word.end()
            value *= scale
        if scale > 1 and (part := self.and_fraction(end)):
            return value + (scale if value > 0 else -scale) * part[0], part[1]
        joint = _AND.match(self.text, end)
        start = joint.end() if joint else end + 1
        if scale >= 100 and self.text.startswith(" ", end) and (rest := self.cardinal(start)):
            word = _SCALE.match(self.text, rest[1])
            if word or self.text.endswith(tuple(SCALES), 0, rest[1]):
                belongs = not joint  # "3 million and 500 thousand" may be two amounts.
            else:
                belongs = start not in self.in_digits and scale <= 1000
            if belongs and 0 < rest[0] * (SCALES[word[1]] if word else 1) < scale:
                more, end = self.scaled(*rest)
                value += more if value > 0 else -more
        return value, end

    def decimals(self, start: int) -> Read | None:
        if not (point := _POINT.match(self.text, start)):
            return None
        digits, end = "", point.end()
        if (written := self.in_digits.get(end + 1)) and self.text[end + 1 : written[1]].isdecimal():
            digits, end = self.text[end + 1 : written[1]], written[1]
        while len(digits) < _MOST_WORDS and (word := _NEXT_WORD.match(self.text, end)):
            value = 0 if word[2] == "oh" else _cardinal_value(word[2])
            if word[1] == ", " or value is None or value >= (10 if digits else 100):
                break
            follows_tens = self.text.endswith("ty", 0, end)
            digits, end = digits[: -1 if follows_tens else None] + str(value), word.end()
        return (Fraction(f"0.{digits}"), end) if digits else None

    def and_fraction(self, start: int) -> Read | None:
        joint = _AND.match(self.text, start)
        found = self.fraction(joint.end(), certain=True) if joint else None
        return found if found and found[0] < 1 else None

    def fraction(self, start: int, *, certain: bool = False) -> Read | None:
        """Without "of" or a unit, "three quarters" may be coins, and "a third" an ordinal."""
        article = _ARTICLE.match(self.text, start)
        above = (Fraction(1), article.end()) if article else self.cardinal(start, simple=True)
        if above is None or above[0].denominator > 1:
            return None
        value, end = above
        is_spelled = start not in self.in_digits
        is_hyphenated = is_spelled and self.text.startswith("-", end)
        if part := _HALF_OR_QUARTER.match(self.text, end):
            below = 2 if part[1] == "half" else 4
            if value != 1 and not (is_hyphenated or below == 4):
                return None  # "Two half pizzas" are two things.
            certain = certain or is_hyphenated or (below == 2 and is_spelled)
        elif (part := _ORDINAL.match(self.text, end)) and (below := _ordinal_value(part[1])) > 2:
            if part[1].startswith("and") or (not part[2] and _continues(value, below)):
                return None
            if below >= 100 and not part[2] and self._before(start).endswith(" the "):
                return None  # "The one hundredth day".
            is_one = value == 1 and is_spelled and not article
            certain = certain or bool(part[2]) or is_hyphenated or is_one
        else:
            return None
        is_fraction = certain or _OF.match(self.text, part.end())
        return (value / below, part.end()) if is_fraction else None

    def cardinal(self, start: int, *, simple: bool = False) -> Read | None:
        """The longest run of words that is one number, and strands no "hundred" or "thousand".

        A ``simple`` one has no "and", and so can be a numerator.
        """
        if start in self.in_digits:
            return self.in_digits[start]
        first = _WORD.match(self.text, start)
        if first is None or not (first[0] == "a" or _cardinal_value(first[0]) is not None):
            return None
        if first[0] in SCALES and _VAGUE.search(self._before(start)):
            return None
        words, ends = [first[0]], [first.end()]
        while len(words) < _MOST_WORDS and (word := _NEXT_WORD.match(self.text, ends[-1])):
            if word[2] == "and":
                goes_on = words[-1] in SCALES and not (simple or self.and_fraction(ends[-1]))
            else:
                goes_on = bool(_cardinal_value(word[2])) and words[-1] != "zero"
            if word[1] == ", ":  # As in "one thousand, two hundred".
                rest = self.text[word.start(2) : word.end() + 20]
                goes_on &= SCALES.get(words[-1], 0) > 100 and any(name in rest for name in SCALES)
            if not goes_on or (words == ["a"] and word[2] not in SCALES):
                break
            words, ends = [*words, word[2]], [*ends, word.end()]
        if words == ["a"]:
            return None
        words[0] = "one" if words[0] == "a" else words[0]
        whole = [(n, _cardinal_value(" ".join(words[:n]))) for n in range(len(words), 0, -1)]
        valid = [(n, value) for n, value in whole if value is not None and words[n - 1] != "and"]
        unbroken = [(n, value) for n, value in valid if n == len(words) or words[n] not in SCALES]
        count, value = (unbroken or valid)[0]
        return Fraction(value), ends[count - 1]

    def ordinal_end(self, start: int, value: Fraction, end: int) -> int | None:
        """Where the ordinal ends, if this number only begins one, as in "twenty-first"."""
        word = _ORDINAL.match(self.text, end)
        if start in self.in_digits or word is None or word[2]:
            return None
        if word[1] == "second" and self._before(start).endswith((" a ", " an ", "every ")):
            return None  # "A thirty-second break".
        if word[1].startswith("and") and not self.text.endswith(tuple(SCALES), 0, end):
            return None
        rank = _ordinal_value(word[1])
        return word.end() if rank in SCALES.values() or _continues(value, rank) else None

    def _before(self, start: int) -> str:
        return " " + self.text[max(start - 12, 0) : start] if start else ""


def _continues(value: Fraction, rank: int) -> bool:
    """Whether a cardinal and an ordinal make one ordinal: 20 and 3rd do, but not 2 and 3rd."""
    if rank >= 100:
        return value > 1
    return rank > 0 and value >= 20 and value % (10 if rank < 10 else 100) == 0


@lru_cache(maxsize=4096)
def _cardinal_value(words: str) -> int | None:
    from text_to_num import text2num

    if words.endswith("s") or words in ("o", "and"):  # It would take "tens" for 10, and "o" for 0.
        return None
    try:
        return text2num(words, "en")
    except ValueError:
        return None


def _ordinal_value(words: str) -> int:
    """0 if the words are no ordinal."""
    from text_to_num import alpha2digit

    words = words.replace("-", " ").removeprefix("and ")
    found = re.fullmatch("([0-9]+)(?:st|nd|rd|th)", alpha2digit(words, "en", 0))
    return int(found[1]) if found else 0
