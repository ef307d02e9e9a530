from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gtree.expressions import find_numbers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He paid $1,250.50 for 3.", {"1,250.50": "1250.5", "3": 3}),
        ("1,2 and 3,4567 or .5", {"1": 1, "2": 2, "3": 3, "4567": 4567, ".5": "1/2"}),
        ("-5 degrees on days 3-4", {"-5": -5, "3": 3, "4": 4}),
        ("1 1/2 cups, 3/4 of 2½", {"1 1/2": "3/2", "3/4": "3/4", "2½": "5/2"}),
        ("on 12/25/2020, 7/0", {"12": 12, "25": 25, "2020": 2020, "7": 7, "0": 0}),
        ("5 percent of 3 million", {"5 percent": "1/20", "3 million": 3000000}),
        ("Twenty-five or a hundred and six", {"Twenty-five": 25, "a hundred and six": 106}),
        ("two thousand three hundred", {"two thousand three hundred": 2300}),
        ("two thirds, half a dozen, twice", {"two thirds": "2/3", "half a dozen": 6, "twice": 2}),
        ("two and a half, a quarter of it", {"two and a half": "5/2", "a quarter": "1/4"}),
        ("one hundred and two hundred", {"one hundred": 100, "two hundred": 200}),
        ("In 2020 1/3 owed -$5", {"2020": 2020, "1/3": "1/3", "-$5": -5}),
        ("1 ½, 2 and 1/2, 3 and a half", {"1 ½": 1.5, "2 and 1/2": 2.5, "3 and a half": 3.5}),
        ("3 Hundred thousand", {"3 Hundred thousand": 300000}),
        ("two and a half million", {"two and a half million": 2500000}),
        ("5分之2，三成五，十分高兴", {"5分之2": "2/5", "三成五": "0.35"}),
        ("someone often has three quarters", {"three": 3}),
        ("全书的(1/6)，是150%．", {"(1/6)": "1/6", "150%": "3/2"}),
        ("1(1/2)米，2又1/3吨，((4)/(7))", {"1(1/2)": "3/2", "2又1/3": "7/3", "((4)/(7))": "4/7"}),
        ("３．５千克，２０％，12，345", {"３．５": "7/2", "２０％": "1/5", "12": 12, "345": 345}),
        ("3万元买5千米", {"3万": 30000, "5": 5}),
        ("三十五个，两千零五，一百五", {"三十五": 35, "两千零五": 2005, "一百五": 150}),
        ("百分之二十与三分之一的一半", {"百分之二十": "1/5", "三分之一": "1/3", "一半": "1/2"}),
        (
            "一亿二千万，三点五，八五折",
            {"一亿二千万": 120000000, "三点五": "7/2", "八五折": "0.85"},
        ),
        ("三年级一共有两个三角形，第二天走五千米", {"两": 2, "五": 5}),
    ],
)
def test_numbers_as_people_write_them(text, expected):
    found = [(text[n.start : n.end], n.value) for n in find_numbers(text)]
    assert found == [(written, Fraction(value)) for written, value in expected.items()]


