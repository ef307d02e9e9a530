"""Numbers that are spelled out, in English or in Chinese."""

import re
from collections.abc import Iterator
from fractions import Fraction

Found = tuple[Fraction, int, int]

SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
SCALES |= {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_PARTS = "third fourth fifth sixth seventh eighth ninth tenth"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_BELOW = {word: value for value, word in enumerate(_PARTS.split(), 3)} | {"half": 2, "quarter": 4}
_TIMES = {"half": Fraction(1, 2), "twice": Fraction(2), "thrice": Fraction(3)}


def _any(words: list[str]) -> str:
    return rf"(?:{'|'.join(words)})\b"


_UNDER_100 = (
    rf"(?:{_any(_TENS.split())}(?:[- ]{_any(_SMALL.split()[1:10])})?|{_any(_SMALL.split())})"
)
_UNDER_1000 = (
    rf"(?:(?:{_UNDER_100}|a) hundred\b(?:(?: and)? (?>{_UNDER_100})(?! hundred))?|{_UNDER_100})"
)
_LARGE = rf"(?:{_UNDER_1000}|a) (?:thousand|[mb]illion)\b"
_WHOLE = rf"(?:{_LARGE}(?: {_LARGE}){{0,2}}(?:(?: and)? {_UNDER_1000})?|{_UNDER_1000})"
# "Three quarters" are as often coins, and "a third" an ordinal, unless "of" follows.
_PART = rf"(?:(?:{_UNDER_100}|an?)[- ](?:half\b|{_any([f'{w}s?' for w in _BELOW])}(?= of\b))"
_PART += rf"|{_UNDER_100}[- ]{_any([f'{w}s?' for w in _PARTS.split()])}(?![- ]grade))"
_ENGLISH = re.compile(
    rf"\b(?:(?:(?P<before>{_WHOLE}) and )?(?P<part>{_PART})"
    rf"(?: (?P<scale>{_any(list(SCALES)[:5])}))?"
    rf"|(?P<whole>{_WHOLE}|(?:half )?a(?= dozen))(?P<unit> dozen\b| per ?cent\b)?"
    rf"|(?P<times>{_any(list(_TIMES))}))",
    re.IGNORECASE | re.ASCII,
)

_DIGITS = dict(zip("零一二三四五六七八九〇两", (*range(10), 0, 2), strict=True))
_DIGIT = f"[{''.join(_DIGITS)}]"
_NUMERAL = rf"(?:{_DIGIT}|十)(?:{_DIGIT}|[十百万亿]|千(?![米克瓦])){{0,40}}+"
_NUMERAL += rf"(?:点{_DIGIT}{{1,40}}+(?!十|刻))?"
_MEASURES = "个只本张条头匹辆支枝块棵朵件位名人次天岁倍米元角斤吨升克千分厘毫公小"
_MEASURES += "页道把台箱盒袋筐包瓶杯桶份颗粒根片双对层排行组套间周年秒"
_CHINESE = re.compile(
    rf"(?:(?P<before>{_NUMERAL})又)?(?P<below>{_NUMERAL}|[百千万])分之(?P<above>{_NUMERAL})"
    rf"|(?P<half>一半)|(?P<ordinal>第|星期|周)?(?P<whole>{_NUMERAL})(?P<tenths>折|成{_DIGIT}?)?"
)
_COUNTED = re.compile(rf"(?!角[形板尺]|年级|分之|(?<=十)分(?!钟))[{_MEASURES}]")


def spelled_numbers(text: str) -> Iterator[Found]:
    for match in _ENGLISH.finditer(text):
        yield _english(match), *match.span()
    for match in _CHINESE.finditer(text):
        if (value := _chinese(match)) is not None:
            yield value, *match.span()


def _english(match: re.Match[str]) -> Fraction:
    if match["times"]:
        return _TIMES[match["times"].lower()]
    if match["part"]:
        above, below = match["part"].lower().replace("-", " ").rsplit(" ", 1)
        part = _english_whole(above) / _BELOW[below.removesuffix("s")]
        scale = SCALES.get((match["scale"] or "").lower(), 1)
        return (_english_whole(match["before"] or "zero") + part) * scale
    unit = match["unit"] and (12 if match["unit"].lower() == " dozen" else Fraction(1, 100))
    return _english_whole(match["whole"]) * (unit or 1)


def _english_whole(words: str) -> Fraction:
    total = group = 0
    for word in words.lower().replace("-", " ").split():
        if word == "hundred":
            group *= 100
        elif word in SCALES:
            total, group = total + group * SCALES[word], 0
        else:
            group += _WORDS.get(word, word in ("a", "an"))
    return Fraction(total + group, 2 if words.lower().startswith("half") else 1)


def _chinese(match: re.Match[str]) -> Fraction | None:
    """One character counts only before a measure word: most others are parts of words."""
    if match["half"]:
        return Fraction(1, 2)
    if match["below"]:
        below = _chinese_whole(match["below"])
        whole = _chinese_whole(match["before"] or "零")
        return whole + _chinese_whole(match["above"]) / below if below else None
    numeral = match["whole"]
    if match["ordinal"]:
        return None
    if match["tenths"]:
        numeral += match["tenths"][1:]
        return _chinese_whole(numeral) / 10 ** (2 if re.fullmatch(f"{_DIGIT}{{2}}", numeral) else 1)
    counted = _COUNTED.match(match.string, match.end())
    return _chinese_whole(numeral) if counted or re.search(".[十百千万亿点]|十.", numeral) else None


def _chinese_whole(numeral: str) -> Fraction:
    whole, _, decimals = numeral.partition("点")
    total = group = digits = 0
    for letter in whole:
        if letter in _DIGITS:
            digits = 10 * digits + _DIGITS[letter]
        elif (scale := SCALES[letter]) < 10**4:
            group, digits = group + (digits or 1) * scale, 0
        else:
            below = total % scale + group + digits
            total, group, digits = total // scale * scale + (below or 1) * scale, 0, 0
    if whole[-1] in _DIGITS and whole[-2:-1] in ("百", "千", "万"):  # 一百五 is 150.
        digits *= SCALES[whole[-2]] // 10
    fraction = "".join(str(_DIGITS[letter]) for letter in decimals)
    return total + group + digits + Fraction(f"0.{fraction}0")
