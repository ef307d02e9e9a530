"""F1 as relation extraction counts it: without the label for no relation, and by relation."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor

from gtree.tasks.metrics import Decisions, macro_f1, precision_recall_f1

_NO_RELATION = ("other", "no_relation", "no relation", "no-relation", "na", "none")
_DIRECTED = re.compile(r"(.*\S)\s*\((e1,\s*e2|e2,\s*e1)\)", re.IGNORECASE)


def relation_counts(labels: Sequence[str], counts: Tensor) -> Tensor:
    """Regroup :meth:`Decisions.counts` by relation.

    A relation's two directions are pooled, and the wrong direction is a miss. The label for no
    relation is left out, as are relations that are never gold. Where the labels have neither
    directions nor such a label, the counts stay as they are.
    """
    names = [match[1] if (match := _DIRECTED.fullmatch(label)) else label for label in labels]
    if names == list(labels) and not has_no_relation(labels):
        return counts
    relations = sorted({name for name in names if name.lower() not in _NO_RELATION})
    pooling = counts.new_tensor([[name == r for r in relations] + [False] for name in names])
    unseen = counts.new_tensor([[0] * len(relations) + [1]])
    pooled = counts.unflatten(1, (3, -1)) @ torch.cat([pooling, unseen])
    return (pooled * (pooled[:, 1].sum(0) > 0)).flatten(1)


def has_no_relation(labels: Sequence[str]) -> bool:
    return any(label.lower() in _NO_RELATION for label in labels)


def micro_f1(labels: Sequence[str], counts: Tensor) -> float:
    """TACRED's score: F1 over all examples of a relation, and all answers that name one."""
    named = [label.lower() not in _NO_RELATION for label in labels] + [True]
    return precision_recall_f1(*counts.view(3, -1)[:, named].sum(1).tolist())["f1"]


def semeval_f1(gold: Sequence[str], predicted: Sequence[str | None]) -> float:
    """The official score of SemEval-2010 Task 8, as a fraction of 1.

    Args:
        gold: Labels such as ``Cause-Effect(e2,e1)`` and ``Other``.
        predicted: The predicted label for each gold one. ``None`` marks a skipped example.
    """
    if len(gold) != len(predicted) or not gold:
        raise ValueError(f"Give one answer for each gold label, got {len(predicted)}, {len(gold)}.")
    answers = [label or "Other" for label in predicted]
    labels = sorted({*gold, *answers, "Other"})
    ids = (torch.tensor(list(map(labels.index, side))) for side in (gold, answers))
    decisions = Decisions(next(ids), next(ids), torch.ones(len(gold)), torch.arange(len(gold)), 1)
    counts = relation_counts(labels, decisions.counts(len(labels)))
    return float(macro_f1(counts, counts.new_ones(1, 1)))
