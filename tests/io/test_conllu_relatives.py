"""Files with other columns or no heads, and graphs that one sentence cannot hold."""

import conllu
import pytest
import torch
from hypothesis import given

import gtree
from gtree.graph import NO_LABEL, from_heads
from gtree.io.check import check
from gtree.io.treebanks.conllu import column
from tests.graphs import assert_same_graph, sentences
from tests.reading import labelled, scored

TREE = from_heads([1, -1], ["#", "barks"], ["N", "V"], ["nsubj", "root"])


def table(*rows):
    return "".join(row.replace(" ", "\t") + "\n" for row in rows) + "\n"


def plus(names, *rows):
    return f"# global.columns = {names}\n" + table(*rows) * 2


def forest():
    words, relations = ["It", "rained", "We", "left"], ["nsubj", "ROOT"] * 2
    return from_heads([1, -1, 3, -1], words, ["PRON", "VERB"] * 2, relations)


@pytest.mark.parametrize(
    "text",
    [
        plus(
            "ID FORM UPOS LEMMA XPOS FEATS DEPREL HEAD DEPS MISC",
            "1 # N hash _ _ nsubj 2 _ _",
            "2 barks V bark _ _ root 0 _ _",
        ),
        plus("FORM HEAD UPOS DEPREL LEMMA", "# 2 N nsubj hash", "barks 0 V root bark"),
        table("1 # hash N O 2 nsubj", "2 barks bark V O 0 root") * 2,
        table("1 # hash x N X _ _ 2 0 nsubj x _ _ A0", "2 barks bark x V X _ _ 0 1 root x Y b _")
        + table("1 # hash x N X _ _ 2 0 nsubj x _ _", "2 barks bark x V X _ _ 0 1 root x _ _"),
    ],
    ids=["reordered", "fewer", "CoreNLP", "2009"],
)
def test_other_columns_are_read_and_written_as_the_usual_ten(write, text):
    graphs = list(gtree.read_conllu(path := write("a.conll", text)))
    gtree.write_conllu(graphs, path)
    assert [s[0]["lemma"] for s in conllu.parse(path.read_text())] == ["hash"] * 2
    for data in (*graphs, *gtree.read_conllu(path)):
        assert_same_graph(data, TREE)
        assert column(data, "LEMMA") == ["hash", "bark"]


def test_spaces_around_a_label_are_no_part_of_it(write):
    text = table("1 # _ N~ _ _ ~2 nsubj _ _", "2 barks _ V _ _ 0 ~root~ _ _").replace("~", " ")
    assert_same_graph(next(gtree.read_conllu(write("a.conllu", text))), TREE)


def test_a_further_column_goes_by_its_name(write):
    text = plus("ID FORM HEAD MISC PARSEME:MWE", "1 give 0 A=b 1:VPC|x", "2 up 1 _ _")
    _, data = gtree.read_conllu(write("a.cupt", text))
    assert column(data, "parseme:mwe") == ["1:VPC|x", "_"]
    assert column(data, "MISC:A") == ["b", "_"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (plus("ID FORM HEAD", "1 a 0 x"), ":2: .*3 columns.*declares ID FORM HEAD"),
        (plus("ID UPOS HEAD", "1 a 0"), ":1: .*FORM"),
        (table("1 a a X _ _ 0"), ":1: .*found 7.*global.columns"),
        (table("1 a _ X _ _ _ _ _ _"), ":1: .*no heads"),
    ],
)
def test_faults_are_located(write, text, message):
    with pytest.raises(ValueError, match=f"a.conllu{message}"):
        list(gtree.read_conllu(write("a.conllu", text)))


def test_a_file_that_declares_no_heads_has_no_edges(write):
    data, _ = gtree.read_conllu(write("a.conllup", plus("ID FORM UPOS", "1 a X", "2 b Y")))
    assert (data.tags, data.num_edges) == (["X", "Y"], 0)


