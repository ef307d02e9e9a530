import math
import random
from collections import Counter
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gtree
from gtree.datasets import CRAFT, GUM
from gtree.io.treebanks.brackets import to_brackets
from gtree.tasks.base import tokens
from gtree.tasks.parse.chart import END
from gtree.tasks.parse.evalb import normal_form
from gtree.tasks.parse.forest import members, unpack
from gtree.tasks.parse.grammar import Grammar
from gtree.tasks.parse.lexicon import word_classes
from gtree.tasks.parse.rules import START, Counts, derivation


def random_tree(draw, size, unary=0):
    if unary < 2 and draw.random() < 0.2:
        return f"({draw.choice('AB')} {random_tree(draw, size, unary + 1)})"
    if size == 1:
        return f"({draw.choice('st')} {draw.choice('xyz')})"
    cuts = [0, *sorted(draw.sample(range(1, size), min(size - 1, draw.choice([1, 1, 2, 4])))), size]
    parts = (random_tree(draw, b - a) for a, b in pairwise(cuts))
    return f"({draw.choice('AB')} {' '.join(parts)})"


def random_treebank(write, seed, count):
    draw = random.Random(seed)
    text = "\n".join(random_tree(draw, draw.randint(1, 6)) for _ in range(count))
    return [normal_form(tree) for tree in gtree.read_brackets(write("bank.ptb", text))]


def every_tree(grammar, words):
    """Brackets with their scores, by plain recursion over the rules."""
    scores = grammar.word_scores(words)

    @cache
    def trees(symbol, start, end):
        if symbol[0] == "tag":
            score = scores[grammar.symbols.index(symbol), start]
            fits = end == start + 1 and score > -math.inf
            return [(f"({symbol[1]} {words[start]})", score)] * int(fits)
        found = []
        for rule, own in zip(grammar.rules, grammar.log_probs, strict=True):
            if rule.parent == symbol and len(rule.children) == 1:
                opened = "".join(f"({label} " for label in rule.chain)
                for text, score in trees(rule.children[0], start, end):
                    found.append((opened + text + ")" * len(rule.chain), score + own))
            elif rule.parent == symbol:
                form = "{} {}" if symbol[0] == "rest" else f"({symbol[1]} {{}} {{}})"
                for split in range(start + 1, end):
                    for left, a in trees(rule.children[0], start, split):
                        for right, b in trees(rule.children[1], split, end):
                            found.append((form.format(left, right), a + b + own))
        return found

    return dict(trees(START, 0, len(words)))


def brackets_of(forest, words, grammar):
    trees = (unpack(forest, i, words, grammar.categories)[0] for i in range(len(forest.roots)))
    return list(map(to_brackets, trees))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sentence", ["x", "z y", "x y z", "y y x new", "x z z y x"])
def test_cky_and_k_best_equal_enumeration(write, seed, sentence):
    grammar, words = Grammar(Counts.of(random_treebank(write, seed, 10))), sentence.split()
    expected = every_tree(grammar, words)
    ranked = sorted(expected.values(), reverse=True)
    for k in (1, 7, 400):
        forest = grammar.k_best(words, k)
        assert forest.log_prob.tolist() == ranked[:k]
        found = brackets_of(forest, words, grammar)
        assert len(set(found)) == len(found)
        assert [expected[tree] for tree in found] == ranked[:k]
    assert len(words) < 5 or len(ranked) > 7


def test_spans_past_one_vector_are_exact_too(write):
    text = "(A (A (s x) (s x)) (s x))\n(A (s x) (A (s x) (A (s x) (s x))))\n"
    text += "(A (A (A (s x) (s x)) (s x)) (t y))"
    grammar = Grammar(Counts.of(map(normal_form, gtree.read_brackets(write("a.ptb", text)))))
    words = ["x"] * 70
    forest, scores = grammar.k_best(words, 20), grammar.word_scores(words)
    weights = dict(zip(grammar.rules, grammar.log_probs, strict=True))
    assert len(forest.roots) == 20
    for i, expected in enumerate(forest.log_prob):
        steps = list(derivation(unpack(forest, i, words, grammar.categories)[0]))
        tags = [grammar.symbols.index(rule.parent) for rule in steps if not rule.children]
        assert sum(weights.get(r, 0) for r in steps) + scores[tags, range(70)].sum() == expected


