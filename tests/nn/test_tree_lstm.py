import math

import pytest
import torch
from torch.testing import assert_close

from gtree.nn import ChildSumTreeLSTM, NaryTreeLSTM
from tests.graphs import bare, chain, full_binary, star
from tests.nn.cases import gradients

every_backend = pytest.mark.parametrize("backend", ["numba", "torch", "propagate"])
both_layers = pytest.mark.parametrize("kind", [ChildSumTreeLSTM, NaryTreeLSTM])
LN3 = math.log(3)  # sigmoid(ln 3) = 3/4 and tanh(ln 3) = 4/5.


def on_paper(layer, **weights):
    zeros = {name: torch.zeros_like(value) for name, value in layer.state_dict().items()}
    layer.load_state_dict(zeros | {name: torch.tensor(value) for name, value in weights.items()})
    data = star(2)
    x = torch.tensor([[1.0], [-1.0], [1.0]])
    return [
        s.flatten().tolist() for s in layer(x, data.edge_index, data.edge_rank, return_state=True)
    ]


@every_backend
def test_child_sum_on_paper(backend):
    # Leaves: i = 3/4 and 1/4, u = +-4/5, so c = 0.6 and -0.2. At the root both f = 3/4.
    layer = ChildSumTreeLSTM(1, 1, backend=backend)
    h, c = on_paper(layer, W_iou=[[LN3], [0.0], [LN3]], W_f=[[LN3]])
    assert c == pytest.approx([0.6, -0.2, 0.6 + 0.75 * (0.6 - 0.2)])
    assert h == pytest.approx([math.tanh(value) / 2 for value in c])


@every_backend
def test_nary_on_paper(backend):
    # The left child opens the right child's forget gate to 3/4; its own stays at 1/2.
    block = LN3 / (math.tanh(0.6) / 2)
    layer = NaryTreeLSTM(1, 1, backend=backend)
    _, c = on_paper(layer, W_iou=[[LN3], [0.0], [LN3]], U_f=[[0.0, 0.0], [block, 0.0]])
    assert c == pytest.approx([0.6, -0.2, 0.6 + 0.5 * 0.6 - 0.75 * 0.2])


@every_backend
@pytest.mark.parametrize("bias", [True, False])
def test_child_sum_on_a_chain_is_an_lstm(backend, bias):
    cell = torch.nn.LSTMCell(3, 4, bias=bias).double()
    layer = ChildSumTreeLSTM.from_lstm(cell, backend=backend)
    x, state, expected = torch.randn(7, 3).double(), None, []
    for row in x:
        state = cell(row, state)
        expected.append(state[0])
    h = layer(x, chain(7).edge_index)
    assert_close(h, torch.stack(expected))

    h.sum().backward()
    torch.stack(expected).sum().backward()
    assert layer.W_f.grad.abs().min() > 0
    assert_close(layer.W_f.grad, cell.weight_ih.grad.chunk(4)[1])


@every_backend
@pytest.mark.parametrize(("kind", "ordered"), [(ChildSumTreeLSTM, False), (NaryTreeLSTM, True)])
def test_only_nary_notices_swapped_ranks(backend, kind, ordered):
    data, x, layer = star(2), torch.randn(3, 3), kind(3, 4, backend=backend)
    h, swapped = (layer(x, data.edge_index, rank) for rank in (data.edge_rank, 1 - data.edge_rank))
    assert torch.allclose(h, swapped) != ordered


@every_backend
def test_a_head_with_21_dependents(backend):
    data, x = star(21), torch.randn(22, 3, requires_grad=True)
    ChildSumTreeLSTM(3, 4, backend=backend)(x, data.edge_index)[21].sum().backward()
    assert x.grad.abs().sum(1).min() > 0
    with pytest.raises(ValueError, match=r"node 21 has 21 children.*Binarize"):
        NaryTreeLSTM(3, 4, backend=backend)(x, data.edge_index, data.edge_rank)


@every_backend
@pytest.mark.parametrize(
    ("rank", "message"),
    [(None, "edge_rank"), ([1, 1], "different ranks"), ([0], "each of the 2"), ([-1, 0], "0 to 1")],
)
def test_nary_refuses_unusable_ranks(backend, rank, message):
    rank = None if rank is None else torch.tensor(rank)
    with pytest.raises(ValueError, match=message):
        NaryTreeLSTM(3, 4, backend=backend)(torch.randn(3, 3), star(2).edge_index, rank)


@both_layers
def test_dropout_is_the_same_on_all_backends_and_off_in_eval(kind):
    data, layer = full_binary(3), kind(3, 4, dropout=0.5).double()
    x = torch.randn(15, 3).double().requires_grad_()

    def run(backend, seed):
        layer.backend = backend
        torch.manual_seed(seed)
        h = layer(x, data.edge_index, data.edge_rank)
        return h, *gradients([h], [x, *layer.parameters()])

    assert_close(run("torch", 1), run("propagate", 1))
    assert_close(run("numba", 1), run("propagate", 1))
    assert not torch.allclose(run("torch", 1)[0], run("torch", 2)[0])
    layer.eval()
    assert_close(run("torch", 1), run("torch", 2))


@both_layers
@every_backend
def test_a_nan_reaches_only_the_nodes_above_it(kind, backend):
    data, x = bare([(0, 1, 0), (2, 3, 1)], 4), torch.randn(4, 3)
    x[0, 0] = math.nan
    h = kind(3, 4, backend=backend)(x, data.edge_index, data.edge_rank)
    assert h.isnan().any(1).tolist() == [True, True, False, False]


def test_parameter_counts_follow_the_equations():
    def count(layer):
        return sum(p.numel() for p in layer.parameters())

    assert count(ChildSumTreeLSTM(300, 150)) == 4 * (300 * 150 + 150**2 + 150)
    assert count(NaryTreeLSTM(300, 150, 3)) == 4 * (300 * 150 + 150) + (3 * 3 + 9) * 150**2
