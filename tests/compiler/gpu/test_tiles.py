"""No program of a launch needs what another one computes."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

from gtree import Schedule
from gtree.compiler.executors.triton.tiles import TILE, deal
from tests.compiler.random_cells import random_graph
from tests.graphs import chain, full_binary

BATCHES = {
    "small graphs": lambda: [random_graph(seed) for seed in range(300)],
    "one wide tree": lambda: [full_binary(12)],
    "a wide tree and a deep one": lambda: [full_binary(12), chain(20), random_graph(1, 3000)],
    "25 deep trees": lambda: [chain(500)] * 25,
    "25 wide trees": lambda: [full_binary(8)] * 25,
}


def plan_of(name, *, shuffled=False):
    data = Batch.from_data_list(BATCHES[name]())
    edges = torch.randperm(data.num_nodes)[data.edge_index] if shuffled else data.edge_index
    return Schedule(edges, data.num_nodes)


@pytest.mark.parametrize("name", BATCHES)
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("is_down", [False, True])
def test_a_child_is_in_an_earlier_launch_or_earlier_in_its_parents_walk(name, shuffled, is_down):
    schedule = plan_of(name, shuffled=shuffled)
    plan = (schedule.reverse if is_down else schedule).plan
    tiles, starts, launches = deal(plan, 132)
    launch, walk, tile = np.full((3, len(plan.order)), -1)
    for number, walks in enumerate(launches):
        for own in range(*walks):
            for i in range(starts[own], starts[own + 1]):
                nodes = slice(*tiles[i])
                assert 0 < len(tile[nodes]) <= TILE
                assert (tile[nodes] == -1).all()
                launch[nodes], walk[nodes], tile[nodes] = number, own, i
    assert ((tile >= 0) == (plan.level[plan.order] > 0)).all()
    child, parent = plan.child, plan.parent
    is_earlier_in_the_walk = (walk[child] == walk[parent]) & (tile[child] < tile[parent])
    assert ((launch[child] < launch[parent]) | is_earlier_in_the_walk).all()


@pytest.mark.parametrize(
    ("name", "launches"), [("25 deep trees", 1), ("25 wide trees", 1), ("one wide tree", 6)]
)
def test_only_a_large_graph_takes_several_launches(name, launches):
    assert len(deal(plan_of(name).plan, 132).launches) == launches
