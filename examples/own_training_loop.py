"""A Tree-LSTM classifier in plain PyTorch, on PyG's stock loader."""

import torch
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader

from gtree.datasets import load_reviews
from gtree.nn import ChildSumTreeLSTM, root_pool
from gtree.transforms import Vocabulary


class Classifier(torch.nn.Module):
    def __init__(self, num_words: int) -> None:
        super().__init__()
        self.words = torch.nn.Embedding(num_words, 32)
        torch.nn.init.normal_(self.words.weight, std=0.1)
        self.tree = ChildSumTreeLSTM(32, 32)
        self.output = torch.nn.Linear(32, 2)

    def forward(self, batch: Batch) -> torch.Tensor:
        h = self.tree(self.words(batch.word_id), batch.edge_index)
        return self.output(root_pool(h, batch.edge_index, batch.batch, batch.num_graphs))


torch.manual_seed(0)
reviews = load_reviews()  # For your own sentences: gtree.from_text(texts)
vocabulary = Vocabulary.from_graphs(reviews["train"], lowercase=True)
train, test = (
    [vocabulary(data).update({"y": int(data.label == "positive")}) for data in reviews[split]]
    for split in ("train", "test")
)

model = Classifier(vocabulary.num_words)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(4):
    for batch in DataLoader(train, batch_size=25, shuffle=True):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(batch), batch.y).backward()
        optimizer.step()

batch = Batch.from_data_list(test)
print(f"Test accuracy: {(model(batch).argmax(1) == batch.y).float().mean():.2f}")
