"""The layers inside PyG's and torch's machinery."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.loader import DataLoader, DynamicBatchSampler
from torch_geometric.nn import GCNConv, Sequential
from torch_geometric.nn.models.basic_gnn import BasicGNN

from gtree import nn
from tests.nn.cases import CASES, CELLS, every_cell, every_layer, gradients, inputs
from tests.nn.reference import recurse
from tests.nn.test_tree_conv import explain

NOTICE_A_MASKED_CHILD = "child-sum-mean", "gru", "surnn", "ordered"
fused = pytest.mark.parametrize("name", ["child-sum-mean-up", "3-ary-up", "child-sum-both"])


@every_layer
def test_sequential(case):
    data, layer = case.tree(), case.build()
    gcn = GCNConv(layer.out_channels, 2).double()
    names = ", ".join(["x", "edge_index", "edge_rank", *case.needs])
    model = Sequential(names, [(layer, f"{names} -> x"), (gcn, "x, edge_index -> x")])
    x = inputs(data)
    h = model(x, data.edge_index, data.edge_rank, *(data[key] for key in case.needs))
    assert_close(h, gcn(case.call(layer, x, data), data.edge_index))


@pytest.mark.parametrize(
    "conv",
    [nn.ChildSumTreeLSTM, nn.DAGConv, lambda i, o: nn.Bidirectional(nn.DAGConv(i, o // 2))],
)
def test_basic_gnn(conv):
    class Stack(BasicGNN):
        supports_edge_weight = supports_edge_attr = False

        def init_conv(self, in_channels, out_channels):
            return conv(in_channels, out_channels)

    data = CELLS["dag"].tree()
    model = Stack(-1, 8, num_layers=2, out_channels=2, jk="cat", norm="layer_norm")
    model.reset_parameters()
    out = model(torch.randn(7, 5), data.edge_index)
    out.square().sum().backward()
    assert out.shape == (7, 2)
    assert all(p.grad.any() for p in model.parameters())


@every_layer
def test_gnn_explainer_gives_a_score_for_each_edge(case):
    data, layer = case.tree(), case.build().float()
    needed = {key: data[key] for key in ("edge_rank", *case.needs)}
    mask = explain(layer, inputs(data).float(), data.edge_index, **needed)
    assert mask.shape == (data.num_edges,)
    assert (mask > 0).all()


@pytest.mark.parametrize("name", sorted(CELLS.keys() - {"1-ary", *NOTICE_A_MASKED_CHILD}))
@pytest.mark.parametrize("cut", [0, 3, 5])
def test_a_zero_mask_equals_removing_the_edge(name, cut):
    case = CELLS[name]
    data, layer, kept = case.tree(), case.build(), torch.arange(6) != cut
    x = inputs(data)
    set_masks(layer, kept.double(), data.edge_index, apply_sigmoid=False)
    masked = case.states(layer, x, data)
    clear_masks(layer)
    assert_close(masked, case.states(layer, x, data.edge_subgraph(kept)))


@every_cell
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast(case, device, dtype):
    data, layer = case.tree().to(device), case.build().float().to(device)
    x = inputs(data).to(device, dtype)
    expected = case.call(layer, x.float(), data)
    with torch.autocast(device, dtype=torch.bfloat16):
        h = case.call(layer, x, data)
    assert_close(h.float(), expected, atol=0.05, rtol=0.05)
    got, exact = (
        torch.cat([g.flatten() for g in gradients([out], [*layer.parameters()])])
        for out in (h, expected)
    )
    assert (got - exact).norm() < 0.05 * exact.norm()


@pytest.mark.parametrize("name", ["child-sum-up", "2-ary-leaves-both", "surnn-up", "dag-typed-up"])
def test_inside_a_compiled_model(name):
    case = CASES[name]
    layer = case.build()

    def model(x, data):
        return case.call(layer, x.sin(), data).cos()

    torch.compiler.reset()
    compiled = torch.compile(model, backend="aot_eager")
    for height in (2, 3):
        data = case.tree(height)
        x = inputs(data).requires_grad_()
        assert_close(
            *(gradients([f(x, data)], [x, *layer.parameters()]) for f in (compiled, model))
        )


@fused
@pytest.mark.parametrize(
    "jacobian",
    [
        lambda f, x: torch.func.jacrev(f)(x),
        lambda f, x: torch.func.jacfwd(f)(x),
        lambda f, x: torch.autograd.functional.jacobian(f, x, vectorize=True),
        lambda f, x: torch.autograd.functional.jacobian(
            lambda x: checkpoint(f, x, use_reentrant=False), x
        ),
    ],
    ids=["jacrev", "jacfwd", "batched", "checkpoint"],
)
def test_every_way_to_a_derivative_gives_the_right_one(name, jacobian):
    case = CASES[name]
    data, layer = case.tree(1), case.build()
    x = inputs(data)
    expected = torch.autograd.functional.jacobian(
        lambda x: recurse(case.cell, layer, x, data)[0], x
    )
    assert_close(jacobian(lambda x: case.call(layer, x, data), x), expected)


@fused
def test_second_derivatives_of_one_layer_applied_twice(name):
    case = CASES[name]
    data, layer = case.tree(), case.build()
    x, weights, results = inputs(data), [*layer.parameters()], []
    for f in (lambda x: case.call(layer, x, data), lambda x: recurse(case.cell, layer, x, data)[0]):
        first = gradients([f(f(x)[:, :3])], weights, create_graph=True)
        results.append((first, gradients(first, weights)))
    assert_close(*results)


def test_parametrised_weights_get_their_gradient():
    case = CELLS["child-sum"]
    data, layer = case.tree(), case.build()
    torch.nn.utils.parametrizations.weight_norm(layer, "U_f")
    x, weights, results = inputs(data), [*layer.parameters()], []
    assert layer.which_path(x, data.edge_index).backend == "numba"
    for h in (case.call(layer, x, data), recurse(case.cell, layer, x, data)[0]):
        first = gradients([h], weights, create_graph=True)
        results.append((first, gradients(first, weights)))
    assert_close(*results)


def test_batches_by_a_budget_of_nodes():
    case = CELLS["child-sum"]
    layer, trees = case.build(), [case.tree(height) for height in (0, 3, 1, 2, 2, 0, 3)]
    for tree in trees:
        tree.x = inputs(tree)
    batches = [b for b in DataLoader(trees, batch_sampler=DynamicBatchSampler(trees, max_num=20))]  # noqa: C416
    assert max(batch.num_nodes for batch in batches) <= 20
    assert_close(*(torch.cat([case.call(layer, g.x, g) for g in gs]) for gs in (batches, trees)))
