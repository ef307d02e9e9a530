"""Any number of labels for each sentence or graph."""

from collections import Counter
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Batch, Data

from gtree.encoders.tree import TreeEncoder
from gtree.graph.plain import where
from gtree.tasks.base import Measure, Outputs, Task, as_text, listed, share
from gtree.tasks.classes import ClassOptions, label_weights
from gtree.tasks.classify.label_sets import labels_in, written_label
from gtree.tasks.explanation import Explanation, by_parts
from gtree.tasks.labels import folded, label_key, refuse_scores, review_labels, spellings
from gtree.tasks.metrics import macro_f1, precision_recall_f1
from gtree.tasks.types import Answer, Texts


def plan_label_sets(
    written: Sequence[Counter[str]], form: dict[str, Any], settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the head of a :class:`MultiLabelClassifier`, from the training and dev labels."""
    training, dev = (
        Counter(label for cell in cells.elements() for label in labels_in(cell, form))
        for cells in written
    )
    refuse_scores(training)
    name_of = spellings(training, dev)
    training, dev = (Counter(map(name_of.__getitem__, c.elements())) for c in (training, dev))
    if len(written[0]) < 2 or not training:
        raise ValueError(f"Training needs different labels, but all are {next(iter(written[0]))}.")
    review_labels(training, dev)
    labels = list(map(str, range(form["indicators"]))) if "indicators" in form else sorted(training)
    head = {"labels": labels, "lists": form}
    if settings.get("class_weights") == "balanced":  # Each label weighs as much as its absence.
        head["balance"] = {k: max(1.0, written[0].total() / n - 1) for k, n in training.items()}
    return head


class MultiLabelClassifier(Task):
    """Gives each sentence or graph all the labels that apply: ``classify`` on lists of labels.

    Each label has a sigmoid on the pooled state, and applies above one half. An example has a list
    as its ``label``, or a row of zeros and ones as ``y``. A gold label that training did not have
    counts as missed.

    Args:
        encoder: Gives each node's state.
        labels: The name of each label.
        lists: How the data writes a list, as :func:`list_form` has found.
        **rest: The settings of ``classify``. ``class_weights`` weighs the examples that have a
            label against those that lack it.
    """

    name = "classify"
    selection = "micro_f1"
    pools = True
    options = ClassOptions
    targets = ("y",)
    measures = MappingProxyType({"macro_f1": Measure(lambda m, out: m.counts(out), macro_f1)})
    encoder: TreeEncoder
    weights: Tensor | None

    def __init__(
        self, encoder: TreeEncoder, *, labels: list[str], lists: dict[str, Any], **rest: Any
    ) -> None:
        super().__init__(encoder, labels=labels, lists=lists, **rest)
        if rest.get("sentence_weight", 1) != 1:
            raise ValueError("sentence_weight is for labelled phrases, not for lists of labels.")
        self.labels = labels
        self._ids = {key(name): i for key in (label_key, folded) for i, name in enumerate(labels)}
        weights = label_weights(labels, rest.get("balance", rest.get("class_weights")), {})
        self.register_buffer("weights", weights, persistent=False)
        self.output = torch.nn.Linear(encoder.out_channels, len(labels))

    def encode(self, data: Data) -> Data:
        """``y`` has a 1 for each label that applies, and last the number of unknown labels."""
        written, y = written_label(data), torch.zeros(1, len(self.labels) + 1)
        try:
            labels = labels_in(written, self.head["lists"])
        except ValueError as error:
            raise ValueError(f"{where(data)}{error}") from None
        for label in set(labels):
            place = self._ids.get(folded(label), self._ids.get(label_key(label), -1))
            y[0, place] = y[0, place] + 1 if place < 0 else 1
        return self.encoder.encode(data, targets=False).update({"y": y})

    def forward(self, batch: Batch) -> Outputs:
        logits = self.output(self.encoder.pool(self.encoder(batch), batch)).float()
        return {"logits": logits} | ({"y": batch.y} if "y" in batch else {})

    def loss(self, outputs: Outputs) -> Tensor:
        logits, y = outputs["logits"], outputs["y"][:, :-1]
        each = binary_cross_entropy_with_logits(
            logits, y, pos_weight=self.weights, reduction="none"
        )
        return each.sum(1).mean()

    def counts(self, outputs: Outputs) -> Tensor:
        """For each example: which labels are right, gold and predicted, as blocks of columns."""
        gold, predicted = outputs["y"], torch.nn.functional.pad(outputs["logits"] > 0, (0, 1))
        return torch.cat([gold * predicted, gold, predicted], dim=1).double()

    def example_scores(self, outputs: Outputs) -> Tensor:
        """How many of each example's labels are right, gold and predicted."""
        return self.counts(outputs).view(len(outputs["y"]), 3, -1).sum(2)

    @staticmethod
    def weighted_score(rows: Tensor, weights: Tensor) -> Tensor:
        return precision_recall_f1(*(weights @ rows).unbind(1))["f1"]

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        rows = self.example_scores(outputs)
        once = rows.new_ones(1, len(rows))
        return {
            "micro_f1": float(self.weighted_score(rows, once)),
            "macro_f1": float(macro_f1(self.counts(outputs), once).nan_to_num(1.0)),
            "exact_match": share((rows == rows[:, :1]).all(1)),
        }

    def predict(self, inputs: Texts) -> list[Answer]:
        """Label texts, lists of words, or graphs.

        Each answer has ``text``; the ``labels`` that apply, the likeliest first; and the
        ``probabilities`` of all labels. A text without words gets none.
        """
        inputs = listed(inputs)
        trees = self.parse(inputs)
        runs = self.run([self.encoder.encode(tree, targets=False) for tree in trees])
        rows = [row for _, outputs in runs for row in outputs["logits"].sigmoid().tolist()]
        answers = []
        for text, tree, row in zip(inputs, trees, rows, strict=True):
            found = dict(zip(self.labels, row, strict=True)) if tree.num_nodes else {}
            labels = sorted((k for k in found if found[k] > 0.5), key=found.__getitem__)[::-1]
            answers.append({"text": as_text(text), "labels": labels, "probabilities": found})
        return answers

    def describe(self, answer: Answer) -> list[str]:
        shares = (f"{answer['probabilities'][label]:.3f}" for label in answer["labels"])
        return ["|".join(answer["labels"]) or "-", "|".join(shares) or "-", answer["text"]]

    def explain(self, given: Any) -> Explanation:
        """The nodes and edges show the probability of the likeliest label."""
        found = self.predict([given])[0]["probabilities"]
        top = max(found, key=found.__getitem__, default="")
        shown = by_parts(self, given, [0, 1], lambda a: {"score": a["probabilities"].get(top)})
        shown.caption += f". Colours: the probability of {top}." if top else ""
        return shown
