"""A bidirectional Tree-LSTM between two GATConv layers."""

import torch
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATConv, global_mean_pool

from gtree.datasets import load_reviews
from gtree.nn import Bidirectional, ChildSumTreeLSTM, WordEmbedding
from gtree.transforms import AddGNNEdges, Vocabulary


class Classifier(torch.nn.Module):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.words = WordEmbedding(vocabulary, 32)
        self.first = GATConv(32, 16, heads=2, residual=True)
        self.tree = Bidirectional(ChildSumTreeLSTM(32, 16))
        self.last = GATConv(32, 2)

    def forward(self, batch: Batch) -> torch.Tensor:
        # GAT gets the arcs in both directions and word order; the Tree-LSTM gets the tree.
        x = self.first(self.words(batch.word_id), batch.gnn_edge_index)
        x = self.tree(x, batch.edge_index)
        return global_mean_pool(self.last(x, batch.gnn_edge_index), batch.batch)


torch.manual_seed(0)
reviews = load_reviews()
vocabulary, add_edges = Vocabulary.from_graphs(reviews["train"], lowercase=True), AddGNNEdges()
train, test = (
    [add_edges(vocabulary(g)).update({"y": int(g.label == "positive")}) for g in reviews[split]]
    for split in ("train", "test")
)

model = Classifier(vocabulary)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(4):
    for batch in DataLoader(train, batch_size=25, shuffle=True):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(batch), batch.y).backward()
        optimizer.step()

batch = Batch.from_data_list(test)
print(f"Test accuracy: {(model(batch).argmax(1) == batch.y).float().mean():.2f}")
