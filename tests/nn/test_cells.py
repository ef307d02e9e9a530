"""A case on paper for each cell, and what is particular to it."""

import math
from math import tanh

import pytest
import torch
from torch.testing import assert_close

from gtree import nn
from tests.graphs import bare, full_binary, star
from tests.nn.cases import CELLS
from tests.work import work

LN3 = math.log(3)


def set_weights(layer, **weights):
    """Weights that are not named become zero. ``M__weight`` stands for ``M.weight``."""
    with torch.no_grad():
        for name, parameter in layer.named_parameters():
            parameter.copy_(torch.tensor(weights.pop(name.replace(".", "__"), 0.0)))
    assert not weights
    return layer


def run(layer, x, *arguments, data=None, **options):
    data = data or star(2)
    return layer(torch.tensor(x), data.edge_index, data.edge_rank, *arguments, **options)


def test_trnn_on_paper():
    layer = set_weights(nn.TRNN(1, 1), W=[[1.0, -2.0]], b=[0.1])
    h = run(layer, [[0.5], [0.2], [9.0]])
    assert h.flatten().tolist() == pytest.approx([0.5, 0.2, tanh(0.5 - 0.4 + 0.1)])


def test_rntn_on_paper():
    # z^T V z = 1 a a + 2 a b + 3 b a + 4 b b = 0.25 + 0.2 + 0.3 + 0.16
    layer = set_weights(nn.RNTN(1, 1), V=[[[1.0, 2.0], [3.0, 4.0]]], W=[[-1.0, 0.0]])
    assert run(layer, [[0.5], [0.2], [9.0]])[2].item() == pytest.approx(tanh(0.91 - 0.5))


def test_mvrnn_on_paper():
    # Word 0 has A = [[1, 1], [0, 1]], and word 1 has B = 2 I. So B a = (.2, .4), A b = (.7, .4).
    layer = set_weights(
        nn.MVRNN(2, 2, num_words=2),
        M__weight=[[0.0, 1.0, 0.0, 0.0], [1.0, 0.0, 0.0, 1.0]],
        W=[[1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]],
        W_M=[[1.0, 0.0, -1.0, 0.0], [0.0, 1.0, 0.0, -1.0]],
    )
    x, word_id = [[0.1, 0.2], [0.3, 0.4], [9.0, 9.0]], torch.tensor([0, 1, 0])
    h, H = run(layer, x, word_id, return_state=True)
    assert h[2].tolist() == pytest.approx([tanh(0.2), tanh(0.7)])
    assert H[2].tolist() == [[-1, 1], [0, -1]]  # A - B


@pytest.mark.parametrize(
    ("tags", "expected"), [([4, 7, 0], 0.7 + 0.5 + 0.1), ([7, 4, 0], 0.7 - 0.2), ([4, 4, 0], 0.7)]
)
def test_surnn_on_paper(tags, expected):
    D = [[[0.0, 0.0, 0.0]], [[1.0, 0.0, 0.1]], [[0.0, -1.0, 0.0]]]
    layer = set_weights(nn.SURNN(1, 1, [(7, 4), (4, 7)]), W=[[1.0, 1.0]], D=D)
    h = run(layer, [[0.5], [0.2], [9.0]], torch.tensor(tags))
    assert h[2].item() == pytest.approx(tanh(expected))


def test_dag_conv_on_paper():
    # All gates are 1/2, so h = (tanh(x) + m) / 2, and the leaves are 0.4 and 0. Their scores are
    # ln 3 and 0, so they get 3/4 and 1/4 of the attention.
    weights = {"W_k__weight": [[1.0]], "w__weight": [[LN3 / tanh(0.4)]]}
    layer = set_weights(nn.DAGConv(1, 1), W_gru__weight=[[0.0], [0.0], [1.0]], **weights)
    assert run(layer, [[LN3], [0.0], [0.0]]).flatten().tolist() == pytest.approx([0.4, 0, 0.15])


