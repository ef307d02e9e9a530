import pytest
import torch
from torch_geometric.data import Batch, Data

from gtree.graph import from_heads, join_pair, ordered_children, validate
from gtree.graph.spans import token_spans


@pytest.fixture
def data():
    return from_heads([1, 2, -1, 2], ["The", "dog", "barked", "."])


def test_a_sentence_is_a_plain_data_with_edges_from_child_to_parent(data):
    validate(data)
    assert type(data) is Data
    assert data.edge_index.tolist() == [[0, 1, 3], [1, 2, 2]]
    assert data.root_mask.tolist() == [False, False, True, False]
    assert ordered_children(data) == [[], [0], [1, 3], []]
    assert token_spans(data) == [(0, 1), (0, 2), (0, 4), (3, 4)]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("words", ["one"]),
        ("edge_rank", torch.tensor([0, 0, 0])),
        ("root_mask", torch.ones(4, dtype=torch.bool)),
        ("tags", None),
    ],
)
def test_validate_names_the_faulty_attribute(data, key, value):
    setattr(data, key, value)
    with pytest.raises(ValueError, match=key):
        validate(data)


def test_heads_must_lie_in_the_sentence():
    with pytest.raises(ValueError, match="word 0 has 2"):
        from_heads([2, -1], ["a", "b"])


def test_pairs_survive_batching(data):
    pair = join_pair(data, from_heads([-1, 0], ["Dogs", "bark"]))
    validate(pair)
    assert Batch.from_data_list([pair, pair]).side.tolist() == [0, 0, 0, 0, 1, 1] * 2
