import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.data import Batch

import gtree
from gtree.transforms import ShareSubtrees
from tests.graphs import bare, forests_and_dags
from tests.nn.cases import every_cell, gradients, labelled


@every_cell
@settings(max_examples=10)
@given(choice=st.data())
def test_outputs_and_gradients_are_unchanged(case, choice):
    graphs = [labelled(choice.draw(forests_and_dags(case.arity)), seed) for seed in range(2)]
    batch = Batch.from_data_list([*graphs, graphs[0]])
    shared = ShareSubtrees()(batch)
    assert shared.num_nodes <= batch.num_nodes - graphs[0].num_nodes

    layer, words = case.build(), torch.randn(3, 3).double().requires_grad_()
    plain = case.call(layer, words[batch.word_id], batch)
    merged = case.call(layer, words[shared.word_id], shared)[shared.shared_index]
    assert_close(*((h, gradients([h], [words, *layer.parameters()])) for h in (merged, plain)))


def test_only_identical_phrases_merge(write):
    text = "(S (P (A a) (B b)) (P (A a) (B b))) (S (P (B b) (A a)) (Q (A a) (B b)))"
    batch = Batch.from_data_list(list(gtree.read_brackets(write("trees", text))))
    shared = ShareSubtrees()(batch)
    assert shared.tags == ["A", "B", "P", "P", "Q", "S", "S"]
    assert shared.shared_index[4] == shared.shared_index[5]
    assert ShareSubtrees(["words"])(batch).num_nodes == 6
    assert batch.num_nodes == 14


def test_edge_attributes_and_features_tell_subtrees_apart():
    data = bare([(0, 1, 0), (2, 3, 0)], 4).update({"x": torch.ones(4, 2).bfloat16()})
    assert ShareSubtrees()(data).num_nodes == 2
    data.edge_weight = torch.tensor([0.5, 1.0])
    assert ShareSubtrees()(data).num_nodes == 3
    data.x[0, 1] = 2
    assert ShareSubtrees()(data).num_nodes == 4


def test_graphs_that_were_shared_one_by_one_can_be_batched():
    data = bare([(0, 2, 0), (1, 2, 1)], 3).update({"word_id": torch.tensor([5, 5, 0])})
    batch = Batch.from_data_list([ShareSubtrees()(data)] * 2)
    assert batch.shared_index.tolist() == [0, 0, 1, 2, 2, 3]


def test_features_that_need_a_gradient_are_refused():
    with pytest.raises(ValueError, match="before the embedding"):
        ShareSubtrees()(bare([], 2).update({"x": torch.ones(2, 1, requires_grad=True)}))
