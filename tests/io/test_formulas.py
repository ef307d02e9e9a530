import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gtree
from gtree.graph import join_pair
from gtree.graph.convention import ordered_children
from gtree.graph.notation import as_written
from gtree.io.check import check
from gtree.io.class_folders import holds_classes
from gtree.io.code.formulas import read_formula
from gtree.io.code.notations import guess_notation
from gtree.io.text.spacy import DEFAULT_PIPELINE
from gtree.support.files import InputError
from gtree.transforms import Linearize, Vocabulary
from tests.reading import labelled, labelled_pairs

SYMBOLS = st.sampled_from(["a", "not", "[MAX", "+", "7", '"a (b"'])
BRACKETED = st.recursive(
    SYMBOLS,
    lambda inner: st.lists(inner, min_size=1, max_size=3).map(" ".join).map("( {} )".format),
)
PREFIXED = st.recursive(
    SYMBOLS,
    lambda inner: st.builds(
        "({} {})".format, SYMBOLS, st.lists(inner, min_size=1, max_size=3).map(" ".join)
    ),
)


@given(BRACKETED)
def test_brackets_are_written_back_and_linearized_as_they_were_read(text):
    tree = read_formula(text)
    assert as_written(tree) == " ".join(Linearize()(tree).words) == text


@given(PREFIXED)
def test_an_s_expression_is_written_back(text):
    assert as_written(read_formula(text, "s-expression")) == text


def test_an_operator_is_the_parent_of_its_arguments_in_order():
    (tree,) = gtree.from_text("(- 1 (* 2 3))", "s-expression")
    assert tree.words == ["-", "1", "*", "2", "3"]
    assert ordered_children(tree) == [[1, 2], [], [3, 4], [], []]


def test_the_sides_of_a_pair_are_linearized_apart():
    chain = Linearize()(join_pair(read_formula("( a b )"), read_formula("c")))
    assert (chain.words, chain.side.tolist()) == (list("(ab)c"), [0, 0, 0, 0, 1])
    assert chain.edge_index.tolist() == [[0, 1, 2], [1, 2, 3]]


def test_depth_needs_no_recursion():
    assert read_formula("( a " * 20_000 + "b" + " )" * 20_000).num_nodes == 40_001


@pytest.mark.parametrize(
    ("texts", "notation"),
    [
        (["( ( not c ) ( and b ) )", "a"], "brackets"),
        (["(+ 1 (* 2 3))", "(- 2 1)"], "s-expression"),
        (["(Sadly) it broke (again)", "It works", "Fine"], None),
        (["good", "bad"], None),
    ],
)
def test_formulas_are_told_from_sentences(texts, notation):
    assert guess_notation(texts) == notation


ROWS = [("<", "( a ( and b ) )", "a"), ("#", "b", "( not ( c ( or d ) ) )")] * 3


@pytest.mark.parametrize(
    ("name", "header", "separator"),
    [
        ("train3", "", "\t"),
        ("pairs.tsv", "", "\t"),
        ("pairs.tsv", "label\ttext_a\ttext_b\r\n", "\t"),
        ("pairs.csv", "\ufeffRelation;Left;Right\n\n", ";"),
    ],
)
def test_a_table_of_formulas_with_or_without_a_header(write, name, header, separator):
    path = write(name, header + "".join(separator.join(row) + "\n" for row in ROWS))
    pairs = list(labelled_pairs(path, DEFAULT_PIPELINE))
    assert [pair.label for pair in pairs] == [row[0] for row in ROWS]
    assert [word for word in pairs[0].words if word] == ["a", "and", "b", "a"]


@pytest.mark.parametrize(
    ("formula", "message"), [("( ( a b )", "stays open"), ("( a b ) )", "closes nothing")]
)
def test_a_faulty_formula_is_refused_by_line(write, formula, message):
    path = write("rows.tsv", "1\t( ( [MAX 1 ) ] )\n" * 3 + f"2\t{formula}\n")
    with pytest.raises(InputError, match=f"rows.tsv:4: .*{message}"):
        list(labelled(path, DEFAULT_PIPELINE))


def test_a_syntax_tree_has_every_node_and_field_names_for_edge_types():
    source = "def f(x):\n    return {None: x - 1, **y}\n"
    tree = gtree.from_ast(source)
    classes = sorted(type(node).__name__ for node in ast.walk(ast.parse(source)))
    assert sorted(w for w, tag in zip(tree.words, tree.tags, strict=True) if w == tag) == classes
    below = ordered_children(tree)[tree.words.index("BinOp")]
    assert [tree.relations[node] for node in below] == ["left", "op", "right"]
    types = Vocabulary.from_graphs([tree])(tree).edge_type
    assert len(types.unique()) == len(set(tree.relations) - {""})
    assert gtree.from_ast(ast.parse(source)).words == tree.words


