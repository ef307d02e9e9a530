import json

import pytest

from gtree.io.tables.columns import read_table
from gtree.io.tables.examples import LABEL, TEXT, scored_pairs
from tests.reading import labelled

ROWS = [{"text": 'Good, "very"', "label": "yes"}, {"text": "Bad", "label": "no"}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("clean.csv", 'text,label\n"Good, ""very""",yes\nBad,no\n'),
        ("excel.csv", '\ufeffLabel;ID;TEXT\r\nyes;1;"Good, ""very"""\r\n;;\r\nno;2;Bad'),
        ("titled.csv", 'My reviews\n\ntext, label\n"Good, ""very""", yes\n\nBad, no\n'),
        ("bare.tsv", 'sentence\tlabel\nGood, "very"\tyes\nBad\tno\n'),
        ("array.jsonl", json.dumps(ROWS, indent=1)),
        ("x.JSONL", '{"Text":"Good, \\"very\\"","label":"yes"}\n\n{"text":"Bad","label":"no"}'),
    ],
)
def test_files_as_people_save_them(write, name, text):
    assert [row for _, row in read_table(write(name, text), {**TEXT, **LABEL})] == ROWS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "review,stars\nGood,5\n", ":1: .*'text', 'label'"),
        ("a.csv", 'text,label\n"Two\nlines",a\nGood, really,b\n', ":4: .*double quotes"),
        ("a.csv", 'text,label\nFine,a\n"Open,a\nBad,b\n', ":3: .*quote"),
        ("a.csv", "text,label\nFine,a\nBad,\n", ":3: .*'label' is empty"),
        ("a.csv", "text,label,Label\nFine,a,b\n", ":1: two columns"),
        ("a.csv", "text,label\n", ": holds no examples"),
        ("a.csv", "text,label\nCafé,a\n".encode("cp1252"), ":2: .*UTF-8"),
        ("a.csv", "text,label\nFine,a\n".encode("utf-16-le"), ":1: .*UTF-8"),
        ("a.jsonl", '{"text": "a", "label": "b"}\n{"text": "a"}', ":2: 'label'"),
        ("a.conllu", "1\ta\t_\t_\t_\t_\t0\t_\t_\t_\n", ":1: .*# label"),
        ("a.txt", "(1 (0 a) (1 b))\n(S (A a) (B b))", ":2: .*class numbers"),
    ],
)
def test_faults_are_located(write, name, text, message):
    with pytest.raises(ValueError, match=name + message):
        list(labelled(write(name, text), "en_core_web_sm"))


def test_lines_above_the_header_are_reported(write, capsys):
    assert len(list(read_table(write("a.csv", "good,a\ntext,label\nbad,b\n"), TEXT))) == 1
    assert "header on line 2" in capsys.readouterr().err


def test_a_whole_number_in_json_is_one_label_and_nan_is_none(write):
    rows = read_table(write("a.jsonl", '{"label": 1}\n{"label": 1.0}\n{"label": NaN}'), LABEL)
    assert next(rows)[1] == next(rows)[1] == {"label": "1"}
    assert next(rows)[1] == {"label": ""}


def test_a_quoted_cell_of_a_tsv_file_may_hold_tabs_and_line_breaks(write):
    path = write("a.tsv", 'text\tlabel\n"a\tb"\tx\n"c\nd"\ty\n"open\tz\n')
    rows = [(line, row["text"]) for line, row in read_table(path, {**TEXT, **LABEL})]
    assert rows == [(2, "a\tb"), (3, "c\nd"), (5, '"open')]


def test_a_score_may_have_a_decimal_comma_but_must_be_a_number(nlp, write):
    header = "text_a;text_b;score\n"
    (pair,) = scored_pairs(write("a.csv", header + "Dogs bark;Hi;4,5\n"), "en_core_web_sm")
    assert (pair.words, pair.side.tolist(), pair.y) == (["Dogs", "bark", "Hi"], [0, 0, 1], 4.5)
    with pytest.raises(ValueError, match=r"a.csv:2: .*'nan'"):
        list(scored_pairs(write("a.csv", header + "a;b;nan\n"), "en_core_web_sm"))
