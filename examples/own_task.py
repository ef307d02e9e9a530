"""A task, a layer and a data set of your own: at which node does the heaviest path end?

gtree --plugin own_task.py train point weighted-trees --layer sum-down --out model
"""

import tempfile
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import scatter, softmax

import gtree
from gtree.tasks import Options, Task, TreeEncoder, option


def weighted_trees(split: str) -> list[Data]:
    draw, graphs = torch.Generator().manual_seed(len(split)), []
    for _ in range(400 if split == "train" else 100):
        parents = (torch.rand(7, generator=draw) * torch.arange(1, 8)).long()
        x = torch.rand(8, 1, generator=draw)
        total = x.flatten().clone()
        for node, parent in enumerate(parents, 1):
            total[node] += total[parent]
        edge_index = torch.stack([torch.arange(1, 8), parents])  # child -> parent
        graphs.append(Data(x=x, edge_index=edge_index, y=total.argmax()))
    return graphs


class SumDown(gtree.nn.TreeConv):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, flow="target_to_source")
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def update(self, inputs: Tensor, x: Tensor) -> Tensor:
        return inputs + self.linear(x)


class PointOptions(Options):
    sharpness: float = option(4.0, "Multiplies the nodes' scores before the softmax.")


@gtree.register_task
class Point(Task):
    name, selection, options = "point", "accuracy", PointOptions
    defaults: ClassVar[dict[str, Any]] = {"hidden": 16, "optimizer": "adam", "lr": 0.01}
    encoder: TreeEncoder

    def __init__(self, encoder: TreeEncoder, **head: Any) -> None:
        super().__init__(encoder, **head)
        self.output = torch.nn.Linear(encoder.out_channels, 1)

    def encode(self, data: Data) -> Data:
        return self.encoder.encode(data)

    def forward(self, batch: Data) -> dict[str, Tensor]:
        scores = self.head["sharpness"] * self.output(self.encoder(batch)).squeeze(1)
        p = softmax(scores, batch.batch)
        if "y" not in batch:
            return {"node": p.argmax()}  # predict passes one graph at a time.
        return {"gold": p[batch.ptr[:-1] + batch.y], "best": scatter(p, batch.batch, reduce="max")}

    def loss(self, outputs: dict[str, Tensor]) -> Tensor:
        return -outputs["gold"].clamp(min=1e-9).log().mean()

    def example_scores(self, outputs: dict[str, Tensor]) -> Tensor:
        right = (outputs["gold"] == outputs["best"]).double()
        return torch.stack([right, torch.ones_like(right)], dim=1)  # (correct, total)


gtree.register_layer("sum-down", SumDown)
gtree.register_dataset("weighted-trees", weighted_trees, tasks=["point"])

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        gtree.train("point", "weighted-trees", layer="sum-down", out=folder, resume=True)
        print(gtree.load(folder).evaluate(weighted_trees("test")))