@pytest.mark.parametrize(
    ("options", "hs", "f"),
    [({}, 2, 0.5), ({"aggr": "mean"}, 1, 0.5), ({"num_relations": 2}, 1 + 3, 0.75)],
)
def test_child_sums_options_on_paper(options, hs, f):
    # Both leaves have c = 0.4. The second hangs on relation 1, which triples h and opens f.
    typed = {"g_r": [[0.0], [2.0]], "b_r": [[0.0], [LN3]]} if "num_relations" in options else {}
    layer = nn.ChildSumTreeLSTM(1, 1, **options)
    set_weights(layer, W_iou=[[0.0], [0.0], [LN3]], U_iou=[[0.0], [0.0], [1.0]], **typed)
    edge_type = torch.tensor([0, 1]) if typed else None
    _, c = run(layer, [[1.0], [1.0], [0.0]], edge_type, return_state=True)
    assert c[2].item() == pytest.approx(tanh(hs * tanh(0.4) / 2) / 2 + 0.5 * 0.4 + f * 0.4)


def test_the_query_changes_the_attention():
    layer, data, x = CELLS["dag"].build(), star(2), 2 * torch.randn(3, 3).double()
    means = []
    layer.register_aggregate_forward_hook(lambda _, inputs, m: means.append(m))
    for root in (x[2], -x[2]):
        layer(torch.stack([x[0], x[1], root]), data.edge_index)
    assert (means[1] - means[3]).abs().max() > 1e-4


def test_surnn_finds_its_pairs_and_trains_its_fallback():
    data = bare([(0, 2, 0), (1, 2, 1), (2, 3, 0)], 4).update({"tag_id": torch.tensor([5, 6, 7, 8])})
    layer = nn.SURNN(3, 3, nn.SURNN.find_pairs([data]))
    assert layer.pairs.tolist() == [[5, 6], [7, -1]]
    unseen = torch.tensor([5, 6, 1, 8])
    layer(torch.randn(4, 3), data.edge_index, data.edge_rank, unseen)[3].sum().backward()
    assert layer.W.grad.any()
    assert layer.D.grad.flatten(1).any(1).tolist() == [False, True, False]


def test_rntn_makes_no_copy_of_its_tensor_for_each_node():
    layer = nn.RNTN(3, 32)
    small, large = (work(layer, full_binary(height)).total() for height in (6, 7))
    assert (large - small) / 64 < layer.V.numel() / 4  # 64 more nodes are composed.


def test_with_both_directions_every_node_sees_its_whole_tree_and_no_other():
    data = bare([(1, 0, 0), (2, 0, 1), (3, 1, 0), (4, 2, 0), (6, 5, 0)], 7)
    layer = nn.Bidirectional(nn.ChildSumTreeLSTM(3, 4))
    slopes = torch.autograd.functional.jacobian(
        lambda x: layer(x, data.edge_index), torch.randn(7, 3)
    )
    assert_close(slopes.any(3).any(1), torch.block_diag(torch.ones(5, 5), torch.ones(2, 2)).bool())


@pytest.mark.parametrize(
    ("layer", "arguments", "message"),
    [
        (nn.ChildSumTreeLSTM(1, 2, num_relations=2), [], "edge_type="),
        (nn.DAGConv(1, 2, num_relations=2), [torch.tensor([0, 2])], "from 0 to 1"),
        (nn.ChildSumTreeLSTM(1, 2), [torch.tensor([0, 1])], "num_relations"),
        (nn.Bidirectional(nn.DAGConv(1, 2)), [torch.tensor([0, 1])], "num_relations"),
        (nn.Bidirectional(nn.NaryTreeLSTM(1, 2)), [torch.tensor([0, 1])], "no fourth"),
        (nn.SURNN(1, 2, [(0, 0)]), [], "tag_id"),
        (nn.MVRNN(1, 2, num_words=5), [], "word_id"),
        (nn.MVRNN(1, 2, num_words=5), [torch.tensor([0, 5, 0])], "from 0 to 4"),
        (nn.TRNN(1, 2, arity=1), [], "Binarize"),
        (nn.TRNN(1, 2, arity=1, flow="target_to_source"), [], "node 2 has 2 children"),
    ],
)
def test_what_a_cell_lacks_is_named(layer, arguments, message):
    with pytest.raises(ValueError, match=message):
        run(layer, [[1.0]] * 3, *arguments)
