import pytest
import torch
from hypothesis import given
from torch.nn.functional import conv1d, pad
from torch.testing import assert_close
from torch_geometric.data import Batch

from gtree import Schedule
from gtree.graph import from_heads, join_pair, validate
from gtree.graph.spans import is_projective
from gtree.nn.baselines.sequences import CNN
from gtree.nn.bilstm import BiLSTM
from gtree.transforms import Chain, ControlTree
from tests.graphs import edge_set, sentences


def chains(*sizes):
    return Batch.from_data_list([Chain()(from_heads([-1] * n, "w" * n)) for n in sizes])


def test_the_cnn_is_a_convolution_within_each_sentence():
    cnn, x = CNN(3, 2), torch.randn(7, 3)
    expected = []
    for words in x.split([1, 6]):
        parts = []
        for linear, order in zip(
            cnn.filters, ([0, 1, 2], [0, 1, 2, 3], [4, 0, 1, 2, 3]), strict=True
        ):
            kernel = linear.weight.view(2, -1, 3)[:, order].transpose(1, 2)
            padded = pad(words.t(), ((len(order) - 1) // 2, len(order) // 2))
            parts.append(conv1d(padded, kernel, linear.bias).t())
        expected.append(torch.cat(parts, dim=1).relu())
    assert_close(cnn(x, chains(1, 6).edge_index), torch.cat(expected))


def test_each_half_of_the_bilstm_reads_one_way():
    x, batch = torch.randn(5, 3, requires_grad=True), chains(4, 1)
    h = BiLSTM(3, 2)(x, batch.edge_index, batch.edge_rank)
    reach = [
        torch.autograd.grad(half.sum(), x, retain_graph=True)[0].any(1) for half in h[1].split(2)
    ]
    assert torch.stack(reach).int().tolist() == [[1, 1, 0, 0, 0], [0, 1, 1, 1, 0]]


@pytest.mark.parametrize("shape", ["chain", "balanced", "random"])
@given(sentences(), sentences())
def test_a_control_tree_owes_nothing_to_the_real_one(shape, left, right):
    pair = join_pair(left, right)
    control = ControlTree(shape)(pair)
    validate(control)
    assert control.words == pair.words
    assert is_projective(control)
    assert control.side[control.edge_index[0]].equal(control.side[control.edge_index[1]])
    assert edge_set(control) == edge_set(ControlTree(shape)(ControlTree("chain")(pair)))


def test_the_sentences_of_a_text_stay_apart():
    control = ControlTree("chain")(from_heads([-1, 0, 3, -1, 3], "abcde"))
    assert control.edge_index.t().tolist() == [[0, 1], [2, 3], [3, 4]]


def test_the_shapes_of_control_trees():
    flat = from_heads([-1] + [0] * 62, "w" * 63)
    trees = [ControlTree(shape)(flat) for shape in ("chain", "balanced", "random")]
    chain, balanced, random = (int(Schedule(t.edge_index, 63).level.max()) for t in trees)
    assert 5 == balanced < random < chain == 62
    assert edge_set(trees[2]) != edge_set(ControlTree("random", seed=1)(flat))
