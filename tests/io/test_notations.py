import ast
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gtree
from gtree.graph.convention import ordered_children
from gtree.io.check import check
from gtree.io.code.notations import NOTATIONS, guess_notation


def nested(tree):
    children = ordered_children(tree)

    def below(node):
        inner = " ".join(map(below, children[node]))
        return f"({tree.words[node]} {inner})" if inner else tree.words[node]

    return below(int(tree.root_mask.nonzero()))


@pytest.mark.parametrize(
    ("text", "notation", "tree"),
    [
        ("and(x, or(y, z))", "calls", "(and x (or y z))"),
        ('f(-1, g(), "a, (b")', "calls", '(f -1 g "a, (b")'),
        ("1+2*(3-4)", "infix", "(+ 1 (* 2 (- 3 4)))"),
        ("(1 + 2)", "infix", "(+ 1 2)"),
        ("( ( 1 - 2 ) - 3 )", "infix", "(- (- 1 2) 3)"),
        ("19-1", "infix", "(- 19 1)"),
        ("-x^2^n / max(1e-3, y)", "infix", "(/ (- (^ x (^ 2 n))) (max 1e-3 y))"),
        ("print(14 - 1)", "infix", "(print (- 14 1))"),
        ("not p and (q or r)", "infix", "(and (not p) (or q r))"),
        ("[MAX 2 9 ]", "listops", "(MAX 2 9)"),
        ("[SM 2 [MIN 4 7]]", "listops", "(SM 2 (MIN 4 7))"),
        ("((A:0.1,B:0.2):0.3,C:0.4);", "newick", "( ( A B) C)"),
        ("('Homo, h':1[&&NHX:a=b], Pan_t)Apes;", "newick", "(Apes Homo, h Pan_t)"),
        ("(- 1 -2)", "s-expression", "(- 1 -2)"),
        ("(max -1 (abs -3))", "s-expression", "(max -1 (abs -3))"),
        ("(and true false)", "s-expression", "(and true false)"),
        ("(S (NP Dogs) (, ,))", "s-expression", "(S (NP Dogs) (, ,))"),
        ("( ( not c ) ( and b ) )", "brackets", "( ( not c) ( and b))"),
        ("( ( ( [MAX 2 ) 9 ) ] )", "brackets", "( ( ( [MAX 2) 9) ])"),
    ],
)
def test_a_formula_is_recognised_and_read(text, notation, tree):
    assert guess_notation([text, "x"]) == notation
    assert nested(NOTATIONS[notation](text)) == tree


@pytest.mark.parametrize(
    "text",
    [
        "well-known",
        "and/or",
        "cats and dogs",
        "not good",
        "good - bad",
        "friend(s)",
        "Titanic(1997)",
        "2020-01-05",
        "(Laughter and applause)",
        "(yes, no)",
        "[Music playing]",
        "What is 1 + 2?",
        "It costs 3*4 dollars (really)",
        "Great!",
        "A+",
    ],
)
def test_english_is_no_formula(text):
    assert guess_notation([text] * 5) is None


def test_a_column_decides_as_a_whole():
    assert guess_notation(["10/10", "Fine soup", "A dull film", "good"]) is None
    assert guess_notation(["1 + 2", "3 *", "4 - 1"]) == "infix"
    assert guess_notation(["f(x, y)", "g(x)", "f(1 + 2)"]) == "infix"
    assert guess_notation([f"(likes ann {name})" for name in ("bo", "cy", "di")]) == "s-expression"


@pytest.mark.parametrize(
    ("texts", "choices"),
    [(["(+ 1 2)", "(1 + 2)"], "infix.*s-expression"), (["(1 2 +)"], "brackets.*s-expression")],
)
def test_an_ambiguous_column_names_the_choices(write, texts, choices):
    path = write("a.tsv", "text\tlabel\n" + "".join(f"{text}\ta\n" for text in texts))
    with pytest.raises(ValueError, match=f"a.tsv: .*--pipeline: {choices}"):
        gtree.train("classify", path)
    assert check([path], "s-expression")["trees"] == len(texts)


ARITHMETIC = st.recursive(
    st.sampled_from(["1", "x", "2.5"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner),
        st.builds("({})".format, inner),
        st.builds("-{}".format, inner),
    ),
)


@given(ARITHMETIC)
def test_infix_groups_as_python_does(text):
    signs = {ast.Add: "+", ast.Sub: "-", ast.USub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}

    def written(node):
        if isinstance(node, ast.BinOp):
            return f"({signs[type(node.op)]} {written(node.left)} {written(node.right)})"
        return f"(- {written(node.operand)})" if hasattr(node, "operand") else ast.unparse(node)

    assert nested(NOTATIONS["infix"](text)) == written(ast.parse(text, mode="eval").body)


@pytest.mark.parametrize("name", ["calls", "infix", "listops", "newick", "s-expression"])
@given(text=st.text("()[],:;a1+- ", max_size=8))
def test_any_text_gives_one_tree_or_an_error(name, text):
    try:
        tree = NOTATIONS[name](text)
    except ValueError:
        return
    assert tree.num_edges == max(tree.num_nodes - 1, 0)


@pytest.mark.parametrize(
    ("name", "opening", "closing"),
    [("calls", "f(", ")"), ("infix", "1+(", ")"), ("listops", "[M ", "]"), ("newick", "(a,", ")")],
)
def test_depth_needs_no_recursion(name, opening, closing):
    text = opening * 5000 + "b" + closing * 5000
    assert guess_notation([text]) == name
    assert NOTATIONS[name](text).num_nodes > 5000


def test_branch_lengths_are_features():
    tree = NOTATIONS["newick"]("(A:0.5,B:0,C);")
    assert tree.x.tolist() == [[0.5, 1], [0, 1], [0, 0], [0, 0]]


@pytest.mark.parametrize("form", ["sub({}, 1)", "{} - 1", "[MAX {} 1 ]", "(A:{},B:1);"])
def test_a_model_remembers_its_notation(write, tmp_path, form):
    rows = [json.dumps({"text": form.format(n), "label": str(n < 4)}) for n in range(8)]
    path = write("a.jsonl", "\n".join(rows))
    gtree.train("classify", path, out=tmp_path / "model", epochs=1, hidden=4)
    model = gtree.load(tmp_path / "model")
    (tree,) = gtree.from_text(form.format(2), guess_notation([form.format(2)]))
    as_text, as_tree = model.predict([form.format(2), tree])
    assert as_text["probabilities"] == pytest.approx(as_tree["probabilities"])


def test_the_manual_has_the_table_of_notations():
    page = (Path(__file__).parents[2] / "docs" / "notations.md").read_text()
    listed = dict(re.findall(r"^\| `([a-z][a-z-]*)` \| `(.*?)` \|", page, re.MULTILINE))
    assert listed == {name: entry.example for name, entry in NOTATIONS.items() if entry.example}
