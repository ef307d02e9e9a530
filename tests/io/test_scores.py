import pytest

from gtree.io.tables.scores import Scores


def read(*cells):
    scores = Scores("a.csv")
    values = [scores(line, cell) for line, cell in enumerate(cells, 2)]
    scores.finish()
    return values


def test_a_column_shows_its_own_decimal_mark():
    assert read("0,5", "1,250", "\u22122,5") == [0.5, 1.25, -2.5]
    assert read("0.5", "1.250") == [0.5, 1.25]


def test_spaces_in_a_cell_mark_thousands():
    assert read("1 000", "1\u00a0500,5", "-2\u202f500 000") == [1000, 1500.5, -2500000]


@pytest.mark.parametrize("cell", ["1,250", "\u22121,250", " 1,250\u00a0", "１,２５０"])
def test_a_comma_that_may_mark_thousands_is_refused(cell):
    with pytest.raises(ValueError, match=r"a.csv:3: the comma in .* decimals or thousands"):
        read("7", cell)


@pytest.mark.parametrize(
    ("cell", "message"), [("1,250.5", "nothing between the thousands"), ("1 5", "must be a number")]
)
def test_what_is_no_one_number_is_refused(cell, message):
    with pytest.raises(ValueError, match=f"a.csv:2: .*{message}"):
        read(cell)
