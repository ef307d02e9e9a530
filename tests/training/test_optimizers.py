"""The steps that touch only a batch's rows, against ones over the whole table."""

import pytest
import torch
from torch.nn.functional import embedding
from torch.testing import assert_close

from gtree.training.average import Average
from gtree.training.optimizers import RowOptimizer


def backward(table, seed, sparse):
    draw = torch.Generator().manual_seed(seed)
    rows = torch.randint(30, (seed % 4 * 8,), generator=draw).to(table.device)
    table.grad = None
    if len(rows):
        x = embedding(rows, table, sparse=sparse)
        (x.sin() * torch.randn(x.shape, generator=draw).to(x)).sum().backward()


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.Adagrad])
def test_row_steps_equal_torchs_dense_ones(kind, device):
    ours = torch.randn(30, 4, dtype=torch.float64, device=device, requires_grad=True)
    theirs = ours.detach().clone().requires_grad_()
    optimizers = RowOptimizer([ours], 0.1, kind is torch.optim.Adagrad), kind([theirs], 0.1)
    for seed in range(12):
        for table, optimizer in zip((ours, theirs), optimizers, strict=True):
            backward(table, seed, sparse=table is ours)
            optimizer.step()
    assert_close(ours, theirs)


def test_the_lazy_average_is_the_moving_average(device):
    table = torch.randn(30, 4, dtype=torch.float64, device=device, requires_grad=True)
    dense, expected = table.detach().clone(), table.detach().clone()
    average, optimizer = Average([dense], [table], 0.6), RowOptimizer([table], 0.5, False)
    for step in range(1, 25):
        backward(table, step, sparse=True)
        with average.following():
            optimizer.step()
            dense.copy_(table.detach())
        expected.lerp_(dense, 1 - min(0.6, step / (step + 9)))
        if step % 12 == 0:
            with average.applied():
                assert_close([table, dense], [expected, expected])
            assert not torch.allclose(table, expected)
