import numpy as np

from gtree.graph import make_graph
from gtree.tasks.parse.span_odds import SpanOdds

CATEGORIES = [("tag", "NN"), ("tag", "VB"), ("phrase", "NP"), ("phrase", "NP"), ("phrase", "VP")]
CATEGORIES += [("rest", "NP"), ("phrase", "ROOT")]
NODES = [
    ([0, -1, -1, 0, 1], ("tag", "NN"), True),
    ([0, -1, -1, 1, 2], ("tag", "NN"), True),
    ([1, -1, -1, 1, 2], ("tag", "VB"), False),
    ([2, 0, 1, 0, 2], ("phrase", "NP"), True),
    ([3, 0, 2, 0, 2], ("phrase", "NP"), True),
    ([2, 0, -1, 0, 1], ("phrase", "NP"), False),
    ([4, 3, -1, 0, 2], ("phrase", "VP"), False),
    ([3, 3, -1, 0, 2], None, False),  # An NP over the same NP.
    ([5, 0, 1, 0, 2], None, False),
    ([6, 3, -1, 0, 2], None, False),
]


def test_each_bracket_is_judged_once_and_against_the_gold_tree():
    edges = [(0, 2, 0), (1, 2, 1), (2, 3, 0)]
    gold = make_graph(edges, ["cat", "food", "", ""], ["NN", "NN", "NP", "ROOT"])
    classifier, (nodes, labels, right) = SpanOdds(4, CATEGORIES), zip(*NODES, strict=True)
    encoded = classifier.encode(np.array(nodes))
    spans, rows = encoded["span"], encoded["span_of"]
    assert [classifier.labels[i] if i else None for i in spans[rows, 0]] == list(labels)
    assert classifier.targets(spans, gold)[rows].tolist() == list(right)
    assert rows[3] == rows[4]
