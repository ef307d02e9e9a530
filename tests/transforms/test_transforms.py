import pytest
import torch
from hypothesis import given
from torch_geometric.data import Batch, Data

import gtree
from gtree.graph import NO_LABEL, from_heads, join_pair, ordered_children, to_arcs, validate
from gtree.transforms import AddGNNEdges, AddSharedArguments, Binarize, Chain, JoinRoots, Vocabulary
from tests.graphs import assert_same_graph, sentences


@given(sentences())
def test_binarising_makes_the_tokens_the_leaves_and_can_be_undone(data):
    data.x = torch.randn(data.num_nodes, 2)
    binary = Binarize()(data)
    validate(binary)
    assert [len(below) for below in ordered_children(binary)] == [
        0 if word else 2 for word in binary.words
    ]
    assert binary.root_mask.sum() == data.root_mask.sum()
    old = [arc.relation for arc in to_arcs(data)]
    assert [arc.relation for arc in to_arcs(binary)] == old + [""] * len(old)
    restored = Binarize.inverse(binary)
    assert_same_graph(restored, data)
    assert torch.equal(restored.x, data.x)


def test_a_head_takes_its_right_dependents_first(tmp_path):
    data = from_heads([1, -1, 3, 1], ["She", "fed", "the", "cat"], ["P", "V", "D", "N"])
    gtree.write_brackets(Binarize()(data), tmp_path / "tree")
    assert (tmp_path / "tree").read_text() == "(@V (P She) (@V (V fed) (@N (D the) (N cat))))\n"


def test_a_wide_phrase_branches_right_and_new_nodes_have_no_label(write):
    (data,) = gtree.read_brackets(write("tree", "(4 (0 a) (1 b) (2 c) (3 d))"))
    binary = Binarize()(data)
    assert binary.node_y.tolist() == [0, 1, 2, 3, 4, NO_LABEL, NO_LABEL]
    assert ordered_children(binary)[4:] == [[0, 6], [2, 3], [1, 5]]
    assert_same_graph(Binarize.inverse(binary), data)


def test_a_chain_keeps_word_order_and_the_sides_of_a_pair(write):
    (tree,) = gtree.read_brackets(write("tree", "(S (A a) (P (B b) (C c)))"))
    result = Chain()(join_pair(tree, from_heads([-1, 0], ["d", "e"])))
    validate(result)
    assert result.words == list("abcde")
    assert result.edge_index.tolist() == [[0, 1, 3], [1, 2, 4]]


def test_the_vocabulary_numbers_words_tags_and_relations():
    known = from_heads([1, -1], ["Dogs", "bark"], ["N", "V"], ["nsubj", "root"])
    vocabulary = Vocabulary(**Vocabulary.from_graphs([known], lowercase=True).to_dict())
    data = vocabulary(from_heads([1, -1, 1], ["DOGS", "run", ""], list("NVX"), ["nsubj", "", "x"]))
    assert data.word_id.tolist() == [3, 1, 0]
    assert data.tag_id.tolist() == [1, 2, 0]
    assert data.edge_type.tolist() == [1, 0]


@given(sentences())
def test_joining_leaves_one_root_above_the_old_ones(data):
    data.x, data.edge_weight = torch.ones(data.num_nodes, 2), torch.ones(data.num_edges)
    roots, joined = data.root_mask.nonzero().flatten().tolist(), JoinRoots()(data)
    validate(joined)
    assert joined.root_mask.sum() == 1
    assert (len(joined.x), len(joined.edge_weight)) == (joined.num_nodes, joined.num_edges)
    assert ordered_children(joined)[data.num_nodes :] == ([roots] if len(roots) > 1 else [])
    validate(data)


def test_joining_keeps_the_sides_of_a_pair_apart():
    forest = from_heads([-1, -1], ["a", "b"])
    joined = JoinRoots()(join_pair(forest, forest))
    assert joined.side[joined.root_mask].tolist() == [0, 1]
    assert ordered_children(joined)[4:] == [[0, 1], [2, 3]]


def test_gnn_edges_are_typed_and_leave_the_tree_alone():
    data = from_heads([2, 2, -1], list("abc"), relations=["x", "y", "z"])
    with pytest.raises(ValueError, match="Vocabulary"):
        AddGNNEdges(4)(data)
    transform = AddGNNEdges(4)
    typed = transform(Vocabulary.from_graphs([data])(data))
    validate(typed)
    assert list(zip(*typed.gnn_edge_index.tolist(), typed.gnn_edge_type.tolist(), strict=True)) == [
        *[(0, 2, 1), (1, 2, 2), (2, 0, 5), (2, 1, 6)],
        *[(0, 1, 8), (1, 2, 8), (1, 0, 9), (2, 1, 9)],
    ]
    assert transform.num_types == 10
    assert AddGNNEdges(next_word=False)(data).gnn_edge_type.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("transform", [AddGNNEdges(), Binarize(), Chain(), JoinRoots()], ids=repr)
@pytest.mark.parametrize("size", [0, 1])
def test_the_smallest_graphs(transform, size):
    result = transform(from_heads([-1] * size, ["a"] * size))
    validate(result)
    assert result.num_nodes == size


@pytest.mark.parametrize("kind", [AddGNNEdges, AddSharedArguments, Binarize, Chain, JoinRoots])
def test_a_batch_is_refused(kind):
    with pytest.raises(ValueError, match="before batching"):
        kind()(Batch.from_data_list([from_heads([1, -1], ["a", "b"])] * 2))


def test_a_missing_attribute_is_named():
    with pytest.raises(ValueError, match="Binarize needs the attribute 'edge_rank'"):
        Binarize()(Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2))
