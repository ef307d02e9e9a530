import pytest

import gtree
from gtree.io.check import check
from gtree.io.treebanks.conllu import column
from gtree.transforms import SimplifyTreebank
from tests.reading import labelled, phrase_treebank, scored

PENN = "( (S-TPC-1 (NP-SBJ=2 (-NONE- *)) (VP (VB Go) (-LRB- -LRB-) (SBAR (S (-NONE- *T*-1))))))\n"


def written(trees, path):
    gtree.write_brackets(trees, path)
    return path.read_text()


def test_brackets_are_written_back_with_wrapper_traces_and_function_tags(write):
    path = write("a.mrg", PENN)
    assert written(list(gtree.read_brackets(path)), path) == PENN


@pytest.mark.parametrize("wrapper", ["", "ROOT", "TOP"])
def test_simplifying(write, wrapper):
    path = write("a.mrg", PENN.replace("( ", f"({wrapper} ", 1))
    (tree,) = gtree.read_brackets(path)
    simple = SimplifyTreebank()(tree)
    gtree.graph.validate(simple)
    assert written([simple], path) == "(S (VP (VB Go) (-LRB- -LRB-)))\n"
    assert "S-TPC-1" in SimplifyTreebank(function_tags=True)(tree).tags


def test_conll_x_and_its_columns(write):
    text = "1\tDogs\tdog\tN\tNNS\tnum=pl|Case=Nom\t2\tSBJ\t2\tSBJ\n"
    text += "2\tbark\t_\tV\tVBP\t_\t0\tROOT\t0\tROOT\n"
    (tree,) = gtree.read_conllu(write("a.conllx", text))
    assert column(tree, "xpos") == ["NNS", "VBP"]
    assert column(tree, "FEATS:case") == ["Nom", "_"]
    with pytest.raises(ValueError, match="FEATS:Number"):
        column(tree, "HEAD")


def test_a_trees_labels_may_be_words(write):
    path = write(
        "a.txt", "(ROOT (Good (plain soup) (good fine)))\n(bad (plain soup) (bad cold))\n" * 2
    )
    assert next(labelled(path, "")).node_labels == ["plain", "good", "Good"]
    model = gtree.train("classify", path, dev=path, epochs=20, progress=False)
    assert model.labels == ["Good", "bad", "plain"]
    assert model.record["metrics"]["dev.root_accuracy"] == 1
    assert "dev.node_accuracy" in model.record["metrics"]


def test_a_comma_before_three_digits_needs_a_witness(write, nlp):
    def scores(*cells):
        path = write("a.csv", "text;score\n" + "".join(f"Fine;{cell}\n" for cell in cells))
        return [float(data.y) for data in scored(path, "en_core_web_sm")]

    assert scores("1,250", "-0,5") == [1.25, -0.5]
    with pytest.raises(ValueError, match=r"a\.csv:3: the comma in '1,250'"):
        scores("999", "1,250")
    with pytest.raises(ValueError, match=r"a\.csv:2: the point in '1\.250'"):
        scores("1.250", "980,5")


@pytest.mark.parametrize(
    ("pattern", "counts", "most"),
    [
        ("ud/UD_English-EWT/*-dev.conllu", (2001, 25147, 0, 31), (75, 11, 11)),
        ("ud/UD_Chinese-GSDSimp/*-test.conllu", (500, 12012, 0, 3), (97, 10, 20)),
        ("ud/UD_English-PUD/*.conllu", (1000, 21180, 0, 47), (59, 10, 12)),
        ("sst/dev.txt", (1101, 21274, 0, 0), (49, 28, 2)),
        ("gum/const/*.ptb", (13263, 233926, 0, 0), None),
        ("craft/penn/*.tree", (30830, 793651, 37181, 0), None),
    ],
)
def test_real_treebanks_have_their_published_counts(real_data, pattern, counts, most):
    found = check(sorted(real_data.glob(pattern)))
    assert found["faults"] == []
    assert tuple(found[key] for key in ("trees", "words", "traces", "non_projective")) == counts
    assert most in (None, tuple(own["most"] for own in found["sizes"].values()))


@pytest.mark.parametrize("pattern", ["gum/const/*.ptb", "craft/penn/*.tree"])
def test_real_phrase_trees_lose_only_white_space(real_data, pattern, tmp_path):
    for path in sorted(real_data.glob(pattern))[::20]:
        copy = written(gtree.read_brackets(path), tmp_path / "copy")
        assert "".join(copy.split()) == "".join(path.read_text().split())


def test_accents_are_composed_and_a_row_of_totals_is_noted(write, nlp, capsys):
    path = write("a.csv", "text,score\ncafe\u0301,1\nTotal,1\n")
    assert [data.words for data in scored(path, "en_core_web_sm")] == [["caf\u00e9"], ["Total"]]
    assert "a.csv:3 looks like a summary row" in capsys.readouterr().err


def test_trees_of_only_traces_or_markup_are_noted(write, capsys):
    trees = ["(good (NN *) (NN soup))", "( (S (-NONE- *)))", "( (CODE (SYM A1) (. .)))"]
    trees += ["(S (NP *T*-1) (X </p>))", "(bad (-NONE- *) (NN soup))"]
    path = write("a.mrg", "\n".join(trees))
    assert check([path])["faults"] == []
    assert f"only traces or markup: 3, from {path}:2 on" in capsys.readouterr().err
    assert [data.label for data in labelled(path, "")] == ["good", "CODE", "S", "bad"]
    assert "only traces are left out: 1" in capsys.readouterr().err
    assert len(list(phrase_treebank(path))) == 4
