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


def test_a_repeated_number_keeps_both_places():
    assert find_numbers("3 by 3, five", words=False) == [(3, 0, 1), (3, 5, 6)]


PIECES = "1 0 / . , % ( ) - a one half third of hundred dozen and 一 十 百 万 零 点 分之 又 折 ½ 个"


@given(st.lists(st.sampled_from([*PIECES.split(), " ", " ", " "]), max_size=12).map("".join))
@settings(max_examples=500)
def test_numbers_never_overlap(text):
    bounds = [place for number in find_numbers(text) for place in number[1:]]
    assert bounds == sorted(bounds)


def test_long_texts_are_read_and_long_numbers_refused():
    for piece in ("1,", "(1/", "one hundred and ", "一百个"):
        assert len(find_numbers(piece * 5000)) >= 2500
    with pytest.raises(ValueError, match="300 digits"):
        find_numbers("9" * 100_000)
