"""Precision, recall and F1, and the counts of classes that they are computed from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

UNSEEN = "(not in training)"
"""The name of the class of all gold labels that training did not have."""


def precision_recall_f1(right: Any, gold: Any, predicted: Any) -> dict[str, Any]:
    """Return ``precision``, ``recall`` and ``f1`` from three counts: numbers, or tensors of them.

    If nothing is gold and nothing is predicted, all three are 1. If only one side is empty, they
    are 0.

    Args:
        right: How many items are both gold and predicted.
        gold: How many are gold.
        predicted: How many are predicted.
    """
    both_empty = gold + predicted == 0

    def ratio(part: Any, whole: Any) -> Any:
        return (part + both_empty) / (whole + (whole == 0))

    return {
        "precision": ratio(right, predicted),
        "recall": ratio(right, gold),
        "f1": ratio(2 * right, gold + predicted),
    }


class Decisions(NamedTuple):
    """A model's predictions beside the gold labels: a row for each labelled item.

    An item is a sentence, a pair, a word or a node.

    Attributes:
        gold: The gold label, as an index into the model's ``labels``. The index ``len(labels)``
            stands for a label that training did not have.
        predicted: The predicted label, as such an index.
        confidence: The model's probability of the predicted label.
        example: The index of the example to which the row belongs.
        examples: The number of examples.
        node: The row's node within its example, for tasks that label nodes.
    """

    gold: Tensor
    predicted: Tensor
    confidence: Tensor
    example: Tensor
    examples: int
    node: Tensor | None = None

    def counts(self, classes: int, *, by_example: bool = False) -> Tensor:
        """Count how often each class is predicted correctly, is gold, and is predicted.

        Returns:
            ``[1, 3 * (classes + 1)]``, with those three counts as consecutive blocks of columns.
                With ``by_example``, there is a row for each example.
        """
        size, rows = classes + 1, self.examples if by_example else 1
        first = self.example * size if by_example else 0
        gold, predicted = first + self.gold, first + self.predicted
        cells = gold[gold == predicted], gold, predicted
        each = [torch.bincount(ids, minlength=rows * size).view(rows, size) for ids in cells]
        return torch.cat(each, dim=1).double()


def macro_f1(counts: Tensor, weights: Tensor) -> Tensor:
    """Return the mean F1 over the classes that occur, for each row of ``weights``.

    Args:
        counts: The result of :meth:`Decisions.counts`.
        weights: ``[samples, rows]``, how often each sample counts each row of ``counts``.
    """
    right, gold, predicted = (weights @ counts).chunk(3, dim=1)
    f1 = precision_recall_f1(right, gold, predicted)["f1"]
    return f1.where(gold + predicted > 0, torch.nan).nanmean(1)


def by_class(labels: Sequence[str], decisions: Decisions) -> dict[str, dict[str, Any]]:
    """Return precision, recall and F1 for each class that is gold or predicted somewhere."""
    return scores_by_class(labels, decisions.counts(len(labels)))


def scores_by_class(labels: Sequence[str], totals: Tensor) -> dict[str, dict[str, Any]]:
    """As :func:`by_class`, from one row of :meth:`Decisions.counts`."""
    counts = totals.long().view(3, -1).T.tolist()
    return {
        label: precision_recall_f1(right, gold, predicted) | {"examples": gold}
        for label, (right, gold, predicted) in zip([*labels, UNSEEN], counts, strict=True)
        if gold + predicted
    }
