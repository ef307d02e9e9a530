import pytest
from hypothesis import given

import gtree
from gtree.graph import from_heads, validate
from tests.graphs import assert_same_graph, sentences


def row(word_id, form, head):
    return f"{word_id}\t{form}\t_\tX\t_\t_\t{head}\tdep\t_\t_\n"


def sentence(name, *heads):
    rows = (row(i, f"w{i}", head) for i, head in enumerate(heads, 1))
    return f"# sent_id = {name}\n{''.join(rows)}\n"


def test_ranges_and_empty_nodes_are_no_nodes_but_are_written_back(write, tmp_path):
    rows = [("1-2", "del", "_"), (1, "de", 3), (2, "el", 3), ("2.1", "es", "_"), (3, "#mar", 0)]
    text = "# newdoc\n# text = del #mar\n" + "".join(row(*cells) for cells in rows) + "\n"
    (data,) = gtree.read_conllu(write("in.conllu", text))
    validate(data)
    assert data.words == ["de", "el", "#mar"]
    gtree.write_conllu([data], tmp_path / "out.conllu")
    assert (tmp_path / "out.conllu").read_text() == text


@given(sentences())
def test_what_is_written_reads_back(tmp_path, data):
    gtree.write_conllu([data], tmp_path / "out.conllu")
    assert_same_graph(next(gtree.read_conllu(tmp_path / "out.conllu")), data)


def test_a_cycle_gives_file_line_and_sentence_and_can_be_skipped(write):
    path = write("bad.conllu", sentence("a", 0) + sentence("b", 0, 3, 2) + sentence("c", 2, 0))
    with pytest.raises(ValueError, match=r"bad.conllu:6: sentence b: .*words 2 -> 3 -> 2"):
        list(gtree.read_conllu(path))
    skipped = []
    assert [data.num_nodes for data in gtree.read_conllu(path, skipped=skipped)] == [1, 2]
    assert [error.line for error in skipped] == [6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (sentence("a", 0, 7), ":3: .*from 0 to 2, found '7'"),
        (sentence("a", 0, "_"), ":3: .*found '_'"),
        (sentence("a", 0).replace("\t", " "), ":2: .*10 columns"),
        (row(1, "a", 0) + row(1, "b", 0), ":2: .*blank line"),
        (row("x", "a", 0), ":1: 'x' is not a word id"),
        (row(1, "é", 0).encode("latin-1"), ":1: .*UTF-8"),
    ],
)
def test_faults_are_located(write, text, message):
    with pytest.raises(ValueError, match=f"bad.conllu{message}"):
        list(gtree.read_conllu(write("bad.conllu", text)))


def test_a_bom_crlf_and_blank_lines_change_nothing(write, samples):
    clean = (samples / "sentences.conllu").read_text()
    saved = "\ufeff\n" + clean.replace("\n\n", "\n \n\n").rstrip().replace("\n", "\r\n")
    read = [data.conllu for data in gtree.read_conllu(write("saved.conllu", saved))]
    assert read == clean.strip().split("\n\n")


def test_a_failed_write_leaves_the_old_file(write):
    path = write("out.conllu", "old")
    with pytest.raises(ValueError, match=r"Graph 2 .*tab"):
        gtree.write_conllu([from_heads([-1], ["a"]), from_heads([-1], ["a\tb"])], path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
