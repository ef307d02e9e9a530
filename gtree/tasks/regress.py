"""A number for each sentence."""

from collections.abc import Iterable, Sequence
from statistics import fmean, pstdev
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.encoders.tree import TreeEncoder
from gtree.graph.plain import where
from gtree.io.tables.examples import TEXT
from gtree.tasks.base import Outputs, as_text, listed
from gtree.tasks.explanation import Explanation, by_parts
from gtree.tasks.scored import ScoredTask, score_text
from gtree.tasks.types import Answer, Texts


class Regressor(ScoredTask):
    """Predicts a number for each sentence or graph: the task ``regress``.

    One linear layer reads the pooled state, and is trained on squared error. An example has its
    score in ``y``. The layer learns standardised scores, so their scale does not matter.

    Args:
        encoder: Gives each node's state.
        mean: The mean of the training scores.
        spread: The standard deviation of the training scores.
    """

    name = "regress"
    inputs = TEXT
    pools = True
    defaults: ClassVar[dict[str, Any]] = {"optimizer": "adam", "lr": 0.002}
    encoder: TreeEncoder

    def __init__(self, encoder: TreeEncoder, *, mean: float = 0.0, spread: float = 1.0) -> None:
        super().__init__(encoder, mean=mean, spread=spread)
        self.output = torch.nn.Linear(encoder.out_channels, 1)

    @classmethod
    def plan_head(cls, splits: Sequence[Iterable[Data]], **settings: Any) -> dict[str, Any]:
        scores = [_score(data) for data in splits[0]]
        if min(scores) == max(scores):
            raise ValueError(f"Training needs different scores, but all are {scores[0]}.")
        return {"mean": fmean(scores), "spread": pstdev(scores)}

    def encode(self, data: Data) -> Data:
        return self.encoder.encode(data, targets=False).update({"y": torch.tensor(_score(data))})

    def forward(self, batch: Batch) -> Outputs:
        states = self.encoder.pool(self.encoder(batch), batch)
        score = self.output(states).squeeze(1).float() * self.head["spread"] + self.head["mean"]
        return {"score": score} | ({"y": batch.y} if "y" in batch else {})

    def loss(self, outputs: Outputs) -> Tensor:
        return ((outputs["score"] - outputs["y"]) / self.head["spread"]).square().mean()

    def predict(self, inputs: Texts) -> list[Answer]:
        """Score texts, lists of words, or graphs.

        Each answer has ``text`` and ``score``, which is ``None`` for a text without words.
        """
        inputs = listed(inputs)
        trees = self.parse(inputs)
        runs = self.run([self.encoder.encode(tree, targets=False) for tree in trees])
        scores = [score for _, outputs in runs for score in outputs["score"].tolist()]
        return [
            {"text": as_text(text), "score": score if tree.num_nodes else None}
            for text, tree, score in zip(inputs, trees, scores, strict=True)
        ]

    def describe(self, answer: Answer) -> list[str]:
        return [score_text(answer["score"]), answer["text"]]

    def explain(self, given: Any) -> Explanation:
        scale = [self.head["mean"] + reach * self.head["spread"] for reach in (-2, 2)]
        return by_parts(self, given, scale)


def _score(data: Data) -> float:
    y = torch.as_tensor(data.y) if "y" in data else torch.zeros(0)
    if y.numel() != 1 or not y.isfinite():
        raise ValueError(f"{where(data)}an example needs a score in 'y': one finite number.")
    return float(data.y)
