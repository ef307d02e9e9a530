"""A cell of one's own, a tree GRU, learns the height of every node in random trees."""

import networkx as nx
import torch
from torch import Tensor
from torch_geometric.data import Batch

import gtree


class TreeGRU(gtree.nn.TreeConv):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, aggr="max")
        self.lift = torch.nn.Linear(out_channels, out_channels)
        self.gru = torch.nn.GRUCell(in_channels, out_channels)

    def message(self, h_j: Tensor) -> Tensor:  # From each child's finished state.
        return self.lift(h_j).tanh()

    def update(self, inputs: Tensor, x: Tensor) -> Tensor:  # inputs is zero at a leaf.
        return self.gru(x, inputs)


torch.manual_seed(0)
trees = [gtree.from_networkx(nx.random_labeled_tree(9, seed=i), root=0) for i in range(30)]
batch = Batch.from_data_list(trees)
x, heights = torch.ones(batch.num_nodes, 1), gtree.Schedule(batch.edge_index, batch.num_nodes).level

layer, output = TreeGRU(1, 16), torch.nn.Linear(16, 1)
optimizer = torch.optim.Adam([*layer.parameters(), *output.parameters()], lr=0.02)
for _ in range(100):
    loss = (output(layer(x, batch.edge_index)).squeeze(1) - heights).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"Last loss: {loss:.4f}")