def test_tag_takes_missing_heads_and_a_blank_word(nlp, write, capsys, tmp_path):
    text = table("1 Dogs _ N _ _ _ _ _ _", "2 ~ _ S _ _ _ _ _ _", "3 bark _ V _ _ _ _ _ _") * 4
    path = write("a.conllu", text.replace("~", " "))
    assert check([path])["faults"] == []
    assert "without heads, which only tag takes: 4" in capsys.readouterr().err
    model = gtree.train("tag", path, dev=path, epochs=15, progress=False)
    answer = model.predict(model.read_inputs(path))[0]
    assert (answer["words"], answer["labels"]) == (["Dogs", " ", "bark"], ["N", "S", "V"])
    with pytest.raises(ValueError, match=r"a\.conllu:1: .*--trees parsed"):
        gtree.train("tag", path, trees="gold", progress=False)
    gtree.write_conllu(gtree.read_conllu(path, headless=True), tmp_path / "copy")
    assert (tmp_path / "copy").read_text() == path.read_text()


@given(sentences())
def test_each_written_sentence_has_one_root_an_id_and_its_text(tmp_path, data):
    gtree.write_conllu([data, data], path := tmp_path / "a.conllu")
    written = conllu.parse(text := path.read_text())
    assert len({s.metadata["sent_id"] for s in written}) == len(written)
    for sentence in written:
        assert [word["deprel"] for word in sentence if word["head"] == 0] == ["root"]
        assert sentence.metadata["text"] == " ".join(word["form"] for word in sentence)
    for again in (graphs := list(gtree.read_conllu(path))):
        assert_same_graph(again, data)
    gtree.write_conllu(graphs, path)
    assert (len(graphs), path.read_text()) == (2, text)


def test_a_sentence_with_two_roots_is_still_read_and_is_written_as_two(write):
    rows = "1 It _ PRON _ _ 2 nsubj _ _", "2 rained _ VERB _ _ 0 ROOT _ _"
    rows += "3 We _ PRON _ _ 4 nsubj _ _", "4 left _ VERB _ _ 0 ROOT _ _"
    (data,) = gtree.read_conllu(path := write("a.conllu", table(*rows)))
    assert_same_graph(data, forest())
    gtree.write_conllu([data], path)
    assert [s.metadata["text"] for s in conllu.parse(path.read_text())] == ["It rained", "We left"]
    assert_same_graph(next(gtree.read_conllu(path)), forest())


def test_parts_of_different_graphs_are_not_joined(tmp_path):
    gtree.write_conllu([forest()] * 3, path := tmp_path / "a.conllu")
    parts = path.read_text().split("\n\n")
    path.write_text("\n\n".join(parts[i] for i in (1, 0, 2, 3, 4)))
    assert [data.num_nodes for data in gtree.read_conllu(path)] == [2, 2, 4, 2]


@pytest.mark.parametrize(
    "labels",
    [
        {"label": "a = b"},
        {"y": torch.tensor(3)},
        {"y": torch.tensor(0.1)},
        {"y": torch.tensor([1.0, 0.5])},
        {"label": "good", "y": torch.tensor(1), "node_y": torch.tensor([0, 1, NO_LABEL, 1])},
    ],
)
def test_labels_come_back(tmp_path, labels):
    gtree.write_conllu([forest().update(labels)], tmp_path / "a.conllu")
    (data,) = gtree.read_conllu(tmp_path / "a.conllu")
    assert data.get("label") == labels.get("label")
    for key in labels.keys() - {"label"}:
        torch.testing.assert_close(data[key], labels[key], rtol=0, atol=0)


def test_the_tasks_read_written_labels_and_a_changed_one_is_replaced(tmp_path):
    gtree.write_conllu([forest().update({"y": torch.tensor(2)})], path := tmp_path / "a.conllu")
    assert [data.label for data in labelled(path, "")] == ["2"]
    (data,) = gtree.read_conllu(path)
    gtree.write_conllu([data.update({"y": torch.tensor(0.5)})], path)
    assert [float(data.y) for data in scored(path, "")] == [0.5]
