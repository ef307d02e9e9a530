import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from gtree.graph import Arc, from_arcs, from_heads, ordered_children
from gtree.graph.plain import completed
from gtree.transforms import Binarize, JoinRoots

WORDS = ["Old", "birds", "sing", "", ""]


@pytest.mark.parametrize(
    ("heads", "more", "message"),
    [
        ([1, -1], {"tags": ["N"]}, "tags, got 1 for 2"),
        ([1, -1], {"relations": list("abc")}, "relations, got 3 for 2"),
        (["1", "-1"], {}, "integers.* a string"),
        ([1.0, -1.0], {}, "integers.* float"),
        ([2, 0], {}, "counted from 1"),
        ([0, 1], {}, "counted from 1"),
    ],
)
def test_the_cause_is_named(heads, more, message):
    with pytest.raises(ValueError, match=message):
        from_heads(heads, ["a", "b"], **more)


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor])
def test_a_phrase_stands_at_its_first_word(kind):
    assert ordered_children(from_heads(kind([3, 3, 4, 4, -1]), WORDS))[3:] == [[0, 1], [3, 2]]


def test_so_it_does_wherever_gtree_ranks_siblings():
    pairs = [(0, 3), (1, 3), (2, 4), (3, 4)]
    for data in (
        from_arcs([Arc(*pair, "r") for pair in pairs], WORDS),
        completed(Data(edge_index=torch.tensor(pairs).t(), words=WORDS)),
        JoinRoots()(from_heads([3, 3, -1, -1], WORDS[:4])),
        Binarize()(from_heads([3, 3, -1, 2], WORDS[:4])),
    ):
        assert ordered_children(data)[4] == [3, 2]


def test_a_word_stands_at_its_own_place_though_arcs_cross():
    assert ordered_children(from_heads([3, 2, -1, 2], list("abcd")))[2] == [1, 3]
