import networkx as nx
import pytest
import torch
from hypothesis import given

import gtree
from tests.graphs import assert_same_graph, dags, edge_set, sentences

both_directions = pytest.mark.parametrize("direction", ["child_to_parent", "parent_to_child"])


@both_directions
@given(sentences())
def test_a_sentence_round_trips_with_its_attributes(direction, data):
    size = data.num_nodes
    data.update({"x": torch.randn(size, 2), "node_y": torch.arange(size), "y": torch.tensor(3)})
    back = gtree.from_networkx(gtree.to_networkx(data, direction=direction))
    assert_same_graph(back, data)
    assert all(torch.equal(back[key], data[key]) for key in ("x", "node_y", "y"))


@given(dags())
def test_a_dag_round_trips_with_repeated_edges_and_gaps_in_its_ranks(data):
    assert edge_set(gtree.from_networkx(gtree.to_networkx(data))) == edge_set(data)


def test_the_trees_of_networkx():
    expected = [(1, 0, 0), (2, 0, 1)]
    down = nx.balanced_tree(2, 1, create_using=nx.DiGraph)
    assert edge_set(gtree.from_networkx(down, direction="parent_to_child")) == expected
    assert edge_set(gtree.from_networkx(down.to_undirected(), root=0)) == expected
    assert edge_set(gtree.from_networkx(down)) == expected
    with pytest.raises(ValueError, match="root="):
        gtree.from_networkx(down.to_undirected())


def test_a_cycle_is_given_in_the_graphs_own_names():
    with pytest.raises(ValueError, match="a -> b -> a"):
        gtree.from_networkx(nx.DiGraph([("a", "b"), ("b", "a")]))


def test_a_label_round_trips():
    data = gtree.graph.from_heads([-1], ["a"]).update({"label": "good"})
    assert gtree.from_networkx(gtree.to_networkx(data)).label == "good"
