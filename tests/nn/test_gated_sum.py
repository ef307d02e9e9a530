import pytest
import torch

from gtree.nn import GatedSum


def star(children):
    return torch.stack([torch.arange(children), torch.full((children,), children)])


@pytest.mark.parametrize("children", [2, 7, 300])
@pytest.mark.parametrize("ordered", [True, False])
def test_swapping_two_neighbours_matters_only_where_there_is_an_order(children, ordered):
    layer, x = GatedSum(3, 8, ordered=ordered).double(), torch.randn(children + 1, 3).double()
    rank, middle = torch.arange(children), children // 2
    swapped = rank.clone()
    swapped[[middle - 1, middle]] = rank[[middle, middle - 1]]
    first, second = (layer(x, star(children), ranks)[-1] for ranks in (rank, swapped))
    assert torch.allclose(first, second, rtol=0, atol=1e-7) != ordered


def test_it_counts_equal_children():
    layer = GatedSum(3, 8, ordered=False)
    roots = torch.stack([layer(torch.ones(n + 1, 3), star(n))[-1] for n in range(8)])
    assert torch.pdist(roots).min() > 1e-2


@pytest.mark.parametrize(("depth", "width"), [(1500, 4), (50, 30)])
@pytest.mark.parametrize("ordered", [True, False])
def test_states_and_gradients_stay_finite_on_a_dense_dag(depth, width, ordered):
    within = torch.cartesian_prod(torch.arange(width), width + torch.arange(width))
    edges = (within + width * torch.arange(depth - 1).view(-1, 1, 1)).flatten(0, 1).T
    x = torch.randn(depth * width, 3, requires_grad=True)
    h = GatedSum(3, 32, ordered=ordered)(x, edges, edges[0] % width)
    h[-1].square().sum().backward()
    assert h.abs().max() < 10
    assert x.grad.norm() < 1000


def test_an_ordered_layer_asks_for_ranks():
    with pytest.raises(ValueError, match="ordered=False"):
        GatedSum(3, 8)(torch.ones(3, 3), star(2))
