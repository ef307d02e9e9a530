"""Where a model goes wrong: scores by class, a confusion matrix, and the wrong examples."""

from collections.abc import Sequence
from typing import Any

import torch
from torch_geometric.data import Data

from gtree.graph.marks import span_nodes
from gtree.graph.pairs import split_pair
from gtree.support.progress import note
from gtree.tasks import MultiLabelClassifier
from gtree.tasks.base import Outputs, as_text
from gtree.tasks.metrics import UNSEEN, Decisions, by_class, macro_f1, scores_by_class


def judge(model: Any, examples: Sequence[Data], outputs: Outputs) -> dict[str, Any]:
    """Return the error analysis of :func:`gtree.evaluate`.

    A task with classes gets ``classes``, ``confusion``, ``always`` and ``errors``. A task that
    predicts a score gets only ``errors``.
    """
    if isinstance(model, MultiLabelClassifier):
        return _judge_lists(model, examples, outputs)
    if not hasattr(model, "decisions"):
        return {"errors": _far_off(model, examples, outputs)}
    decisions, labels = model.decisions(outputs), [*model.labels, UNSEEN]
    if unseen := int((decisions.gold == len(model.labels)).sum()):
        if unseen == len(decisions.gold):
            raise ValueError(f"No label of this data is one of the model's, {model.labels[:20]}.")
        note(f"{unseen:,} labels did not occur in training, and count as wrong.")
    classes = by_class(model.labels, decisions)
    shown, size = [labels.index(label) for label in classes], len(labels)
    matrix = torch.bincount(decisions.gold * size + decisions.predicted, minlength=size**2).view(
        size, size
    )
    return {
        "classes": classes,
        "confusion": {"labels": list(classes), "counts": matrix[shown][:, shown].tolist()},
        "always": one_label_scores(model, decisions),
        "errors": _wrong(examples, decisions, labels),
    }


def one_label_scores(model: Any, decisions: Decisions) -> dict[str, Any]:
    """The ``accuracy`` and ``macro_f1`` of always giving the commonest gold ``label``."""
    labels = model.labels
    commonest = int(decisions.gold.bincount(minlength=len(labels))[: len(labels)].argmax())
    always = decisions._replace(predicted=torch.full_like(decisions.predicted, commonest))
    counts = model.f1_counts(always) if hasattr(model, "f1_counts") else always.counts(len(labels))
    return {
        "label": labels[commonest],
        "accuracy": int((decisions.gold == commonest).sum()) / len(decisions.gold),
        "macro_f1": float(macro_f1(counts, counts.new_ones(1, 1))),
    }


def _wrong(
    examples: Sequence[Data], decisions: Decisions, labels: list[str]
) -> list[dict[str, Any]]:
    order = decisions.confidence.argsort(descending=True, stable=True)
    errors = []
    for row in order[(decisions.gold != decisions.predicted)[order]].tolist():
        number = int(decisions.example[row])
        error = _about(examples[number], number)
        if decisions.node is not None:
            node = int(decisions.node[row])
            error |= {"node": node, "word": examples[number].words[node]}
        error |= {
            "label": labels[decisions.gold[row]],
            "predicted": labels[decisions.predicted[row]],
        }
        errors.append(error | {"confidence": float(decisions.confidence[row])})
    return errors


def _judge_lists(model: Any, examples: Sequence[Data], outputs: Outputs) -> dict[str, Any]:
    """The examples whose labels are not all right come in the order of their worst label."""
    labels, counts, gold = [*model.labels, UNSEEN], model.counts(outputs), outputs["y"]
    if unseen := int(gold[:, -1].sum()):
        note(f"{unseen:,} labels did not occur in training, and count as missed.")
    predicted = counts.chunk(3, dim=1)[2]
    confidence = (outputs["logits"].sigmoid() - gold[:, :-1]).abs().amax(1)
    order, errors = confidence.argsort(descending=True, stable=True), []
    for i in order[(gold != predicted).any(1)[order]].tolist():
        error = _about(examples[i], i)
        for key, rows in (("label", gold), ("predicted", predicted)):
            error[key] = [labels[place] for place in rows[i].nonzero().flatten().tolist()]
        errors.append(error | {"confidence": float(confidence[i])})
    return {"classes": scores_by_class(model.labels, counts.sum(0)), "errors": errors}


def _far_off(model: Any, examples: Sequence[Data], outputs: Outputs) -> list[dict[str, Any]]:
    """Every example or node with a score, the one with the greatest error first."""
    gold, predicted = outputs["y"].tolist(), outputs["score"].tolist()
    rows = [_about(data, number) for number, data in enumerate(examples)]
    if "node" in outputs:
        numbers = torch.repeat_interleave(outputs["sizes"]).tolist()
        nodes = zip(numbers, outputs["node"].tolist(), strict=True)
        rows = [rows[number] | {"node": node} for number, node in nodes]
    order = model.errors(outputs).argsort(descending=True, stable=True).tolist()
    return [rows[i] | {"label": gold[i], "predicted": predicted[i]} for i in order]


def _about(data: Data, number: int) -> dict[str, Any]:
    texts = {"text": as_text(data)}
    if "span_mask" in data:
        spans = (as_text([data.words[node] for node in nodes]) for nodes in span_nodes(data))
        texts |= {f"span{number}": words for number, words in enumerate(spans, 1)}
    if "side" in data:
        cut = int((data.side == 0).sum())
        sides = split_pair(data) if "notation" in data else (data.words[:cut], data.words[cut:])
        texts = dict(zip(("text_a", "text_b"), map(as_text, sides), strict=True))
    return {"example": number, "source": data.get("source", ""), **texts}
