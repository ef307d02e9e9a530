import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gtree.graph import from_heads
from gtree.tasks.depend import best_tree


def total(scores, heads):
    return sum(scores[word, word if head < 0 else head] for word, head in enumerate(heads))


def by_networkx(scores):
    """The best over all choices of the one root."""
    size, totals = len(scores), []
    for root in range(size):
        graph = nx.DiGraph()
        graph.add_nodes_from(range(size))
        arcs = ((h, d, scores[d, h]) for d in range(size) for h in range(size) if root != d != h)
        graph.add_weighted_edges_from(arcs)
        totals.append(scores[root, root] + nx.maximum_spanning_arborescence(graph).size("weight"))
    return max(totals)


@settings(max_examples=150)
@given(st.integers(1, 8), st.integers(0, 10**6), st.sampled_from([3, 1000]), st.booleans())
def test_it_finds_the_best_tree_with_one_root(size, seed, values, roots_are_cheap):
    scores = np.random.default_rng(seed).integers(1, values, (size, size)).astype(float)
    scores += np.eye(size) * values * roots_are_cheap
    heads = best_tree(scores)
    assert from_heads(heads, ["w"] * size).root_mask.sum() == 1  # It refuses a cycle.
    assert total(scores, heads) == by_networkx(scores)


def test_arcs_may_cross():
    scores = np.zeros((4, 4))
    scores[[0, 1, 2, 3], [2, 3, 2, 2]] = 1
    assert best_tree(scores) == [2, 3, -1, 2]


def test_the_longest_sentence_with_nested_cycles():
    scores = np.random.default_rng(0).normal(size=(1000, 1000)) + 9 * np.eye(1000)
    assert from_heads(best_tree(scores), ["w"] * 1000).root_mask.sum() == 1


def test_scores_must_be_finite():
    with pytest.raises(ValueError, match="finite"):
        best_tree([[np.nan]])
