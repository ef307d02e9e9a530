"""A label for each pair of sentences, such as whether the first entails the second."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.encoders.tree import TreeEncoder
from gtree.graph.plain import where
from gtree.io.tables.examples import PAIR
from gtree.tasks.base import Outputs, share
from gtree.tasks.classes import ClassOptions
from gtree.tasks.classify import Classifier
from gtree.tasks.pairs.inputs import has_both, parse_pairs
from gtree.tasks.types import Answer, Pairs

_HIDDEN = 100


class Entailment(Classifier):
    """Labels a pair of sentences: the task ``entail``.

    Each sentence is encoded alone, as hL and hR, and one hidden layer compares the two.

    ::

        q = softmax(W relu(W1 [hL, hR, hL * hR, |hL - hR|] + b1) + b)

    An example is a pair from :func:`gtree.graph.join_pair`, with a ``label`` as for
    :class:`Classifier`.
    """

    name = "entail"
    selection = "accuracy"
    inputs = PAIR
    options = ClassOptions
    targets = ("y",)

    def __init__(self, encoder: TreeEncoder, **head: Any) -> None:
        super().__init__(encoder, **head)
        self.compare = torch.nn.Linear(4 * encoder.out_channels, _HIDDEN)
        self.output = torch.nn.Linear(_HIDDEN, len(self.labels))

    def encode(self, data: Data) -> Data:
        if "side" not in data:
            raise ValueError(f"{where(data)}an example must be a pair from join_pair.")
        return self.encoder.encode(data, targets=False).update({"y": self._class_of(data)})

    def forward(self, batch: Batch) -> Outputs:
        states = self.encoder.pool(self.encoder(batch), batch, sides=True)
        left, right = states[0::2], states[1::2]
        hidden = self.compare(torch.cat([left, right, left * right, (left - right).abs()], dim=1))
        return {"roots": self.output(hidden.relu())} | ({"y": batch.y} if "y" in batch else {})

    def loss(self, outputs: Outputs) -> Tensor:
        return self.summed_loss(outputs["roots"], outputs["y"]) / len(outputs["y"])

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        accuracy = share(self.example_scores(outputs)[:, 0])
        return {"accuracy": accuracy, "macro_f1": self.macro_f1(outputs)}

    def predict(self, inputs: Pairs) -> list[Answer]:  # type: ignore[override]
        """Label a list of pairs. Each side is a text, a list of words, or a graph.

        Each answer has ``text_a``, ``text_b``, ``label`` and ``probabilities``. The label is
        ``None`` if a side has no words.
        """
        texts, pairs = parse_pairs(self, inputs)
        runs = self.run([self.encoder.encode(pair, targets=False) for pair in pairs])
        logits = [row for _, outputs in runs for row in outputs["roots"]]
        nothing: dict[str, Any] = {"label": None, "probabilities": {}}
        return [
            shown | (self._verdict(row, self._sentence_ids) if has_both(pair) else nothing)
            for shown, pair, row in zip(texts, pairs, logits, strict=True)
        ]

    def describe(self, answer: Answer) -> list[str]:
        return [*super().describe(answer | {"text": answer["text_a"]}), answer["text_b"]]
