"""What the tasks share whose answer is one of some classes: weights, and scores by class."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data

from gtree.graph import NO_LABEL
from gtree.tasks.base import Measure, Outputs, Task, where
from gtree.tasks.encoder import Encoder


class Decisions(NamedTuple):
    """A row for each labelled sentence, pair, word or node.

    Attributes:
        gold, found: Places in the model's ``labels``. One past them is a label that it never saw.
        confidence: The model's probability of ``found``.
        example: To which of the ``examples`` the row belongs.
        node: Its node, where an example has several rows.
    """

    gold: Tensor
    found: Tensor
    confidence: Tensor
    example: Tensor
    examples: int
    node: Tensor | None = None

    def counts(self, classes: int, *, by_example: bool = False) -> Tensor:
        """``[1 or examples, 3 * (classes + 1)]``: how often each class is right, gold and found."""
        size, rows = classes + 1, self.examples if by_example else 1
        first = self.example * size * by_example
        cells = (first + self.gold)[self.gold == self.found], first + self.gold, first + self.found
        each = [torch.bincount(own, minlength=rows * size).view(rows, size) for own in cells]
        return torch.cat(each, dim=1).double()


def macro_f1(counts: Tensor, weights: Tensor) -> Tensor:
    """The mean F1 of the classes that are gold or found, for each row of ``weights``."""
    right, gold, found = (weights @ counts).chunk(3, dim=1)
    return (2 * right / (gold + found)).nanmean(1)


def _counts_by_example(model: "ClassTask", outputs: Outputs) -> Tensor:
    return model.f1_counts(model.decisions(outputs), by_example=True)


class ClassTask(Task):
    """A task with ``labels``. It gets class weights, macro-F1, and all of ``gtree.evaluate``.

    Args:
        encoder: Gives each node's state.
        **head: Has ``labels``, and perhaps ``class_weights`` and ``label_counts``.
    """

    measures: ClassVar[Mapping[str, Measure]] = {"macro_f1": Measure(_counts_by_example, macro_f1)}
    weights: Tensor | None

    def __init__(self, encoder: Encoder, **head: Any) -> None:
        super().__init__(encoder, **head)
        self.labels: list[str] = head["labels"]
        weights = _weights(self.labels, head.get("class_weights"), head.get("label_counts", {}))
        self.register_buffer("weights", weights, persistent=False)

    @staticmethod
    def plan_weights(counts: Mapping[str, int], settings: Mapping[str, Any]) -> dict[str, Any]:
        """What ``plan_head`` adds to the head, given how often each label occurs."""
        is_needed = settings.get("class_weights") == "balanced"
        return {"label_counts": {k: n for k, n in counts.items() if k}} if is_needed else {}

    def decisions(self, outputs: Outputs) -> Decisions:
        """From the results of ``forward``, joined over all batches."""
        raise NotImplementedError

    def summed_loss(self, logits: Tensor, gold: Tensor) -> Tensor:
        return cross_entropy(logits, gold, self.weights, reduction="sum")

    def example_scores(self, outputs: Outputs) -> Tensor:
        made = self.decisions(outputs)
        rows = made.example[made.gold == made.found], made.example
        return torch.stack([torch.bincount(r, minlength=made.examples) for r in rows], 1).double()

    def f1_counts(self, made: Decisions, *, by_example: bool = False) -> Tensor:
        """As :meth:`Decisions.counts`, for the classes over which macro-F1 is the mean."""
        return made.counts(len(self.labels), by_example=by_example)

    def macro_f1(self, outputs: Outputs) -> float:
        counts = self.f1_counts(self.decisions(outputs))
        return float(macro_f1(counts, counts.new_ones(1, 1)))


def node_labels(data: Data) -> list[str]:
    """``node_y`` as a string for each node, which is empty where there is no label."""
    y = torch.as_tensor(data.node_y) if "node_y" in data else torch.zeros(0)
    if y.is_floating_point() or y.numel() != data.num_nodes:
        raise ValueError(
            f"{where(data)}'node_y' needs a class number for each node, or {NO_LABEL} for none."
        )
    return ["" if label == NO_LABEL else str(int(label)) for label in y.flatten().tolist()]


def _weights(labels: list[str], given: Any, counts: Mapping[str, int]) -> Tensor | None:
    if given is None:
        return None
    if given == "balanced":
        given = {label: sum(counts.values()) / len(counts) / n for label, n in counts.items()}
    try:
        if isinstance(given, str):
            given = dict(part.rsplit("=", 1) for part in given.split(","))
        weights = {str(label).strip(): float(weight) for label, weight in given.items()}
    except (ValueError, TypeError, AttributeError):
        raise ValueError(
            f"class_weights must be 'balanced', or as in 'rare=5,common=1'; got {given!r}."
        ) from None
    for label, weight in weights.items():
        if label not in labels or not 0 <= weight < math.inf:
            raise ValueError(
                f"class_weights needs labels of {labels}, and weights of 0 or more; got "
                f"{label}={weight}."
            )
    return torch.tensor([weights.get(label, 1.0) for label in labels])
