import json
from pathlib import Path

import pytest

import gtree
from gtree.cli.arguments import names_a_file
from gtree.graph import from_heads
from gtree.support.spreadsheets import as_bare_cell

STORED = Path(__file__).parents[1] / "training" / "stored"
MODEL = STORED / "v1-classify"
TABLE = 'ID,text\na7,Fine soup\n,\nb8,"=SUM(A1:A9)"\nc9,\n\n'


@pytest.mark.parametrize(
    "name", ["new.csv", "new.cvs", "my reviews.csv", "new.csv.gz", "./new", "/no/such", "shards/"]
)
def test_the_name_of_a_missing_file_is_never_a_text(run, name):
    assert "no such file" in run("predict", MODEL, name, status=1).err


@pytest.mark.parametrize(
    "text", ["and/or", "10/10", "shop.com", "Good.", "...", "/s", "I could not open report.csv"]
)
def test_a_text_is_no_file(text):
    assert not names_a_file(text)


def test_a_folder_of_shards_is_read(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gtree.write_shards([from_heads([-1], [word]) for word in ("good", "dull")], "parts")
    lines = run("predict", MODEL, "parts").out.splitlines()
    assert [line.split("\t")[-1] for line in lines] == ["good", "dull"]


def test_answers_keep_their_ids_and_rows(run, write, nlp):
    table = write("new.csv", TABLE)
    rows = [line.split("\t") for line in run("predict", MODEL, table).out.splitlines()]
    assert [row[2:] for row in rows] == [
        ["Fine soup", "a7"],
        ["", ""],
        ["'=SUM(A1:A9)", "b8"],
        ["", "c9"],
    ]
    answers = map(json.loads, run("predict", MODEL, table, "--json").out.splitlines())
    assert [(a["id"], a["text"]) for a in answers][2] == ("b8", "=SUM(A1:A9)")
    other = write("other.csv", "key,text\nk,Fine")
    assert run("predict", MODEL, other, "--id-column", "key").out.endswith("\tk\n")


def test_a_solver_lines_up_with_its_table_too(run, write, nlp):
    table = write("new.csv", "id,text\n1,Add 2 and 3.\n,\n3,Add 4 and 5.\n")
    lines = run("predict", STORED / "v1-solve", table, "--json").out.splitlines()
    assert [(a["id"], a["text"]) for a in map(json.loads, lines)] == [
        ("1", "Add 2 and 3."),
        ("", ""),
        ("3", "Add 4 and 5."),
    ]


def test_only_what_a_spreadsheet_would_run_is_guarded():
    plain, risky = ["-", "-0.52", "+1", "a=b", '"Fine"'], ["=1", "@A1", "-x", '"=1"', '"open']
    assert list(map(as_bare_cell, plain + risky)) == plain + [f"'{text}" for text in risky]


def test_a_flag_without_effect_is_named(run, nlp):
    assert "--text-column has no effect" in run("predict", MODEL, "Fine", "--text-column", "a").err


def test_a_faulty_line_gets_an_error_in_its_place(run, write, nlp):
    lines = [b"Fine", b"long " * 30_000, b"caf\xe9", b"Dull"]
    output = run("predict", MODEL, write("new.txt", b"\n".join(lines)), "--json", status=1)
    first, long, undecoded, last = map(json.loads, output.out.splitlines())
    assert (first["text"], last["text"]) == ("Fine", "Dull")
    assert "new.txt:2: a text may have" in long["error"] in output.err
    assert "new.txt:3: this is not UTF-8" in undecoded["error"]


def test_a_faulty_row_shifts_no_id(run, write, nlp):
    table = write("new.csv", "id,text\na,Fine\n,\nb,So, so\nc,Dull\nd,One, two\n")
    answers = map(json.loads, run("predict", MODEL, table, "--json", status=1).out.splitlines())
    assert [(a.get("id"), a.get("text")) for a in answers] == [
        ("a", "Fine"),
        ("", ""),
        (None, None),
        ("c", "Dull"),
        (None, None),
    ]


def test_a_serving_process_outlives_a_faulty_line(run, write, nlp, monkeypatch):
    with open(write("pairs", "Fine\tGood\nNo tab\nDull\tBad\n")) as lines_in:
        monkeypatch.setattr("sys.stdin", lines_in)
        lines = run("predict", STORED / "v1-relate", status=1).out.splitlines()
    assert [line.startswith("# error: standard input:2: ") for line in lines] == [0, 1, 0]


def test_a_sentence_that_only_the_model_refuses(run, write):
    file = write("new.txt", "Dogs bark\n" + "word " * 1001 + "\nCats sleep\n")
    output = run("predict", STORED / "v2-slots" / "parser", file, "--json", status=1)
    assert ["error" in json.loads(line) for line in output.out.splitlines()] == [0, 1, 0]
    assert "new.txt:2: " in output.err
