import pytest

import gtree
from gtree.graph import from_heads, make_graph, ordered_children, validate
from gtree.graph.limits import MAX_DEPTH
from gtree.transforms import Binarize
from tests.graphs import assert_same_graph


def test_a_treebank_with_wrappers_and_line_breaks(samples):
    first, second = gtree.read_brackets(samples / "sentences.ptb")
    validate(first)
    assert first.words == ["The", "dog", "chased", "a", "red", "ball", ".", "", "", "", ""]
    assert first.tags[7:] == ["NP", "NP", "VP", "S"]
    assert ordered_children(first)[7:] == [[0, 1], [3, 4, 5], [2, 8], [7, 9, 6]]
    assert "y" not in second


def test_numbers_become_labels(write):
    (data,) = gtree.read_brackets(write("tree", "\ufeff\r\n(3 (2 a) (4 b))\r\n"))
    assert data.node_y.tolist() == [2, 4, 3]
    assert (data.y.dim(), int(data.y)) == (0, 3)


@pytest.mark.parametrize("word", ["(", ":)", "f(x)", "\\", "8\u00a01/2", "树"])
def test_an_odd_leaf_survives(tmp_path, word):
    data = make_graph([(0, 2, 0), (1, 2, 1)], [word, "b", ""], ["X", "Y", "S"])
    gtree.write_brackets([data], tmp_path / "tree")
    assert_same_graph(next(gtree.read_brackets(tmp_path / "tree")), data)


def test_a_tree_5000_deep_is_read_binarised_and_written(write, tmp_path):
    (data,) = gtree.read_brackets(write("deep", "(S (A a) (B b) " * 5000 + "(C c)" + ")" * 5000))
    gtree.write_brackets([Binarize()(data)], tmp_path / "binary")
    (binary,) = gtree.read_brackets(tmp_path / "binary")
    assert binary.words[:10_001] == data.words[:10_001]
    assert gtree.Schedule(binary.edge_index, binary.num_nodes).num_levels == 10_001


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(A a)\n(S (A a)\n(B b)", ":2: .*lacks 1"),
        ("(A a)\n(B b))", ":2: .*closes nothing"),
        ("Trees\n(A a)", ":1: .*'Trees'"),
        ("(S (A a)\n(B))", ":2: .*no word"),
        ("(" * (MAX_DEPTH + 1), ":1: .*100,000 deep"),
    ],
    ids=range(5),
)
def test_faults_are_located(write, text, message):
    with pytest.raises(ValueError, match=f"bad.txt{message}"):
        list(gtree.read_brackets(write("bad.txt", text)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (from_heads([1, -1], ["a", "b"]), "write_conllu"),
        (from_heads([-1, -1], ["a", "b"]), "forest"),
        (from_heads([-1], ["a b"]), "white space"),
        (make_graph([(0, 2, 1), (1, 2, 0)], ["a", "b", ""]), "cross"),
    ],
)
def test_what_brackets_cannot_hold_is_refused(tmp_path, data, message):
    with pytest.raises(ValueError, match=message):
        gtree.write_brackets([data], tmp_path / "tree")
