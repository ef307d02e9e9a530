"""Training with Lightning and PyG's LightningDataset. Needs: pip install lightning"""

import lightning
import torch
from torch_geometric.data import Batch
from torch_geometric.data.lightning import LightningDataset

from gtree.datasets import load_reviews
from gtree.nn import ChildSumTreeLSTM, WordEmbedding, root_pool
from gtree.transforms import Vocabulary


class Classifier(lightning.LightningModule):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.words = WordEmbedding(vocabulary, 32)
        self.tree = ChildSumTreeLSTM(32, 32)
        self.output = torch.nn.Linear(32, 2)

    def forward(self, batch: Batch) -> torch.Tensor:
        h = self.tree(self.words(batch.word_id), batch.edge_index)
        return self.output(root_pool(h, batch.edge_index, batch.batch, batch.num_graphs))

    def training_step(self, batch: Batch) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(self(batch), batch.y)

    def test_step(self, batch: Batch) -> None:
        accuracy = (self(batch).argmax(1) == batch.y).float().mean()
        self.log("accuracy", accuracy, batch_size=batch.num_graphs)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.01)


lightning.seed_everything(0)
reviews = load_reviews()
vocabulary = Vocabulary.from_graphs(reviews["train"], lowercase=True)
train, test = (
    [vocabulary(data).update({"y": int(data.label == "positive")}) for data in reviews[split]]
    for split in ("train", "test")
)
data = LightningDataset(train, test_dataset=test, batch_size=25)

model = Classifier(vocabulary)
trainer = lightning.Trainer(max_epochs=4, devices=1, logger=False, enable_checkpointing=False)
trainer.fit(model, data)
print(f"Test accuracy: {trainer.test(model, data, verbose=False)[0]['accuracy']:.2f}")
