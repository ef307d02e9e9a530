import pytest

import gtree
from gtree.graph import from_heads
from gtree.tasks.parse import bracket_scores
from gtree.tasks.parse.evalb import Gold, normal_form, phrase_spans
from gtree.tasks.parse.forest import unpack
from gtree.tasks.parse.grammar import Grammar
from gtree.tasks.parse.rules import Counts


@pytest.fixture
def score(write):
    def score(gold, parse, **options):
        trees = (gtree.read_brackets(write(n, t)) for n, t in (("a.ptb", gold), ("b.ptb", parse)))
        return bracket_scores(*trees, **options)

    return score


@pytest.mark.parametrize(
    ("gold", "parse", "precision", "recall"),
    [
        ("(S (NP (N a)) (VP (V b)))", "(S (NP (N a)) (V b))", 1, 2 / 3),
        (
            "(TOP (S (NP-SBJ=2 (N a)) (VP (V b) (NP (-NONE- *)))))",
            "(S (NP (N a)) (VP (V b)))",
            1,
            1,
        ),
        ("(S (NP (N a) (, ,)) (V b) (. .))", "(S (NP (N a)) (N ,) (V b) (X (N .)))", 1, 1),
        ("(VP (V a) (PRT (RP b)))", "(VP (V a) (ADVP (RB b)))", 1, 1),
        ("(NP (N a) (N b))", "(NP (NP (N a) (N b)))", 1 / 2, 1),
        ("(S (NP (N a) (N b)) (V c))", "(S (VP (N a) (N b)) (V c))", 1 / 2, 1 / 2),
        (
            "(S (N a) (V b))\n(S (A (N a)) (B (V b)))",
            "(S (N a) (V b))\n(X (N a) (V b))",
            1 / 2,
            1 / 4,
        ),
    ],
)
def test_the_rules(score, gold, parse, precision, recall):
    found = score(gold, parse)
    assert (found["precision"], found["recall"]) == pytest.approx((precision, recall))
    assert found["f1"] == pytest.approx(2 * precision * recall / (precision + recall))


def test_tags_exact_match_and_unlabelled_scores(score):
    pair = "(S (NP (N a) (N b)) (. .))", "(S (VP (N a) (V b)) (N .))"
    assert (score(*pair)["tag_accuracy"], score(*pair)["exact"]) == (0.5, 0)
    assert score(*pair, labelled=False)["exact"] == 1


def test_trees_that_do_not_belong_together_are_refused(score):
    with pytest.raises(ValueError, match="Tree 1: the parse has other words"):
        score("(S (N a) (V b))", "(S (N a) (V c))")
    with pytest.raises(ValueError, match="got 1 for 2"):
        score("(N a) (N b)", "(N a)")
    with pytest.raises(ValueError, match="needs a phrase tree"):
        bracket_scores(*[[from_heads([1, -1], ["a", "b"])]] * 2)


def test_a_whole_list_is_counted_as_its_trees_are(samples):
    trees = [normal_form(tree) for tree in gtree.read_brackets(samples / "treebank.ptb")]
    grammar = Grammar(Counts.of(trees))
    for tree in trees[3:6]:
        words, gold = list(filter(None, tree.words)), Gold.of(tree)
        forest = grammar.k_best(words, 30)
        parses = [unpack(forest, i, words, grammar.categories)[0] for i in range(30)]
        expected = [gold.count(phrase_spans(parse), parse.tags) for parse in parses]
        assert gold.count_all(forest, grammar.categories).tolist() == expected