ONE_NUMBER = {
    "110": ["hundred and ten", "A Hundred And Ten", "one-hundred-ten", "1 hundred and ten"],
    "25": ["twenty  five", "twenty\nfive", "twenty\u00a0five", "twenty\u2011five", "二十五"],
    "1205": ["one thousand, two hundred and five", "twelve hundred five", "一千二百零五"],
    "500000": ["half a million", "half of a million", "1/2 million", "500k", "500 000", "50万"],
    "250000": ["a quarter of a million", "a quarter million", "2.5e5"],
    "2500000": ["two point five million", "two million and a half", "2 million 500 thousand"],
    "2500000000000": ["two trillion five hundred billion", "2.5\u00a0trillion", "二点五万亿"],
    "18": ["a dozen and a half", "one and a half dozen"],
    "6.5": ["six point five", "6 point 5", "six-and-a-half", "six hours and a half", "6\u00a01/2"],
    "1.05": ["one point zero five", "one point oh five", "一点零五"],
    "1.25": ["one and a quarter", "1 and a quarter", "one point twenty-five", "1-1/4", "一米二五"],
    "100.75": ["one hundred and three fourths", "100 and three quarters"],
    "3/25": ["three twenty-fifths", "twelve hundredths", "twelve percent", "120‰", "25分之三"],
    "-3": ["minus 3", "Minus three", "negative three", "负三", "負3", "零下三"],
    "-2.5": ["minus two and a half", "-2-1/2", "-2 and a half"],
    "1500": ["1.5k", "1\u202f500", "1千5百", "壹仟伍佰"],
    "35000": ["3万5千", "3万5", "3万5000", "三万5千", "三萬五", "三点五万"],
    "150000000": ["一亿五", "1亿5000万"],
    "900005042": ["九亿五千零四十二", "九亿零五千零四十二"],
    "2.5": ["两个半", "2个半", "两年半", "2小时半"],
    "0.8": ["八折", "8折", "point eight"],
}


@pytest.mark.parametrize(
    ("text", "value"), [(text, value) for value, texts in ONE_NUMBER.items() for text in texts]
)
def test_a_phrase_is_one_number(text, value):
    assert find_numbers(f"So:  {text}.") == [(Fraction(value), 5, 5 + len(text))]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("2-1/2 cups for $1.5k, $2M or £3bn", [2.5, 1500, 2e6, 3e9]),
        ("5m of a 5k race, 2k + 3", [5, 5, 2, 3]),
        ("3-1/2=? 1/4-1/2, 9-8/2, 3-1/2的商", [3, 0.5, 0.25, 0.5, 9, 4, 3, 0.5]),
        ("1,5 or 1 500 or 0,500 but 1 000", [1, 5, 1, 500, 0, 500, 1000]),
        ("2\n1/2", [2, 0.5]),
        ("ten minus three, 5 minus 3, a number minus 3", [10, 3, 5, 3, 3]),
        ("It was minus 4, then a cold minus five degrees", [-4, -5]),
        ("twenty-first, twenty third, twenty-fifth, one hundred and second", []),
        ("the one hundredth day, the two thousandth, the twenty-second of May", []),
        ("twenty first graders, a thirty-second break, sixty seconds", [20, 30, 60]),
        ("between twenty and five, one thousand, two thousand", [20, 5, 1000, 2000]),
        ("hundreds of tens, a few thousand, o", []),
        ("At one point three left, and at this point five", [1, 3, 5]),
        ("两个半小时，半个月，两个半圆，半径", [2.5, 0.5, 2]),
        ("存3万2年，胜3场负2场", [30000, 2, 3, 2]),
        ("三四个，三四十，一一对应，一九九八年", [1998]),
    ],
)
def test_what_stands_around_a_number_decides(text, values):
    assert [number.value for number in find_numbers(text)] == values


def test_a_repeated_number_keeps_both_places():
    assert find_numbers("3 by 3, five", words=False) == [(3, 0, 1), (3, 5, 6)]


PIECES = "1 0 / . , % ( ) - a one half third of hundred dozen and 一 十 百 万 零 点 分之 又 折 ½ 个"
PIECES += " minus point twenty million quarter first k 000 半 负 千 亿 米 两 成"


@given(st.lists(st.sampled_from([*PIECES.split(), " ", " ", " "]), max_size=12).map("".join))
@settings(max_examples=2000)
def test_numbers_never_overlap(text):
    bounds = [place for number in find_numbers(text) for place in number[1:]]
    assert bounds == sorted(bounds)


def test_long_texts_are_read_and_long_numbers_refused():
    for piece in ("1,", "(1/", "one hundred and ", "一百个"):
        assert len(find_numbers(piece * 5000)) >= 2500
    with pytest.raises(ValueError, match="300 digits"):
        find_numbers("9" * 100_000)
