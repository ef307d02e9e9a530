import json
import re

import pytest
from openpyxl import Workbook

import gtree
from gtree.io.formats import read_inputs
from gtree.io.tables.examples import TEXT

SMALL = ("--epochs", 1, "--hidden", 8, "--json")
ROWS = [("The café is fine", "très bien"), ("A naïve plot", "mal")] * 4


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def test_every_form_of_a_table_gives_the_same_model(run, nlp, write, tmp_path):
    def lines(header, rows, separator=","):
        return "\r\n".join(separator.join(row) for row in [header, *rows])

    book = Workbook()
    book.active.append(["About this survey"])
    for row in [["Answers"], [], [None, "LABEL", "Text"], *([7, b, a] for a, b in ROWS)]:
        (book["Data"] if "Data" in book else book.create_sheet("Data")).append(row)
    book.save(tmp_path / "book.xlsx")
    (tmp_path / "parts").mkdir()
    write("parts/a.csv", lines(["text", "label"], ROWS[:3]))
    write("parts/b.tsv", lines(["text", "label"], ROWS[3:], "\t"))
    write("parts/README.txt", "Reviews")
    named = write("named.csv", lines(["Avis", "Note"], ROWS, ";").encode("cp1252"))
    forms = [
        [write("clean.csv", lines(["text", "label"], ROWS))],
        [tmp_path / "book.xlsx"],
        [tmp_path / "parts"],
        [named, "--encoding", "cp1252", "--text-column", "avis", "--label-column", "NOTE"],
        [
            write("u.txt", lines(["text", "label"], ROWS, "\t").encode("utf-16")),
            "--encoding=utf-16",
        ],
    ]
    for number, form in enumerate(forms):
        run("train", "classify", *form, "--out", tmp_path / str(number), *SMALL)
    assert len({weights(tmp_path / str(number)) for number in range(len(forms))}) == 1

    model = tmp_path / "3"  # It remembers its columns, and takes the usual ones too.
    answers = run("predict", model, named, "--encoding", "cp1252").out
    assert answers == run("predict", model, forms[0][0]).out
    assert [line.split("\t")[2] for line in answers.splitlines()] == [text for text, _ in ROWS]
    assert (
        json.loads(run("evaluate", model, named, "--encoding=cp1252", "--json").out)["examples"]
        == 8
    )


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("text,label\n很好,好\n".encode("gb18030"), [], "a.csv:2: this is not UTF-8.*gb18030"),
        ("text,label\nFine,a\n", ["--encoding", "utf-16"], "not UTF-16"),
        ("text,label\nFine,a\n", ["--encoding", "ansi-x"], "not an encoding"),
        ("review,stars\nFine,a\n", [], "review,stars.*--text-column, --label-column"),
        ("text,label\nFine,a\n", ["--label-column", "stars"], "'text', 'stars'"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(run, write, tmp_path, content, flags, message):
    command = "train", "classify", write("a.csv", content), "--out", tmp_path / "model", *flags
    assert re.search(message, run(*command, status=1).err)
    assert not (tmp_path / "model").exists()


def test_check_lists_every_fault_and_counts_the_rest(run, write):
    def sentence(*heads):
        return "".join(f"{i}\tw\t_\t_\t_\t_\t{h}\tdep\t_\t_\n" for i, h in enumerate(heads, 1))

    blocks = [sentence(0, 3, 2), sentence(3, 4, 0, 3), sentence(9), sentence(0, 1, 1, 1, 1)]
    file = write("bank.txt", "\n".join(blocks))
    found = json.loads(run("check", file, "--json", status=1).out)
    assert [fault["line"] for fault in found["faults"]] == [2, 10]
    assert (found["trees"], found["words"], found["non_projective"]) == (2, 9, 1)
    assert {key: (own["least"], own["most"]) for key, own in found["sizes"].items()} == {
        "length": (4, 5),
        "depth": (2, 3),
        "fan_out": (2, 4),
    }
    assert "bank.txt:2: the heads form a cycle" in run("check", file, status=1).out


def test_check_finds_its_way_past_a_stray_bracket(run, write):
    lines = ["(S (N a)", "  (V b))", "(S (N a) (V b)", "(S (N c))", "(S (N a)", "(S (N d))"]
    found = json.loads(run("check", write("a.mrg", "\n".join(lines)), "--json", status=1).out)
    assert [fault["line"] for fault in found["faults"]] == [3, 5]
    assert found["words"] == 4


def test_check_of_a_table(run, nlp, write, samples):
    file = write("a.csv", 'text,label\nFine,a\n,b\nSo, so,b\nIt rained. We left.,a\n"Open,b\n')
    found = json.loads(run("check", file, "--json", status=1).out)
    assert [fault["line"] for fault in found["faults"]] == [3, 4, 6]
    assert (found["labels"], found["forests"]) == ({"a": 2}, 1)
    assert "faults" in run("check", samples / "pairs.tsv").out


def test_show_pages_through_a_file(run, samples, tmp_path):
    file = samples / "sentences.conllu"
    trees = list(gtree.read_conllu(file))
    first = run("show", file, "--limit", 1)
    assert (first.out, "--start 2" in first.err) == (gtree.draw(trees[0]).text + "\n", True)
    run("show", file, "--start", 2, "--limit", 1, "--out", tmp_path / "one.svg")
    assert (tmp_path / "one.svg").read_text() == gtree.draw(trees[1])
    assert "Use .html" in run("show", file, "--out", tmp_path / "all.svg", status=1).err
    assert "↑" in run("show", samples / "enhanced.conllu", "--enhanced").out


def test_a_one_column_table_gets_a_row_for_each_cell(write):
    file = write("a.csv", 'text\r\n"Good.\r\nBad."\r\n""\r\n\r\nSo, so\r\n')
    assert list(read_inputs(file, "classify", "", TEXT)) == ["Good.\nBad.", "", "", "So, so"]


def test_notes_name_what_would_go_unnoticed(run, nlp, write, tmp_path):
    write("train.csv", "text,label\n" + "这家饭馆很好,好\n服务太慢了,坏\n" * 3)
    write("more.csv", "text,lable\nFine,a\n")
    notes = run("train", "classify", tmp_path, "--out", tmp_path / "m", *SMALL).err
    assert "more.csv is named like no split" in notes
    assert "--pipeline zh_core_web_sm" in notes
    assert "more.csv has no column of labels" in run("check", tmp_path).err
    write("train_val.csv", "")
    assert "named like two splits" in run("check", tmp_path, status=1).err
    assert "--overwrite" in run("show", "Hi", "--out", write("a.txt", "Mine"), status=1).err
