"""The cost of the torch sweeps, in operations and elements. Their values are in tests/nn."""

import pytest
import torch
from torch_geometric.data import Batch

from gtree.nn import ChildSumTreeLSTM, NaryTreeLSTM
from tests.graphs import bare, chain, full_binary, star
from tests.work import work

both_layers = pytest.mark.parametrize("kind", [ChildSumTreeLSTM, NaryTreeLSTM])
both_backends = pytest.mark.parametrize("backend", ["torch", "propagate"])


def caterpillar(size):
    """A chain with a leaf at every node, so that level 0 sends to all levels."""
    spine = [(node, node + 1, 0) for node in range(size - 1)]
    return bare(spine + [(size + node, node, 1) for node in range(size)], 2 * size)


@both_layers
@both_backends
@pytest.mark.parametrize("shape", [chain, caterpillar])
def test_work_is_linear_in_depth(kind, backend, shape):
    small, large = (work(kind(3, 4, backend=backend), shape(size)) for size in (20, 160))
    for counts in (small, large):
        counts.pop(torch.ops.aten.index_add_.default, None)  # In place: it writes only its rows.
    assert large.total() < 9 * small.total()


@both_backends
def test_a_wide_star_pads_nothing(backend):
    layer, trees = ChildSumTreeLSTM(3, 4, backend=backend), [full_binary(2)] * 200
    together = work(layer, Batch.from_data_list([star(10_000), *trees])).total()
    apart = work(layer, star(10_000)).total() + work(layer, Batch.from_data_list(trees)).total()
    assert together < 1.2 * apart


@both_layers
@both_backends
def test_a_chain_5000_deep(kind, backend):
    data, x = chain(5001), torch.randn(5001, 3, requires_grad=True)
    kind(3, 4, backend=backend)(x, data.edge_index, data.edge_rank).sum().backward()
    assert x.grad.isfinite().all()
    assert x.grad.any(1).all()
