from itertools import islice
from statistics import median

import pytest

from gtree.datasets import ListOps, Logic, NeuralArchitectures, recursion
from gtree.datasets.recursion import generate_listops
from gtree.graph.convention import ordered_children
from gtree.graph.notation import as_written
from gtree.graph.pairs import split_pair
from gtree.io.code.formulas import read_formula

OPERATIONS = {"MIN": min, "MAX": max, "MED": median, "SM": lambda values: sum(values) % 10}


def value(tree):
    children = ordered_children(tree)

    def of(node):
        word = tree.words[node]
        return int(word if word.isdigit() else OPERATIONS[word](list(map(of, children[node]))))

    return str(of(0))


def test_generated_listops_are_new_and_have_the_right_result():
    rows = list(islice(generate_listops({"3"}), 200))
    assert len({text for _, text in rows} - {"3"}) == 200
    for label, text in rows:
        assert value(read_formula(ListOps._with_operators_first(text), "s-expression")) == label


def test_operators_as_parents_keep_the_meaning_of_a_logical_formula():
    text = "( ( not c ) ( and ( a ( or ( not b ) ) ) ) )"
    assert Logic._with_operators_first(text) == "(and (not c) (or a (not b)))"


@pytest.fixture
def have(real_data):
    return lambda name: (real_data / name).is_dir() or pytest.skip(f"GTREE_DATA has no {name}")


def test_the_official_listops_follow_the_same_rules(have):
    have("listops")
    trees = ListOps("test", operators=True)
    assert len(trees) == 10_000
    assert all(value(tree) == tree.label for tree in trees[:500])


def test_listops_by_length(tmp_path, monkeypatch):
    def formula(digits):
        return "( " * (digits + 1) + "[MAX" + " 1 )" * digits + " ] )"

    def lengths(split, **options):
        graphs = ListOps(split, root=tmp_path, **options)
        return [sum(map(bool, data.words)) for data in graphs]

    (tmp_path / "listops").mkdir()
    rows = (f"1\t{formula(digits)}\n" for digits in (2, 497, 498))
    (tmp_path / "listops" / "test_d20s.tsv").write_text("".join(rows))
    monkeypatch.setattr(recursion, "_LISTOPS_SIZES", {"dev": 40, "train": 60})
    assert lengths("test", max_tokens=7) == [4, 499, 500]
    assert lengths("test500") == [500]
    for split in ("train", "dev"):
        every = lengths(split)
        assert 7 in every
        assert max(every) > 7
        assert lengths(split, max_tokens=7) == [length for length in every if length <= 7]


def test_logic(have):
    have("proplogic")
    pairs = Logic("test12")
    assert len(pairs) == 853
    assert all(as_written(side).count("(") for side in split_pair(pairs[0]) if side.num_nodes > 1)
    assert len(Logic("dev")) == pytest.approx(13_553, abs=7)


def test_neural_architectures(have):
    have("dvae_na")
    graphs = NeuralArchitectures("test")
    assert (len(graphs), {data.num_nodes for data in graphs}) == (1902, {8})
