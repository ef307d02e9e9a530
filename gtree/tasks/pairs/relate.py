"""How closely two sentences are related, with the head of Tai, Socher and Manning (2015)."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import kl_div
from torch_geometric.data import Batch, Data

from gtree.encoders.magnitudes import on_scale
from gtree.encoders.tree import TreeEncoder
from gtree.graph.plain import where
from gtree.io.tables.examples import PAIR
from gtree.tasks.base import Outputs
from gtree.tasks.pairs.inputs import has_both, parse_pairs
from gtree.tasks.regress.targets import graph_score
from gtree.tasks.scale import Scale, plan_scale
from gtree.tasks.scored import ScoredTask, score_text
from gtree.tasks.types import Answer, Pairs


class Relatedness(ScoredTask):
    """Scores how closely two sentences are related: the task ``relate``.

    The score is the mean of a distribution q over evenly spaced grades r. hL and hR are the
    states of the two sentences.

    ::

        hidden = sigmoid(W1 (hL * hR) + W2 |hL - hR| + b)
        q      = softmax(W hidden + b)
        score  = r . q
        loss   = KL(p || q)      p lies on the two grades next to y, so that r . p = y

    Args:
        encoder: Encodes both sentences.
        low: The lowest grade.
        high: The highest grade.
        grades: How many grades there are.
        hidden: The size of the hidden layer.
        unit, floor: As for :class:`gtree.tasks.scale.Scale`. With a unit, the grades lie on its log
            scale.
        **rest: The setting ``scale``.
    """

    name = "relate"
    inputs = PAIR
    pools = True
    encoder: TreeEncoder

    def __init__(
        self,
        encoder: TreeEncoder,
        *,
        low: float = 1,
        high: float = 5,
        grades: int = 5,
        hidden: int = 50,
        unit: float | None = None,
        floor: float | None = None,
        **rest: Any,
    ) -> None:
        head = {"low": low, "high": high, "grades": grades, "hidden": hidden}
        scaling = Scale(unit=unit or 0.0, floor=floor)
        super().__init__(encoder, scaling, **head, unit=unit, floor=floor, **rest)
        self.grades: Tensor
        self.register_buffer("grades", torch.linspace(low, high, grades), persistent=False)
        self.compare = torch.nn.Linear(2 * encoder.out_channels, hidden)
        self.output = torch.nn.Linear(hidden, grades)

    @classmethod
    def plan_head(cls, splits: Sequence[Iterable[Data]], **settings: Any) -> dict[str, Any]:
        scores = np.array([_score(data) for split in splits for data in split])
        planned = plan_scale(scores, settings.get("scale"))
        scaled = on_scale(scores, [planned.get("unit", 0.0)])
        grades = {"low": math.floor(scaled.min()), "high": math.ceil(scaled.max())}
        return grades | {key: planned[key] for key in ("unit", "floor") if key in planned}

    def encode(self, data: Data) -> Data:
        return self.encoder.encode(data).update({"y": torch.tensor(_score(data))})

    def forward(self, batch: Batch) -> Outputs:
        roots = self.encoder.pool(self.encoder(batch), batch, sides=True)
        left, right = roots[0::2], roots[1::2]
        hidden = self.compare(torch.cat([left * right, (left - right).abs()], dim=1)).sigmoid()
        log_q = self.output(hidden).log_softmax(1)
        targets = {"y": batch.y} if "y" in batch else {}
        return {"log_q": log_q, "score": self.scale(log_q.exp() @ self.grades), **targets}

    def target(self, y: Tensor) -> Tensor:
        """The paper's sparse distribution p for each score."""
        step = self.grades[1] - self.grades[0]
        return (1 - (self.scale.logs(y).unsqueeze(1) - self.grades).abs() / step).clamp(min=0)

    def loss(self, outputs: Outputs) -> Tensor:
        return kl_div(outputs["log_q"], self.target(outputs["y"]), reduction="batchmean")

    def predict(self, inputs: Pairs) -> list[Answer]:  # type: ignore[override]
        """Score a list of pairs. Each side is a text, a list of words, or a graph.

        Each answer has ``text_a``, ``text_b`` and ``score``, which is ``None`` if a side has no
        words.
        """
        texts, pairs = parse_pairs(self, inputs)
        runs = self.run([self.encoder.encode(pair) for pair in pairs])
        scores = [score for _, outputs in runs for score in outputs["score"].tolist()]
        return [
            shown | {"score": score if has_both(pair) else None}
            for shown, pair, score in zip(texts, pairs, scores, strict=True)
        ]

    def describe(self, answer: Answer) -> list[str]:
        return [score_text(answer["score"]), answer["text_a"], answer["text_b"]]


def _score(data: Data) -> float:
    if "side" not in data or "y" not in data:
        raise ValueError(f"{where(data)}an example must be a pair from join_pair, with a score y.")
    if (y := graph_score(data)).dim():
        raise ValueError(f"{where(data)}the score of a pair is one number, not a vector.")
    return float(y)