def assert_round_trip(trees):
    grammar = Grammar(Counts.of(trees))
    ids = {rule: i for i, rule in enumerate(grammar.rules)}
    tags = {symbol: ~i for i, symbol in enumerate(grammar.symbols)}
    for tree in trees:
        steps = [ids[rule] if rule.children else tags[rule.parent] for rule in derivation(tree)]
        forest = grammar.forest(np.array([[*steps, END]], np.int32), len(tokens(tree)), None)
        assert brackets_of(forest, tokens(tree), grammar) == [to_brackets(tree)]


@given(st.integers(0, 10**6))
def test_binarising_round_trips(write, seed):
    assert_round_trip(random_treebank(write, seed, 5))


@pytest.mark.parametrize(
    ("dataset", "sizes"),
    [
        (CRAFT, [(18951, 493380), (2780, 67652), (9099, 232619)]),
        (GUM, [(10224, 177410), (1575, 28119), (1464, 28397)]),
    ],
)
def test_binarising_round_trips_on_every_real_tree(real_data, dataset, sizes):
    splits = [list(dataset(split, simplify=True)) for split in ("train", "dev", "test")]
    assert [(len(trees), sum(len(tokens(t)) for t in trees)) for trees in splits] == sizes
    assert_round_trip([normal_form(tree) for trees in splits for tree in trees])


def test_rules_are_annotated_markovised_and_normalised(write):
    text = "( (S-1 (NP-SBJ (-NONE- *)) (VP (V a) (W b) (X c) (Y d) (Z e))))\n(S (VP (V a) (W b)))"
    counts = Counts.of(map(normal_form, gtree.read_brackets(write("a.ptb", text))))
    assert Counts.from_json(counts.to_json()) == counts
    assert counts.rules[START, (("phrase", "VP", "S"),), ("ROOT", "S")] == 2
    rests = {symbol[3:] for symbol in counts.symbols() if symbol[:3] == ("rest", "VP", "S")}
    assert rests == {("V",), ("V", "W"), ("W", "X")}
    grammar, totals = Grammar(counts), Counter()
    for rule, log_prob in zip(grammar.rules, grammar.log_probs, strict=True):
        totals[rule.parent] += math.exp(log_prob)
    assert list(totals.values()) == pytest.approx([1] * 5, abs=1e-3)


def test_an_unknown_word_is_tagged_by_its_shape_and_ending(samples):
    trees = map(normal_form, gtree.read_brackets(samples / "treebank.ptb"))
    lexicon = Grammar(Counts.of(trees)).lexicon
    assert [lexicon.best_tag(word) for word in ("jumped", "pencils", "Chased")] == [
        "VBD",
        "NNS",
        "VBD",
    ]
    assert word_classes("IL-2b")[:3] == ["", "A-9a", "A-9a b"]


def test_candidates_share_their_subtrees_and_come_back_from_the_cache(write, monkeypatch):
    grammar, words = Grammar(Counts.of(random_treebank(write, 0, 40))), list("xyzzyx")
    (forest,) = grammar.lists([words], 200, cache=True)
    assert len(np.unique(forest.nodes, axis=0)) == len(forest.nodes)
    assert len(members(forest.children, forest.roots)[1]) > 2 * len(forest.nodes)
    monkeypatch.setattr(Grammar, "k_best", None)
    (again,) = grammar.lists([words], 200, cache=True)
    assert all(map(np.array_equal, forest, again))
