"""Class weights and per-class scores, for the tasks that choose among fixed labels."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data

from gtree.encoders.base import Encoder
from gtree.graph import NO_LABEL
from gtree.graph.plain import where
from gtree.support.options import Options, option
from gtree.tasks.base import Measure, Outputs, Task
from gtree.tasks.metrics import Decisions, macro_f1


class ClassOptions(Options):
    class_weights: Mapping[str, float] | str | None = option(
        None,
        "Weights of the classes in the loss: 'balanced' for the inverse of their frequencies, or "
        "a list such as rare=5,common=1.",
        flag=str,
    )
    verbatim_labels: bool | None = option(
        None, "Take each label as the name of one class, even if it looks like a list or a score."
    )


def _counts_by_example(model: "ClassTask", outputs: Outputs) -> Tensor:
    return model.f1_counts(model.decisions(outputs), by_example=True)


class ClassTask(Task):
    """The base of tasks with fixed ``labels``: adds class weights, macro-F1 and error lists.

    Args:
        encoder: Gives each node's state.
        **head: Must have ``labels``, and may have ``class_weights`` and ``label_counts``.
    """

    measures = MappingProxyType({"macro_f1": Measure(_counts_by_example, macro_f1)})
    weights: Tensor | None

    def __init__(self, encoder: Encoder, **head: Any) -> None:
        super().__init__(encoder, **head)
        self.labels: list[str] = head["labels"]
        weights = label_weights(
            self.labels, head.get("class_weights"), head.get("label_counts", {})
        )
        self.register_buffer("weights", weights, persistent=False)

    @staticmethod
    def plan_weights(counts: Mapping[str, int], settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the label counts as a part of ``head``, if balanced class weights need them."""
        is_needed = settings.get("class_weights") == "balanced"
        return {"label_counts": {k: n for k, n in counts.items() if k}} if is_needed else {}

    def decisions(self, outputs: Outputs) -> Decisions:
        """Return the predicted and gold labels, given the outputs joined over all batches."""
        raise NotImplementedError

    def summed_loss(self, logits: Tensor, gold: Tensor) -> Tensor:
        return cross_entropy(logits, gold, self.weights, reduction="sum")

    def example_scores(self, outputs: Outputs) -> Tensor:
        decisions = self.decisions(outputs)
        rows = decisions.example[decisions.gold == decisions.predicted], decisions.example
        return torch.stack(
            [torch.bincount(r, minlength=decisions.examples) for r in rows], 1
        ).double()

    def f1_counts(self, decisions: Decisions, *, by_example: bool = False) -> Tensor:
        """Return :meth:`Decisions.counts` for the classes over which macro-F1 is averaged."""
        return decisions.counts(len(self.labels), by_example=by_example)

    def macro_f1(self, outputs: Outputs) -> float:
        counts = self.f1_counts(self.decisions(outputs))
        return float(macro_f1(counts, counts.new_ones(1, 1)))


def node_labels(data: Data) -> list[str]:
    """Return ``node_y`` as a string for each node, which is empty where there is no label."""
    y = torch.as_tensor(data.node_y) if "node_y" in data else torch.zeros(0)
    if y.is_floating_point() or y.numel() != data.num_nodes:
        raise ValueError(
            f"{where(data)}'node_y' needs a class number for each node, or {NO_LABEL} for none."
        )
    return ["" if label == NO_LABEL else str(int(label)) for label in y.flatten().tolist()]


def label_weights(labels: list[str], given: Any, counts: Mapping[str, int]) -> Tensor | None:
    """Return the weight of each label for the setting ``class_weights``, if that is given."""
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
