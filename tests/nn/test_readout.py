import torch
from torch_geometric.data import Batch

from gtree.nn import root_pool
from tests.graphs import bare, chain


def test_one_row_for_each_tree_forest_and_empty_graph():
    forest = bare([(0, 1, 0), (2, 3, 0)], 4)
    batch = Batch.from_data_list([chain(3), bare([], 0), forest, bare([], 0)])
    h = torch.arange(7.0).unsqueeze(1)
    arguments = h, batch.edge_index, batch.batch, batch.num_graphs
    assert root_pool(*arguments).flatten().tolist() == [2, 0, 5, 0]
    assert root_pool(*arguments, reduce="max").flatten().tolist() == [2, 0, 6, 0]


def test_a_single_graph_needs_no_batch():
    assert root_pool(torch.eye(3), chain(3).edge_index).tolist() == [[0, 0, 1]]
