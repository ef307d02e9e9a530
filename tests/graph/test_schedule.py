import pickle
from unittest import mock

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.transforms import AddSelfLoops, ToUndirected

from gtree import Schedule
from gtree.graph import CycleError
from gtree.graph.plan import make_plan, numpy_plan
from gtree.support.limits import MAX_DEPTH
from tests.graphs import bare, chain, forests_and_dags


def schedule(data):
    return Schedule(data.edge_index, data.num_nodes)


def test_levels_follow_the_longest_path():
    assert schedule(bare([(0, 1, 0), (1, 2, 0), (0, 2, 1)], 3)).level.tolist() == [0, 1, 2]


@given(forests_and_dags())
def test_levels_are_the_topological_generations_in_both_directions(data):
    graph = nx.empty_graph(data.num_nodes, nx.DiGraph)
    graph.add_edges_from(data.edge_index.t().tolist())
    for plan, edges in ((schedule(data), graph), (schedule(data).reverse, graph.reverse())):
        levels = [set(nodes.tolist()) for nodes in plan.order.split(plan.level_nodes)]
        assert levels == [set(nodes) for nodes in nx.topological_generations(edges)]
        assert all(node in levels[level] for node, level in enumerate(plan.level.tolist()))


@given(forests_and_dags())
def test_a_level_is_one_slice_of_the_edges(data):
    plan = schedule(data)
    ends = plan.order[torch.stack([plan.child, plan.parent])]
    assert torch.equal(ends, data.edge_index[:, plan.edge_order])
    assert torch.equal(plan.level[ends[1]], torch.repeat_interleave(torch.tensor(plan.level_edges)))


@given(forests_and_dags() | st.just(bare([], 0)))
def test_the_compiled_plan_is_the_numpy_plan(data):
    edges = data.edge_index.numpy()
    expected = [array.tolist() for array in numpy_plan(edges, data.num_nodes)]
    with mock.patch("gtree.graph.plan.numpy_plan", side_effect=AssertionError):
        assert [array.tolist() for array in make_plan(edges, data.num_nodes)] == expected


def test_a_schedule_moves_with_its_batch_and_survives_a_loader_worker():
    data = chain(3)
    data.schedule = pickle.loads(pickle.dumps(schedule(data)))
    on_host = data.schedule
    assert on_host.level.tolist() == on_host.reverse.level.flip(0).tolist() == [0, 1, 2]
    moved = data.to("meta").schedule
    assert moved.level.is_meta
    assert moved.reverse.order.is_meta
    assert on_host.level.is_cpu


def test_a_cycle_is_named_without_the_nodes_around_it():
    data = bare([(0, 1, 0), (1, 2, 0), (2, 3, 0), (3, 1, 1), (3, 4, 0)], 5)
    with pytest.raises(CycleError, match="1 -> 2 -> 3 -> 1") as caught:
        schedule(data)
    assert caught.value.nodes == [1, 2, 3]


@pytest.mark.parametrize("transform", [ToUndirected, AddSelfLoops])
def test_the_transform_that_made_a_cycle_is_named(transform):
    with pytest.raises(ValueError, match=transform.__name__):
        schedule(transform()(chain(3)))


def test_a_long_cycle_gives_a_short_message():
    with pytest.raises(CycleError, match="4,990 more") as caught:
        schedule(bare([(node, (node + 1) % 5000, 0) for node in range(5000)], 5000))
    assert len(str(caught.value)) < 300


def test_depth_is_limited():
    assert schedule(chain(MAX_DEPTH + 1)).num_levels == MAX_DEPTH + 1
    with pytest.raises(ValueError, match="the limit is 100,000"):
        schedule(chain(MAX_DEPTH + 2))


@pytest.mark.parametrize(
    ("edge_index", "size", "message"),
    [
        (torch.tensor([[0], [2]]), 2, "names node 2"),
        (torch.tensor([[0], [-1]]), 2, "names node -1"),
        (torch.tensor([[0, 1]]), 2, r"shape \[2, E\]"),
        (torch.tensor([[0.0], [1.0]]), 2, "torch.long"),
        ([[0], [1]], 2, "dense tensor"),
        (torch.tensor([[0], [1]]), 10**12, "num_nodes"),
    ],
)
def test_bad_edges_are_refused(edge_index, size, message):
    with pytest.raises(ValueError, match=message):
        Schedule(edge_index, size)
