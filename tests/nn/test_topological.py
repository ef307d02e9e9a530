import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric import nn as pyg
from torch_geometric.data import Batch
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

from gtree import Schedule
from gtree.nn import DAGNN, ChildSumTreeLSTM, DAGConv, Topological, TreeGRU
from tests.graphs import bare, chain, forests_and_dags


def mlp():
    return torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.Tanh(), torch.nn.Linear(6, 4))


CONVS = {  # How to make it, the width of x, and whether it takes edge_attr.
    "sage": (lambda: pyg.SAGEConv((4, 3), 4), 3, False),
    "sage-max": (lambda: pyg.SAGEConv(4, 4, aggr="max", project=True), 4, False),
    "gatv2": (lambda: pyg.GATv2Conv(4, 2, heads=2), 4, False),
    "gatv2-edges": (lambda: pyg.GATv2Conv(4, 4, edge_dim=2), 4, True),
    "gatv2-no-loops": (
        lambda: pyg.GATv2Conv((4, 3), 4, add_self_loops=False, residual=True),
        3,
        False,
    ),
    "gin": (lambda: pyg.GINConv(mlp(), train_eps=True), 4, False),
    "gine": (lambda: pyg.GINEConv(mlp(), edge_dim=2), 4, True),
    "transformer": (lambda: pyg.TransformerConv((4, 3), 2, heads=2, edge_dim=2), 3, True),
}


def node_by_node(conv, x, edge_index, edge_attr):
    """The stock convolution on a star for each node: the node itself, then its children."""
    states = {}

    def state(node):
        if node not in states:
            edges = (edge_index[1] == node).nonzero().flatten()
            below = [state(child) for child in edge_index[0, edges].tolist()]
            own = [x[node]] if getattr(conv, "add_self_loops", False) else []
            sources = torch.stack(own + below) if own + below else x.new_zeros(0, 4)
            rows = torch.arange(len(own), len(sources))
            more = {} if edge_attr is None else {"edge_attr": edge_attr[edges]}
            star = torch.stack([rows, torch.zeros_like(rows)])
            states[node] = conv((sources, x[node : node + 1]), star, **more)[0].tanh()
        return states[node]

    return torch.stack([state(node) for node in range(len(x))])


@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("name", CONVS)
@given(graphs=st.lists(forests_and_dags(), min_size=1, max_size=2))
def test_equals_a_run_node_by_node(name, flow, graphs):
    make, width, has_edges = CONVS[name]
    data, layer = Batch.from_data_list(graphs), Topological(make(), act=torch.tanh, flow=flow)
    layer.double()
    x = torch.randn(data.num_nodes, width, dtype=torch.double, requires_grad=True)
    edge_attr = torch.randn(data.num_edges, 2, dtype=torch.double) if has_edges else None
    edges = data.edge_index if flow == "source_to_target" else data.edge_index.flip(0)
    results = []
    for h in (
        layer(x, data.edge_index, edge_attr=edge_attr),
        node_by_node(layer.conv, x, edges, edge_attr),
    ):
        wanted = [x, *layer.parameters()]
        results.append([h, *torch.autograd.grad(h.square().sum(), wanted, materialize_grads=True)])
    assert_close(*results)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pyg.GCNConv(4, 4), "GCNConv is not bipartite"),
        (lambda: pyg.ChebConv(4, 4, 2), "ChebConv is not bipartite"),
        (lambda: pyg.APPNP(2, 0.1), "APPNP is not bipartite"),
        (lambda: pyg.SAGEConv(3, 4), r"in_channels=\(4, 3\)"),
        (lambda: pyg.SAGEConv(4, 4, flow="target_to_source"), "Give flow to Topological"),
        (lambda: pyg.GINConv(pyg.MLP([4, 4, 4])), "GINConv holds a BatchNorm"),
        (lambda: pyg.GINConv(pyg.MLP([4, 4, 4], norm="layer_norm")), "holds a LayerNorm"),
        (lambda: pyg.GATv2Conv(6, 6, add_self_loops=False), "not depend on x.*residual=True"),
        (lambda: pyg.SAGEConv(4, 4, root_weight=False), "not depend on x"),
        (lambda: pyg.EdgeConv(torch.nn.Linear(8, 4)), "not depend on x"),
        (lambda: torch.nn.Linear(4, 4), "got Linear"),
    ],
)
def test_a_convolution_that_makes_no_sense_is_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        Topological(make())


def test_an_argument_that_the_convolution_would_drop_is_refused():
    with pytest.raises(ValueError, match="does not use the argument 'edge_attr'"):
        Topological(pyg.GATv2Conv(4, 4))(
            torch.ones(3, 4), chain(3).edge_index, edge_attr=torch.ones(2, 1)
        )


def test_an_explainers_mask_cuts_what_a_child_sends():
    layer, x, edges = Topological(pyg.GraphConv(4, 4)), torch.randn(4, 4), chain(4).edge_index
    set_masks(layer, torch.tensor([1.0, 0, 1]), edges, apply_sigmoid=False)
    masked = layer(x, edges)
    clear_masks(layer)
    assert_close(masked, layer(x, edges[:, [0, 2]]))


def test_dagnn_reads_both_ways_and_pools_each_way_where_it_ends():
    diamond = bare([(0, 1, 0), (0, 2, 0), (1, 3, 0), (2, 3, 1), (2, 4, 0)], 5)
    model, x = DAGNN(3, 4, num_layers=2), torch.randn(5, 3)
    h = model(x, diamond.edge_index)
    up = model.up[1](model.up[0](x, diamond.edge_index), diamond.edge_index)
    assert_close(h[:, 4:8], up)
    assert_close(h[:, 8:12], model.down[0](x, diamond.edge_index))
    assert_close(model.readout(h, diamond.edge_index)[0], torch.cat([h[3:, :8].amax(0), h[0, 8:]]))


def test_on_a_dense_dag_child_sum_overflows_and_the_advised_layers_do_not():
    edges = torch.triu_indices(300, 300, 1)
    x, schedule = torch.randn(300, 4), Schedule(edges, 300)
    _, c = ChildSumTreeLSTM(4, 8)(x, edges, schedule=schedule, return_state=True)
    assert c[:100].isfinite().all()
    assert not c.isfinite().all()
    for layer in (DAGConv(4, 8), TreeGRU(4, 8), DAGNN(4, 8)):
        assert layer(x, edges, schedule=schedule).abs().max() < 10
