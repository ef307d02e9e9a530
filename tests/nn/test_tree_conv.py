import pytest
import torch
from torch.testing import assert_close
from torch_geometric.explain import Explainer, GNNExplainer

from gtree.nn import ChildSumTreeLSTM, NaryTreeLSTM, TreeConv
from tests.graphs import bare, chain, full_binary, star
from tests.work import work

IN_A_NOTEBOOK = """
class Scaled(ChildSumTreeLSTM):
    def message(self, h_j, c_j, x_f_i, x_j):
        return super().message(h_j, c_j, x_f_i) * x_j[:, :1].sigmoid()
"""


class Scaled(ChildSumTreeLSTM):
    def message(self, h_j, c_j, x_f_i, x_j):
        return super().message(h_j, c_j, x_f_i) * x_j[:, :1].sigmoid()


class WeightedSum(TreeConv):
    def message(self, h_j, edge_weight):
        return h_j * edge_weight.unsqueeze(1)

    def update(self, inputs, x):
        return x + inputs


class Plain(TreeConv):
    def update(self, inputs, x):
        return torch.tanh(x + inputs)


class Unsized(TreeConv):
    def update(self, inputs, x):
        return x


def explain(model, x, edge_index, **arguments):
    config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(model, GNNExplainer(epochs=3), "model", config, edge_mask_type="object")
    return explainer(x, edge_index, **arguments).edge_mask


def test_a_cell_of_ones_own_gets_its_edge_attributes():
    data = bare([(0, 2, 1), (1, 2, 0), (0, 1, 0)], 3)
    x, weight = torch.tensor([[1.0], [10.0], [100.0]]), torch.tensor([2.0, 3.0, 5.0])
    h = WeightedSum(1, 1)(x, data.edge_index, edge_weight=weight)
    assert h.flatten().tolist() == [1, 15, 100 + 2 * 1 + 3 * 15]
    with pytest.raises(ValueError, match="each of the 3 edges"):
        WeightedSum(1, 1)(x, data.edge_index, edge_weight=weight[:2])


@pytest.mark.parametrize("home", ["file", "notebook"])
def test_a_subclass_trains_and_explains_after_its_parent_was_used(home):
    data, x = full_binary(2), torch.randn(7, 3)
    parent = ChildSumTreeLSTM(3, 4, backend="propagate")
    plain = parent(x, data.edge_index)
    names = {"__name__": "__main__", "ChildSumTreeLSTM": ChildSumTreeLSTM}
    exec(IN_A_NOTEBOOK, names)
    child = (Scaled if home == "file" else names["Scaled"])(3, 4)
    child.load_state_dict(parent.state_dict())

    assert not torch.allclose(child(x, data.edge_index)[0], plain[0])
    for layer in (parent, child):
        layer(x, data.edge_index).sum().backward()
        assert all(p.grad.any() for p in layer.parameters())
        assert (explain(layer, x, data.edge_index, index=0) > 0).all()


@pytest.mark.parametrize("kind", [ChildSumTreeLSTM, NaryTreeLSTM])
def test_an_explainer_scores_the_input_edges_in_their_order(kind):
    data = full_binary(3).edge_subgraph(torch.randperm(14))
    mask = explain(
        kind(3, 4), torch.randn(15, 3), data.edge_index, edge_rank=data.edge_rank, index=1
    )
    below = torch.isin(data.edge_index[1], torch.tensor([1, 3, 4]))
    assert torch.equal(mask > 0, below)


@pytest.mark.parametrize(("aggr", "root"), [("median", 3), ("mul", 2 * 3 * 7), ("max", 7)])
def test_any_aggregation_gives_a_leaf_zeros(aggr, root):
    x = torch.tensor([[2.0], [7.0], [3.0], [0.0]])
    h = WeightedSum(1, 1, aggr=aggr)(x, star(3).edge_index, edge_weight=torch.ones(3))
    assert h.flatten().tolist() == [2, 7, 3, root]


def test_an_ordered_aggregation_gets_the_children_by_rank():
    data, x = bare([(0, 3, 2), (1, 3, 0), (2, 3, 1)], 4), torch.randn(4, 3)
    layer = Plain(3, 3, aggr="lstm", aggr_kwargs={"in_channels": 3, "out_channels": 3})
    last = layer.aggr_module.lstm(x[[1, 2, 0]].tanh())[0][-1]
    assert_close(layer(x, data.edge_index, data.edge_rank)[3], torch.tanh(x[3] + last))


def test_reset_reaches_nested_modules():
    layer = Plain(3, 3)
    layer.mlp = torch.nn.Sequential(torch.nn.Linear(3, 3))
    torch.nn.init.zeros_(layer.mlp[0].weight)
    layer.reset_parameters()
    assert layer.mlp[0].weight.all()


def test_an_update_of_the_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"update must return h with a row of shape \[4\]"):
        Unsized(3, 4)(torch.randn(7, 3), full_binary(2).edge_index)


@pytest.mark.parametrize("shape", [chain, star])
def test_a_cell_of_ones_own_does_linear_work(shape):
    small, large = (work(Plain(3, 3), shape(size)).total() for size in (30, 300))
    assert large < 11 * small


def test_auto_takes_the_fused_sweep_unless_a_hook_needs_propagate():
    data, x, layer = full_binary(2), torch.randn(7, 3), ChildSumTreeLSTM(3, 4)
    assert "Sweep" in layer(x, data.edge_index).grad_fn.name()
    calls = []
    handle = layer.register_propagate_forward_hook(lambda _, inputs, out: calls.append(len(out[0])))
    layer(x, data.edge_index)
    assert calls == [4, 2, 1]

    layer.backend = "torch"
    with pytest.raises(ValueError, match="hooks"):
        layer(x, data.edge_index)
    handle.remove()
    assert layer.which_path(x, data.edge_index).backend == "torch"
