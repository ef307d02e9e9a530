import pytest

import gtree
from gtree.graph import from_heads, make_graph, ordered_children, validate
from gtree.support.limits import MAX_DEPTH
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


def read(write, text):
    return list(gtree.read_brackets(write("trees", text)))


@pytest.mark.parametrize("space", ["\u00a0", "\u3000", "\u2009\u00a0", "\u200b", " \u00a0 "])
@pytest.mark.parametrize(
    "layout",
    [
        "~(S\n~~(NP (D a) b)\n~~(N 8\u00a01/2))~\n~\n",
        "(~S~(NP~(D a)~b~)~(N 8\u00a01/2)~)~",
        "(S~(NP~(D\u00a0a)~b)~(N\u00a08\u00a01/2))",
    ],
)
def test_space_of_any_kind_between_nodes_is_layout(write, space, layout):
    (data,) = read(write, layout.replace("~", space))
    assert data.words == ["a", "b", "8\u00a01/2", "", ""]
    assert data.tags == ["D", "", "N", "NP", "S"]


@pytest.mark.parametrize("word", ["\u00a0", "\u00a0A", ".\u2009", "\\", ":\\", "\\)", "[", "#"])
@pytest.mark.parametrize("tag", ["X", ""])
def test_spaces_and_backslashes_in_a_leaf_survive(tmp_path, word, tag):
    data = make_graph([(0, 2, 0), (1, 2, 1)], [word, word, ""], [tag, tag, "S"])
    gtree.write_brackets([data, data], tmp_path / "tree")
    assert [tree.words for tree in gtree.read_brackets(tmp_path / "tree")] == [data.words] * 2


def test_escaped_brackets_and_the_word_backslash_in_one_file(write):
    lines = [
        "# A comment (with a bracket",
        "(S (-LSB- -LSB-) (X -rrb-) (X -LCB-a-RCB-) (X -RSB-))",
        "(S (X :\\))",
        "   (Y b))",
        "(S (X \\) (Y \\))",
        "# Another",
        "(S (X f\\(x\\)) (X \\())",
    ]
    trees = read(write, "\n".join(lines))
    words = [["[", ")", "{a}", "]"], [":)", "b"], ["\\", "\\"], ["f(x)", "("]]
    assert [tree.words[:-1] for tree in trees] == words
    assert trees[0].tags[0] == "-LSB-"


def test_a_label_that_brackets_cannot_hold_gets_a_note(write, tmp_path, capsys):
    (tree,) = read(write, "(3 (2 a) (4 b))")
    gtree.write_brackets([tree], tmp_path / "copy")
    assert not capsys.readouterr().err
    gtree.write_brackets([tree, tree.clone().update({"node_y": tree.node_y // 2})], tmp_path / "x")
    assert "of 1 graphs, from graph 2 on" in capsys.readouterr().err
