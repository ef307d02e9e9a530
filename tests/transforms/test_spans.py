"""Pruning, re-rooting and places, against networkx."""

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch

import gtree
from gtree.graph import from_heads, make_graph, mark_spans, to_arcs, validate
from gtree.transforms import AddSpanPlaces, PruneToPath, PruneToSubtree, Reroot


@st.composite
def marked_trees(draw):
    size = draw(st.integers(1, 14))
    order, heads = draw(st.permutations(range(size))), [-1] * size
    for place in range(1, size):
        heads[order[place]] = order[draw(st.integers(0, place - 1))]
    names = [str(node) for node in range(size)]
    data = from_heads(heads, names, names, [f"r{node}" for node in range(size)])
    data.x, data.edge_attr = torch.arange(size).view(-1, 1), data.edge_index.T.clone()
    ends = draw(st.integers(0, size - 1)), draw(st.integers(0, size - 1))
    graph = nx.Graph(data.edge_index.T.tolist())
    graph.add_nodes_from(range(size))
    return mark_spans(data, *((end, end + 1) for end in ends)), graph, ends


def assert_only(pruned, nodes, graph):
    validate(pruned)
    assert pruned.x.flatten().tolist() == list(map(int, pruned.words)) == sorted(nodes)
    assert pruned.x.flatten()[pruned.edge_index].T.tolist() == pruned.edge_attr.tolist()
    assert pruned.num_edges == graph.subgraph(nodes).number_of_edges()
    assert pruned.span_mask.sum(0).tolist() == [1, 1]


@given(marked_trees(), st.integers(0, 3))
def test_the_path_and_its_neighbours(case, k):
    data, graph, ends = case
    near = nx.multi_source_dijkstra_path_length(graph, nx.shortest_path(graph, *ends), cutoff=k)
    assert_only(PruneToPath(k)(data), near, graph)


@given(marked_trees())
def test_the_subtree_of_the_lowest_common_ancestor(case):
    data, graph, ends = case
    down = nx.bfs_tree(graph, int(data.root_mask.nonzero()))
    top = nx.lowest_common_ancestor(down, *ends)
    assert_only(PruneToSubtree()(data), {top, *nx.descendants(down, top)}, graph)


@given(marked_trees(), st.integers(0, 1))
def test_rerooting_reverses_the_arcs_above_the_span(case, span):
    data, graph, ends = case
    before, hung = data.clone(), Reroot(span)(data)
    validate(hung)
    assert {(p, c) for c, p in hung.edge_index.T.tolist()} == set(nx.bfs_edges(graph, ends[span]))
    assert hung.edge_reversed.tolist() == (hung.edge_index != data.edge_index).any(0).tolist()
    assert [arc.relation for arc in to_arcs(hung)] == [arc.relation for arc in to_arcs(before)]
    assert torch.equal(hung.edge_attr, before.edge_attr)
    assert (data.relations, data.edge_index.tolist()) == (
        before.relations,
        before.edge_index.tolist(),
    )


@given(marked_trees())
def test_places(case):
    data, graph, ends = case
    data, nodes = AddSpanPlaces()(data), range(data.num_nodes)
    arcs = [[nx.shortest_path_length(graph, node, end) for end in ends] for node in nodes]
    assert data.tree_distance.tolist() == arcs
    assert data.span_offset.tolist() == [[node - end for end in ends] for node in nodes]
    assert set(data.on_path.nonzero().flatten().tolist()) == set(nx.shortest_path(graph, *ends))


def test_spans_of_several_words_in_two_sentences():
    words = ["A", "big", "storm", "came", "Then", "we", "left", "Bye"]
    data = mark_spans(from_heads([2, 2, 3, -1, 6, 6, -1, -1], words), (1, 3), (5, 6))
    assert PruneToPath()(data).words == ["storm", "came", "we", "left"]
    assert PruneToPath(keep_spans=True)(data).words == ["big", "storm", "came", "we", "left"]
    assert PruneToSubtree()(data).words == words[:-1]
    assert Reroot()(data).root_mask.nonzero().flatten().tolist() == [2, 6, 7]
    assert AddSpanPlaces()(data).tree_distance[:, 0].tolist() == [1, 0, 0, 1, -1, -1, -1, -1]


def test_the_readout_of_spans_in_a_batch():
    tree = from_heads([1, -1, 1], list("abc"))
    batch = Batch.from_data_list(
        [mark_spans(tree, (0, 2), (2, 3)), mark_spans(tree, (2, 3), (0, 1))]
    )
    h = torch.arange(6.0).view(6, 1)
    assert gtree.nn.span_pool(h, batch.span_mask, batch.batch).tolist() == [[1, 2], [5, 3]]


@pytest.mark.parametrize("transform", [PruneToPath(), PruneToSubtree(), Reroot(), AddSpanPlaces()])
def test_what_has_no_path_is_refused(transform):
    dag = make_graph([(0, 1, 0), (0, 2, 0), (1, 2, 1)], list("abc"))
    with pytest.raises(ValueError, match="needs 'span_mask'"):
        transform(dag)
    with pytest.raises(ValueError, match="two parents"):
        transform(mark_spans(dag, (0, 1)))
