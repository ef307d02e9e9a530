"""The same rows and trees, however a file is packed or encoded."""

import gzip
import sys

import pytest

import gtree
from gtree.io.folders import data_files
from gtree.io.formats import recognized
from gtree.io.tables.columns import read_table
from gtree.io.tables.examples import LABEL, TEXT
from gtree.support.files import read_lines
from tests.graphs import assert_identical
from tests.reading import labelled

COLUMNS = {**TEXT, **LABEL}
SAVED = {
    "utf-16-le": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip utf-16": lambda text: gzip.compress(text.encode("utf-16")),
}


def cells(path, columns=COLUMNS, **options):
    return [(line, *row.values()) for line, row in read_table(path, columns, **options)]


@pytest.mark.parametrize("way", SAVED)
def test_every_text_sample_reads_as_the_plain_file(samples, write, way):
    for name in ("reviews.csv", "reviews.jsonl", "sentences.conllu", "phrases.txt", "pairs.tsv"):
        plain = samples / name
        saved = write(name + (".gz" if "gzip" in way else ""), SAVED[way](plain.read_text()))
        assert list(read_lines(saved)) == list(read_lines(plain))
        assert recognized(saved) == recognized(plain)
        if name.startswith("reviews"):
            assert cells(saved) == cells(plain)


@pytest.mark.parametrize(
    ("saved", "named"), [("utf-32", "utf-32"), ("utf-8-sig", "cp1252"), ("cp1252", "cp1252")]
)
def test_a_mark_and_a_named_encoding(write, saved, named):
    path = gtree.File(write("a.txt", "été\n".encode(saved)), named)
    assert list(read_lines(path)) == [(1, "été")]


def test_a_cut_gzip_file_and_an_archive_are_named(write):
    with pytest.raises(ValueError, match=r"a\.csv\.gz: .*damaged"):
        cells(write("a.csv.gz", gzip.compress(b"text,label\na,b\n")[:-9]))
    with pytest.raises(ValueError, match=r"a\.zip:1: .*Unpack"):
        cells(write("a.zip", b"PK\x03\x04\x00"))


def test_writers_pack_what_is_named_gz(samples, tmp_path):
    graphs = list(gtree.read_conllu(samples / "sentences.conllu"))
    gtree.write_conllu(graphs, path := tmp_path / "a.conllu.gz")
    assert gzip.decompress(path.read_bytes()).startswith(b"#")
    assert_identical(gtree.read_conllu(path), graphs)


def test_a_folder_has_packed_files_but_no_file_twice(write, tmp_path, capsys):
    for name in ("a.csv", "a.csv.gz", "a.parquet", "b.conllu.gz", "c.parquet", "d.tar.gz"):
        write(name, "")
    assert [file.name for file in data_files(tmp_path)] == ["a.csv", "b.conllu.gz", "c.parquet"]
    assert "not read: a.csv.gz, a.parquet, d.tar.gz" in capsys.readouterr().err


def test_parquet(tmp_path, write):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = {
        "ids": [[1], [2], [3]],
        "Text": arrow.array(["é\nb", " c", None]).dictionary_encode(),
        "label": arrow.array([0.1, 1.0, float("nan")], "float32"),
    }
    parquet.write_table(arrow.table(table), path := tmp_path / "a.parquet", row_group_size=2)
    assert cells(path) == [(1, "é\nb", "0.1"), (2, "c", "1"), (3, "", "")]
    with pytest.raises(ValueError, match="'ids' must hold strings or numbers"):
        cells(path, {"text": ["ids"]})
    with pytest.raises(ValueError, match=r"'score'.*ids,Text,label"):
        cells(path, {"score": ["score"]})
    with pytest.raises(ValueError, match=r"b\.parquet: cannot be read as Parquet"):
        cells(write("b.parquet", "text,label\n"))


def test_parquet_without_pyarrow_names_the_extra(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ValueError, match="extra 'parquet'"):
        cells(write("a.parquet", ""))


@pytest.mark.parametrize("cell", ["a\nb", "a\n\nb\nc", 'a "b"\n"c"'])
def test_the_last_cell_of_a_tsv_file_may_hold_line_breaks(write, cell):
    quoted = cell.replace('"', '""')
    path = write("a.tsv", f'label\ttext\nx\t"{quoted}"\ny\t"open\nz\tend\n')
    assert [row[1:] for row in cells(path)] == [(cell, "x"), ('"open', "y"), ("end", "z")]


def test_bare_quotes_join_no_whole_rows_but_get_a_note(write, capsys):
    path = write("a.tsv", 'label\ttext\nx\t"Go\ny\thome"\n')
    assert cells(path) == [(2, '"Go', "x"), (3, 'home"', "y")]
    assert "a.tsv:2 and closes on the next line" in capsys.readouterr().err


@pytest.mark.parametrize("separator", ",\t")
def test_blank_rows_keep_their_place_if_asked(write, separator):
    path = write("a.csv", "text,label\na,x\n\n,\nb,y\n,\n\n".replace(",", separator))
    assert cells(path) == [(2, "a", "x"), (5, "b", "y")]
    assert cells(path, blank=True) == [(2, "a", "x"), (3, "", ""), (4, "", ""), (5, "b", "y")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", ",text,stars,label,Notes\n0,Fine,5,x,\n"),
        ("a.jsonl", '{"text":"a","stars":5,"label":"x"}\n{"text":"b","label":"y","Notes":[]}'),
    ],
)
def test_unused_columns_are_named_once(nlp, write, capsys, name, text):
    path = gtree.File(write(name, text))
    cells(path)
    assert not capsys.readouterr().err
    for _ in range(2):
        list(labelled(path, "en_core_web_sm"))
    note = f"Note: these columns of {path} are not used: 'stars', 'Notes'.\n"
    assert capsys.readouterr().err == note
