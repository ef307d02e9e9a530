"""A user's own cells and graphs."""

import torch
from torch_geometric.data import Data

from gtree.nn import TreeConv


class MaxGRU(TreeConv):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels, aggr="max")
        self.gru = torch.nn.GRUCell(in_channels, out_channels)

    def update(self, inputs, x):
        return self.gru(x, inputs)


class Weighted(MaxGRU):
    def message(self, h_j, edge_weight):
        return h_j * edge_weight.unsqueeze(1)


class Flat(torch.nn.Linear):
    reads_tree = False

    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)


def critical_paths(count, seed=0):
    """DAGs of jobs. ``x`` is each job's duration, and ``y`` the length of the longest path."""
    draw, graphs = torch.Generator().manual_seed(seed), []
    for _ in range(count):
        size = int(torch.randint(5, 20, (), generator=draw))
        edges = (torch.rand(size, size, generator=draw) < 0.2).triu(1)
        edges[:-1, -1] |= ~edges[:-1].any(1)
        x = torch.randint(1, 20, (size, 1), generator=draw).float()
        end = x.flatten().clone()
        for job in range(1, size):
            end[job] += (end * edges[:, job]).max()
        graphs.append(Data(x=x, edge_index=edges.nonzero().T, y=end[-1:]))
    return graphs