def test_a_folder_for_each_class(tmp_path, caplog):
    files = {"loops/a.py": b"for a in b: pass", "calls/deep/b.py": b"# coding: cp1252\nf('\xe9')"}
    for name, content in (files | {"calls/notes.txt": b""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    calls, loops = labelled(tmp_path, DEFAULT_PIPELINE)
    assert (calls.label, loops.label, calls.words[-1]) == ("calls", "loops", "'é'")
    assert "notes.txt" in caplog.text
    (tmp_path / "loops" / "bad.py").write_text("a = 1\nprint 'a'\n")
    with pytest.raises(InputError, match=r"bad\.py:2: this is not Python code"):
        list(labelled(tmp_path, DEFAULT_PIPELINE))


SUMS = "1\t(+ 1 2)\n0\t(- 1 (+ 2 2))\n1\t(+ 3 2)\n"


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (SUMS.replace("\n", "\t\n"), ""),
        ("My sums\n" + SUMS, "first row on line 2"),
        ("My sums\t\n\t\n" + SUMS, "first row on line 3"),
        ("id\tformula\n" + SUMS, "'id' as 'label'"),
    ],
)
def test_padding_and_titles_change_nothing_and_guesses_are_noted(write, caplog, content, note):
    trees = list(labelled(write("sums.tsv", content), DEFAULT_PIPELINE))
    assert [(tree.label, tree.words[0]) for tree in trees] == [("1", "+"), ("0", "-"), ("1", "+")]
    assert note in caplog.text


@pytest.mark.parametrize("content", ["=;a;a\n#;d;f\n", 'Logic,,\n"=","a","a",\n"#", d , f ,\n'])
def test_logic_rows_without_brackets_as_a_spreadsheet_saves_them(write, content):
    pairs = labelled_pairs(write("train0.csv", content), DEFAULT_PIPELINE)
    assert [(pair.label, pair.words) for pair in pairs] == [("=", ["a", "a"]), ("#", ["d", "f"])]


@pytest.mark.parametrize(
    ("content", "message"),
    [("(+ 1 1)\n" + SUMS, ":1: .*a cell missing"), ("label\ttext\n0\t(+ 1\n" + SUMS, ":2: .*open")],
)
def test_a_faulty_first_row_is_neither_a_title_nor_a_sentence(write, content, message):
    with pytest.raises(InputError, match=message):
        list(labelled(write("sums.tsv", content), DEFAULT_PIPELINE))


@pytest.fixture
def folder_of(tmp_path):
    def folder_of(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("a = 1")
        return tmp_path

    return folder_of


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["reviews.csv", "scripts/prepare.py"], False),
        (["train/__init__.py", "train/loops/a.py", "test/loops/a.py"], False),
        (["trainers/deep/a.py", "models/a.py", "requirements.txt"], True),
    ],
)
def test_classes_are_told_from_scripts_and_splits(folder_of, names, expected):
    assert holds_classes(folder_of(*names), [".py"]) == expected


def test_a_class_may_be_a_link(folder_of):
    root = folder_of("data/a/one.py", "elsewhere/two.py")
    (root / "data" / "b").symlink_to(root / "elsewhere")
    (root / "elsewhere" / "back").symlink_to(root / "data")
    assert [tree.label for tree in labelled(root / "data", DEFAULT_PIPELINE)] == ["a", "b"]


def test_one_python_file_can_be_checked_but_not_trained_on(write):
    path = write("one.py", "a = 1")
    assert check([path])["trees"] == 1
    with pytest.raises(InputError, match="one subfolder for each class"):
        list(labelled(path, DEFAULT_PIPELINE))


@pytest.mark.parametrize("installed", ["venv/a.py", "mine/pyvenv.cfg", "loops/site-packages/a.py"])
def test_installed_packages_are_no_class(folder_of, caplog, installed):
    root = folder_of("loops/a.py", "env/a.py", installed, installed.rpartition("/")[0] + "/b.py")
    assert [tree.label for tree in labelled(root, DEFAULT_PIPELINE)] == ["env", "loops"]
    assert caplog.text.count("installed packages") == 1
