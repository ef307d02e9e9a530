"""What holds for every layer, in every direction and on every backend."""

import copy
import pickle

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load, save
from torch.testing import assert_close
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader

from gtree import Schedule
from gtree.nn import root_pool
from tests.graphs import bare, forests_and_dags
from tests.nn.cases import (
    every_layer,
    every_layer_and_backend,
    every_layer_backend_and_device,
    gradients,
    inputs,
    labelled,
)
from tests.nn.reference import recurse


@every_layer_backend_and_device
@given(choice=st.data())
def test_equals_the_recursion_in_states_and_all_gradients(case, backend, device, choice):
    graphs = choice.draw(st.lists(forests_and_dags(case.arity), min_size=1, max_size=2))
    data = labelled(Batch.from_data_list(graphs)).to(device)
    layer = case.build(backend=backend).to(device)
    x = inputs(data).to(device).requires_grad_()
    results = []
    for states in (
        case.states(layer, x, data),
        recurse(case.cell, layer, x, data),
    ):
        results.append((states, gradients(states, [x, *layer.parameters()])))
    assert_close(*results, rtol=1e-9, atol=1e-11)


@every_layer_backend_and_device
def test_float32_stays_close_to_the_float64_recursion(case, backend, device):
    data = case.tree(4)
    layer, x = case.build(backend=backend), inputs(data)
    expected = recurse(case.cell, layer, x, data)[0].float()
    h = case.call(layer.float().to(device), x.float().to(device), data.to(device))
    assert_close(h.cpu(), expected)


@every_layer_and_backend
@settings(max_examples=8)
@given(choice=st.data())
def test_renumbering_nodes_and_edges_changes_nothing(case, backend, choice):
    data = labelled(choice.draw(forests_and_dags(case.arity)))
    layer, x = case.build(backend=backend), inputs(data)
    nodes, edges = torch.randperm(data.num_nodes), torch.randperm(data.num_edges)
    other = data.clone()
    other.edge_index = nodes.argsort()[data.edge_index[:, edges]]
    other.edge_rank, other.edge_type = data.edge_rank[edges], data.edge_type[edges]
    other.word_id, other.tag_id = data.word_id[nodes], data.tag_id[nodes]
    assert_close(case.call(layer, x[nodes], other), case.call(layer, x, data)[nodes])


@every_layer_and_backend
def test_a_tree_in_a_batch_equals_the_tree_alone(case, backend):
    layer = case.build(backend=backend)
    trees = [case.tree(height) for height in (0, 2, 5, 2, 0)]
    for seed, tree in enumerate(trees):
        tree.x = inputs(tree, seed)
        tree.alone = case.call(layer, tree.x, tree).detach()
    workers = int(case.direction == "up")
    for batch in DataLoader(trees, batch_size=3, shuffle=True, num_workers=workers):
        h = case.call(layer, batch.x, batch)
        assert_close(h, batch.alone)
        assert root_pool(h, batch.edge_index, batch.batch).size(0) == batch.num_graphs


@every_layer_and_backend
@pytest.mark.parametrize("size", [0, 1, 3])
def test_graphs_without_edges(case, backend, size):
    data, layer = labelled(bare([], size)), case.build(backend=backend)
    x = inputs(data).requires_grad_()
    h = case.call(layer, x, data)
    h.sum().backward()
    assert h.shape == (size, layer.out_channels)
    assert x.grad.shape == x.shape


@every_layer_and_backend
def test_a_shared_schedule_gives_the_same_and_a_stale_one_is_refused(case, backend):
    data, layer = case.tree(), case.build(backend=backend)
    x, schedule = inputs(data), Schedule(data.edge_index, data.num_nodes)
    assert_close(case.call(layer, x, data, schedule=schedule), case.call(layer, x, data))
    data.edge_index = data.edge_index.flip(1)
    with pytest.raises(ValueError, match="another graph"):
        case.call(layer, x, data, schedule=schedule)


@every_layer_and_backend
def test_second_derivatives_equal_the_recursion(case, backend):
    data, layer = case.tree(), case.build(backend=backend)
    x = inputs(data).requires_grad_()
    sources, results = [x, *layer.parameters()], []
    for h in (case.call(layer, x, data), recurse(case.cell, layer, x, data)[0]):
        results.append(gradients(gradients([h], sources, create_graph=True), sources))
    assert_close(*results)


@every_layer_and_backend
def test_backward_can_run_twice(case, backend):
    data, layer = case.tree(), case.build(backend=backend)
    h = case.call(layer, inputs(data), data)
    assert_close(*(gradients([h], [*layer.parameters()], retain_graph=True) for _ in range(2)))


@every_layer
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_computes_the_same(case, duplicate):
    data, layer = case.tree(), case.build(backend="propagate")
    x = inputs(data)
    assert_close(case.call(duplicate(layer), x, data), case.call(layer, x, data))


@every_layer
def test_reset_changes_the_weights_and_loading_restores_them(case):
    data, layer = case.tree(), case.build()
    x = inputs(data)
    before, stored = case.call(layer, x, data), save(layer.state_dict())
    layer.reset_parameters()
    assert not torch.allclose(case.call(layer, x, data), before)
    layer.load_state_dict(load(stored))
    assert_close(case.call(layer, x, data), before)


@every_layer
def test_a_lazy_layer_takes_its_size_from_the_first_call_or_from_stored_weights(case):
    data, first, second = case.tree(), case.build(-1), case.build(-1)
    x = inputs(data)
    h = case.call(first, x, data)
    second.load_state_dict(first.state_dict())
    assert_close(case.call(second, x, data), h)
    assert_close(h, recurse(case.cell, first, x, data)[0])


@every_layer
def test_bad_input_is_named(case):
    data, layer = case.tree(), case.build()
    x = inputs(data)
    with pytest.raises(ValueError, match=r"shape \[num_nodes, 3\]"):
        case.call(layer, x[:, :2], data)
    with pytest.raises(ValueError, match="'edge_weight'"):
        case.call(layer, x, data, edge_weight=torch.ones(data.num_edges))
    with pytest.raises(ValueError, match=f"the graph has {len(x)} nodes"):
        case.call(layer, x, data.update({"edge_index": data.edge_index + 20}))
    with pytest.raises(ValueError, match="backends"):
        case.build(backend="fastest")
