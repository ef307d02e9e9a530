import gzip
import json
import re
from pathlib import Path

import pytest
from openpyxl import Workbook

from gtree.io.check import check
from gtree.io.formats import FORMATS, Reading, read_examples, read_inputs, recognized
from gtree.io.tables.columns import read_table
from gtree.io.tables.examples import TEXT
from gtree.support.registry import TASKS

ROW = "1\tHi\thi\tINTJ\tUH\t_\t0\troot\t_\t_\n"


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("conllu", f"# generator = UDPipe 2\n# udpipe_model = english\n{ROW}"),
        ("conllu", f"# label = good\n\n{ROW}"),
        ("conllu", "# made by hand\n# global.columns = FORM UPOS\nHi\tINTJ\n"),
        ("conllu", "1\tHi\thi\tUH\tO\t0\tROOT\n"),
        ("conllu", ROW.replace("\t", " ")),
        ("brackets", "( (S\n    (NP (NN Rain))))\n"),
        ("brackets", "(ROOT (S (NP\n(NN Rain))))\n"),
        ("brackets", "( S ( NP ( NN Rain ) ) )\n"),
        ("brackets", "(UH Hi)\n(S (NN Rain))\n"),
        ("brackets", "# generator = a parser (v2\n\u00a0(S (NN Rain))\n"),
        ("lines", "#winning all day\nIt rained.\n"),
        ("lines", "(Reuters) It rained (a lot).\n(AP) It did not.\n"),
        ("lines", "(Laughter and applause)\n(Music)\n"),
        ("lines", "1 of the 9 best films 2 see in town\n"),
        ("lines", ""),
    ],
)
def test_a_txt_file_is_known_by_its_first_lines(write, kind, text):
    assert (recognized(write("a.txt", text)) or FORMATS["lines"]) is FORMATS[kind]


def test_the_manual_has_the_table_of_formats():
    page = (Path(__file__).parents[2] / "docs" / "files.md").read_text()
    table = page.partition("| Format | Holds |")[2].partition("\n\n")[0]
    rows = [[re.findall("`(.*?)`", c) for c in row.split("|")] for row in table.splitlines()[2:]]
    listed = {name: (suffixes, tasks) for _, (name,), _, suffixes, tasks, _ in rows}
    built_in = {name: FORMATS[name] for name in FORMATS.references}
    assert listed == {name: ([*f.suffixes], [*f.tasks]) for name, f in built_in.items()}
    assert {task for entry in built_in.values() for task in entry.tasks} == set(TASKS.references)


def test_a_table_in_a_txt_file_is_one_for_prediction_too(write):
    path = write("a.txt", "text\tlabel\nFine\tgood\n")
    assert list(read_inputs(path, "classify", "", TEXT)) == ["Fine"]


@pytest.mark.parametrize(
    ("header", "labels", "kept"),
    [
        ("premise,hypothesis", "0 -1 1", "0 1"),
        ("text_a,text_b", "0 -1.0 1 2", "0 1 2"),
        ("text_a,text_b", "neutral -1", "neutral"),
        ("text_a,text_b", "-1 0 1", "-1 0 1"),
        ("text_a,text_b", "-2 -1 0 1 2", "-2 -1 0 1 2"),
    ],
)
def test_snlis_minus_one_is_no_label(write, caplog, header, labels, kept):
    rows = "".join(f"(not a),(or a b),{label}\n" for label in labels.split())
    pairs = read_examples(write("a.csv", f"{header},label\n{rows}"), Reading("entail", "brackets"))
    assert [pair.label for pair in pairs] == kept.split()
    assert ("left out: 1" in caplog.text) == (labels != kept)


@pytest.mark.parametrize("name", ["a.graphml.gz", "a.json.gz", "a.csv.gz", "a.txt"])
def test_a_packed_file_that_grows_a_thousandfold_is_refused(write, name):
    path = write(name, gzip.compress(b"\n" * 10**6) * 4000)
    (fault,) = check([path])["faults"]
    assert "may grow to 100 times" in fault["cause"]


def test_formatted_cells_far_from_the_table_change_nothing(tmp_path):
    book = Workbook()
    for row in (["text", "label"], ["Fine", "good"]):
        book.active.append(row)
    book.active["XFD1"].number_format = book.active["A100000"].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    assert list(read_table(tmp_path / "a.xlsx", TEXT, blank=True)) == [(2, {"text": "Fine"})]


def test_no_row_gets_the_id_of_another(write):
    rows = [{"id": "a", "text": "One"}, {"text": "Two"}, {"id": "c", "text": "Three"}]
    for name, content, ids in (
        ("a.json", json.dumps(rows), ["a", None, None]),
        ("a.jsonl", "\n".join(map(json.dumps, rows)), ["a", None, "c"]),
    ):
        entries = read_inputs(write(name, content), "classify", "", TEXT).entries
        assert [entry.id for entry in entries] == ids


def test_check_describes_graphs_as_a_model_reads_them(write, samples):
    assert "  Symbol: op" in check([samples / "circuits.jsonl"])["schema"]
    assert check([samples / "sentences.conllu"])["schema"] == []
    nodes = [{"id": number, "op": "a"} for number in range(4)]
    edges = [{"source": 0, "target": number} for number in (1, 2, 3)]
    summary = check([write("down.jsonl", json.dumps({"nodes": nodes, "edges": edges}))])
    assert (summary["forests"], summary["sizes"]["fan_out"]["most"]) == (0, 3)
