"""Numbers in Chinese characters.

cn2an gives the value of a whole numeral. Its own search of a text is not used, since it finds
numbers inside words, such as 3 in 三角形 and 10 in 十分高兴, and reads 两个半 as 2 and 0.5. It also
refuses 一点五万, and rounds decimals to floats.
"""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from math import prod

from gtree.expressions.english import Read

SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}

_SIMPLIFIED = str.maketrans("萬億兩點個負貳參陸時歲塊", "万亿两点个负贰叁陆时岁块")
_DIGIT = "[零〇一二两三四五六七八九]"
_THOUSAND = "千(?![米克瓦卡帕焦])"
_SCALE = rf"[百千]?万?亿|[百千]?万|百(?![米克瓦卡帕焦]|分之)|{_THOUSAND}"
# Digits go on with a numeral, as in 3万5千, unless they are a number of their own kind.
_IN_DIGITS = r"(?<=[百千万亿零])[0-9]{1,4}+(?![.,/][0-9]|[%年月天(]|个月|分之)"
_REST = rf"(?:{_DIGIT}|[十百万亿]|{_THOUSAND}|{_IN_DIGITS}){{0,40}}+"
_FORMAL = "[壹贰叁肆伍陆柒捌玖][拾佰仟万亿][零壹贰叁肆伍陆柒捌玖拾佰仟万亿]{0,40}+"
_NUMERAL = (
    rf"(?:{_FORMAL}|(?:{_DIGIT}|[十廿]){_REST}(?:点{_DIGIT}{{1,40}}+(?!十|刻)(?:{_SCALE})?)?)"
)
_MEASURES = "个只本张条头匹辆支枝块棵朵件位名人次天岁倍米元角斤吨升克千分厘毫公小"
_MEASURES += "页道把台箱盒袋筐包瓶杯桶份颗粒根片双对层排行组套间周年秒"
_HALVED = "个?(?:小时|钟头|月)|分钟|公[斤里]|千[米克]|[天岁倍米斤吨升周年秒杯瓶桶袋箱圈碗]"
_HALF = rf"(?:{_HALVED}|[个点])半(?![圆径球价成票天])"

_NUMBER = re.compile(
    rf"(?:(?P<before>{_NUMERAL}|[0-9]{{1,9}})又)?(?P<below>{_NUMERAL}|[百千万]|[0-9]{{1,9}})分之"
    rf"(?P<above>{_NUMERAL}|[0-9]{{1,9}}+(?:\.[0-9]{{1,9}}+)?(?![0-9]))"
    rf"|(?P<half>一半|(?<![上下前后大多夜])半(?={_HALVED}))"
    # 前一个半小时 may be the first hour and a half, or the half hour before.
    rf"|(?P<ordinal>第|星期|周|前(?=一个半))?(?P<whole>{_NUMERAL})(?:(?P<tenths>折|成{_DIGIT}?)|(?P<more>{_HALF})"
    rf"|[米块元](?P<decimals>{_DIGIT}{{1,2}})(?!\w)|[米块元](?P<before_word>{_DIGIT}{{1,2}})(?=[的高长]))?"
)
_AFTER_DIGITS = re.compile(rf"(?P<scale>{_SCALE})(?P<rest>{_REST})|(?P<tenths>折)(?!叠)|{_HALF}")
_COUNTED = re.compile(rf"(?!角[形板尺]|年级|分之|(?<=十)分(?!钟))[{_MEASURES}]")
_SIGN = re.compile(r"零下$|(?<![0-9一二两三四五六七八九十胜场局欺担背肩])负$")


def chinese_numbers(
    text: str, in_digits: Mapping[int, Read]
) -> Iterator[tuple[Fraction, int, int]]:
    """Yield each number's value, start and end.

    ``in_digits`` maps the start of each number that is written in digits to its value and end.
    """
    text = text.translate(_SIMPLIFIED)

    def sign_length(start: int, end: int) -> int:
        sign = _SIGN.search(text, max(start - 2, 0), start)
        return len(sign[0]) if sign and not text.startswith(("场", "局"), end) else 0

    found = [(start, *_after_digits(text, start, *read)) for start, read in in_digits.items()]
    for match in _NUMBER.finditer(text):
        if (value := _spelled(match, signed=bool(sign_length(*match.span())))) is not None:
            found.append((match.start(), value, match.end()))
    for start, value, end in found:
        sign = sign_length(start, end)
        yield -value if sign else value, start - sign, end


def _after_digits(text: str, start: int, value: Fraction, end: int) -> Read:
    written, match = text[start:end], _AFTER_DIGITS.match(text, end)
    if match is None:
        return value, end
    if match["tenths"]:
        return value / (100 if value > 10 else 10), match.end()
    if not match["scale"]:
        return (value + Fraction(1, 2), match.end()) if written.isdecimal() else (value, end)
    if match["rest"] and (whole := _value(written.removeprefix("-") + match[0])):
        return whole if value > 0 else -whole, match.end()
    return value * prod(SCALES[letter] for letter in match["scale"]), match.end("scale")


def _spelled(match: re.Match[str], *, signed: bool) -> Fraction | None:
    """One character counts only before a measure word: most others are parts of words."""
    if match["half"]:
        return Fraction(1, 2)
    if match["below"]:
        whole, above, below = (_value(match[key] or "零") for key in ("before", "above", "below"))
        return None if whole is None or above is None or not below else whole + above / below
    numeral = match["whole"] + (match["tenths"] or "")[1:]
    if match["ordinal"] or (value := _value(numeral)) is None:
        return None
    is_digits = re.fullmatch(f"{_DIGIT}{{2,}}", numeral)
    if match["tenths"]:
        return value / (100 if is_digits or value > 10 else 10)
    if is_digits:  # 二〇二〇 is a number, but 三四个 is "three or four".
        is_year = len(numeral) == 4 and match.string.startswith("年", match.end())
        return value if is_year or re.search(".[零〇].", numeral) else None
    if match["more"]:
        return value + Fraction(1, 2)
    if decimals := match["decimals"] or match["before_word"]:  # 一米八五 is 1.85.
        return value + (_value(f"零点{decimals}") or 0)
    counted = signed or _COUNTED.match(match.string, match.end())
    return value if counted or len(numeral) > 1 else None


@lru_cache(maxsize=4096)
def _value(numeral: str) -> Fraction | None:
    """``None`` for characters that make no one number, such as 三四十, "thirty or forty"."""
    from cn2an import cn2an

    if numeral in SCALES:
        return Fraction(SCALES[numeral])
    if re.fullmatch(r"[0-9.]+", numeral):
        return Fraction(numeral)
    whole, _, rest = numeral.partition("点")
    decimals = rest.rstrip("".join(SCALES))
    if re.search("亿[1-9一二三四五六七八九]$", whole):  # 一亿五 is short for 一亿五千万.
        whole += "千万"
    whole = re.sub("亿(?=[^零万]{2}[^万]*$)", "亿零", whole)  # cn2an insists on this zero.
    try:
        value = Fraction(cn2an(whole.replace("万万", "亿"), "smart"))
    except (ValueError, KeyError):
        return None
    digits = "".join(str(int(cn2an(digit, "smart"))) for digit in decimals)
    scale = prod(SCALES[letter] for letter in rest[len(decimals) :])
    return (value + Fraction(f"0.{digits}0")) * scale
