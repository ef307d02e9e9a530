import pytest
import torch

from gtree.nn.dropout import dropout


@pytest.mark.parametrize("p", [0.05, 0.5, 0.9])
def test_each_column_loses_its_share_and_keeps_its_mean(p):
    torch.manual_seed(0)
    x = torch.ones(40_001, 4, requires_grad=True)  # Four draws come from one integer.
    out = dropout(x, p, True)
    assert out.unique().tolist() == pytest.approx([0, 1 / (1 - p)], rel=1e-3)
    assert (out == 0).float().mean(0).tolist() == pytest.approx([p] * 4, abs=0.01)
    assert (torch.corrcoef(out.detach().t()) - torch.eye(4)).abs().max() < 0.02
    assert torch.equal(torch.autograd.grad(out.sum(), x)[0], out)


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (3, 5)])
def test_it_follows_the_seed_and_rests_outside_training(shape):
    x = torch.randn(shape)
    masks = [(torch.manual_seed(1), dropout(x, 0.5, True))[1] for _ in range(2)]
    assert torch.equal(*masks)
    assert torch.equal(dropout(x, 0.5, False), x)
