"""A label for each sentence, and for each phrase where the training trees have them."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.encoders.tree import TreeEncoder
from gtree.graph import NO_LABEL, root_mask
from gtree.graph.plain import where
from gtree.graph.spans import token_spans
from gtree.io.tables.examples import TEXT
from gtree.support.options import POSITIVE, Options, option
from gtree.support.progress import note
from gtree.tasks.base import Outputs, Task, as_text, listed, share
from gtree.tasks.classes import ClassOptions, ClassTask, Decisions, node_labels
from gtree.tasks.classify.label_sets import list_form, written_label
from gtree.tasks.classify.multilabel import MultiLabelClassifier, plan_label_sets
from gtree.tasks.explanation import Explanation, by_parts
from gtree.tasks.labels import (
    folded,
    label_key,
    note_imbalance,
    refuse_scores,
    review_labels,
    same_number,
    spellings,
)
from gtree.tasks.types import Answer, Texts


class ClassifyOptions(ClassOptions):
    sentence_weight: float = option(
        1.0, "Weight of a whole sentence in the loss. Each labelled phrase has weight 1.", POSITIVE
    )


class Classifier(ClassTask):
    """Labels a sentence or graph, and optionally its phrases: the task ``classify``.

    One softmax layer reads the root and every labelled node. An example has a ``label`` string and
    perhaps ``node_labels``, or class numbers in ``y`` and perhaps ``node_y``. The loss is summed
    over labelled nodes and divided by the number of sentences.

    Args:
        encoder: Gives each node's state.
        labels: The name of each class.
        sentence_labels: The classes that a whole sentence may have.
        numbered: Whether data may also give a class by its index in ``labels``.
        phrases: Whether training had labels below the root.
        polarity: -1, 0 or 1 for each class. If given, the metrics include the accuracy of telling
            negative from positive.
        sentence_weight: The weight of a whole sentence in the loss. A phrase has weight 1.
        **rest: ``untrained``, the labels that only the dev data had, which the model never
            predicts; and the class weights of :class:`ClassTask`.
    """

    name = "classify"
    selection = "root_accuracy"
    inputs = TEXT
    pools = True
    options: ClassVar[type[Options]] = ClassifyOptions
    targets: ClassVar[tuple[str, ...]] = "y", "node_y"
    encoder: TreeEncoder

    def __init__(
        self,
        encoder: TreeEncoder,
        *,
        labels: list[str],
        sentence_labels: list[str],
        numbered: bool = False,
        phrases: bool = False,
        polarity: list[int] | None = None,
        sentence_weight: float = 1.0,
        **rest: Any,
    ) -> None:
        super().__init__(
            encoder,
            labels=labels,
            sentence_labels=sentence_labels,
            numbered=numbered,
            phrases=phrases,
            polarity=polarity,
            sentence_weight=sentence_weight,
            **rest,
        )
        self.phrases, self.polarity = phrases, polarity
        given = set(sentence_labels) - set(rest.get("untrained", ()))
        self._sentence_ids = [i for i, label in enumerate(labels) if label in given]
        self._ids = {str(i): i for i in range(len(labels)) if numbered}
        for key in (label_key, folded):
            self._ids |= {key(label): i for i, label in enumerate(labels)}
        self.output = torch.nn.Linear(encoder.out_channels, len(labels))

    @classmethod
    def build(cls, encoder: Any, **head: Any) -> Task:
        return (MultiLabelClassifier if "lists" in head else cls)(encoder, **head)

    @classmethod
    def plan_head(cls, splits: Sequence[Iterable[Data]], **settings: Any) -> dict[str, Any]:
        at_roots, below = (Counter[str](), Counter[str]()), set[str]()
        for number, split in enumerate(splits):
            for data in split:
                at_roots[min(number, 1)][written_label(data)] += 1
                below.update(_phrase_labels(data))
        below.discard("")
        names = getattr(splits[0], "labels", None)
        if names is None and not settings.get("verbatim_labels"):
            if cls is Classifier and (form := list_form(at_roots[0])) is not None:
                if below:
                    note(
                        "the labels of phrases are not used, since the texts have lists of labels."
                    )
                return plan_label_sets(at_roots, form, settings)
            refuse_scores(at_roots[0])
        if names is None:
            name_of = spellings(*at_roots)
        else:
            name_of = {y: _named(y, names) for y in (*at_roots[0], *at_roots[1])}
        counts, dev = (
            Counter(name_of[label] for label in written.elements()) for written in at_roots
        )
        if names is None:
            sentence_labels = sorted(counts | dev)
            keys = {label_key(label): label for label in (*sorted(below), *sentence_labels)}
            labels = sorted(keys.values())
            if lone := [label for label in sentence_labels if counts[label] + dev[label] == 1]:
                note(f"labels with only one example, perhaps mistyped: {str(lone[:10])[1:-1]}")
        else:
            labels = list(names)
            sentence_labels = list(dict.fromkeys(name_of[y] for y in sorted(name_of)))
        review_labels(counts, dev)
        if len(counts) < 2 and not (below and len(sentence_labels) > 1):
            raise ValueError(f"Training needs two or more labels, found only {sorted(counts)}.")
        if settings.get("class_weights") is None:
            note_imbalance(counts)
        untrained = [] if below else sorted(dev.keys() - counts.keys())
        return {
            "labels": labels,
            "sentence_labels": sentence_labels,
            "numbered": names is not None,
            "phrases": bool(below),
            "polarity": getattr(splits[0], "polarity", None),
            **({"untrained": untrained} if untrained else {}),
        } | cls.plan_weights(counts, settings)

    def encode_examples(self, examples: Any) -> Sequence[Data]:
        if list(getattr(examples, "labels", self.labels)) != self.labels:
            raise ValueError(f"The data has the labels {examples.labels}, the model {self.labels}.")
        return super().encode_examples(examples)

    def encode(self, data: Data) -> Data:
        y = self._class_of(data)
        if given := _phrase_labels(data):
            ids = {label: self._id(label, data) if label else NO_LABEL for label in set(given)}
            data = copy.copy(data).update({"node_y": torch.tensor([ids[label] for label in given])})
        encoded = self.encoder.encode(data).update({"y": y})
        if "node_y" not in encoded:
            encoded.node_y = torch.full((encoded.num_nodes,), NO_LABEL)
            return encoded
        roots = root_mask(encoded.edge_index, encoded.num_nodes)
        if roots.sum() == 1:
            encoded.node_y[roots] = NO_LABEL  # The root counts once, as the sentence.
        return encoded

    def forward(self, batch: Batch) -> Outputs:
        h = self.encoder(batch)
        nodes, pool = self.output(h), self.encoder.pool
        roots = pool(nodes, batch) if self.encoder.reads_roots else self.output(pool(h, batch))
        targets = {key: batch[key] for key in ("y", "node_y") if key in batch}
        return {"roots": roots, "nodes": nodes, **targets}

    def loss(self, outputs: Outputs) -> Tensor:
        sentences = self.summed_loss(outputs["roots"], outputs["y"])
        phrases = self.summed_loss(outputs["nodes"], outputs["node_y"])
        return (self.head["sentence_weight"] * sentences + phrases) / len(outputs["y"])

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        scores = {"root_accuracy": share(self.example_scores(outputs)[:, 0])}
        scores["macro_f1"] = self.macro_f1(outputs)
        levels = {"root": (outputs["roots"], outputs["y"])}
        marked = outputs["node_y"] != NO_LABEL
        if marked.any():
            logits = torch.cat([outputs["roots"], outputs["nodes"][marked]])
            gold = torch.cat([outputs["y"], outputs["node_y"][marked]])
            levels["node"] = logits, gold
            scores["node_accuracy"] = share(logits.argmax(1) == gold)
        if self.polarity is not None:
            sign = torch.tensor(self.polarity)
            for level, (logits, gold) in levels.items():
                right = (logits.softmax(1) * sign).sum(1).sign() == sign[gold]
                if sign[gold].any():
                    scores[f"binary_{level}_accuracy"] = share(right[sign[gold] != 0])
        return scores

    def decisions(self, outputs: Outputs) -> Decisions:
        ids, gold = torch.tensor(self._sentence_ids), outputs["y"]
        logits = outputs["roots"][:, ids].float()
        confidence = logits.softmax(1).amax(1)
        return Decisions(
            gold, ids[logits.argmax(1)], confidence, torch.arange(len(gold)), len(gold)
        )

    def predict(self, inputs: Texts, *, phrases: bool = False) -> list[Answer]:
        """Label texts, lists of words, or graphs.

        Each answer has ``text``, ``label`` and ``probabilities``; a text without words gets
        the label ``None``. With ``phrases``, it also lists the label of every subtree.
        """
        if phrases and not self.phrases:
            raise ValueError("This model was trained on sentence labels only, not on phrases.")
        inputs = listed(inputs)
        trees = [self.encoder.reshape(data) for data in self.parse(inputs)]
        logits: list[tuple[Tensor, Tensor]] = []
        for batch, out in self.run([self.encoder.encode(tree, targets=False) for tree in trees]):
            logits += zip(out["roots"], out["nodes"].split(batch.ptr.diff().tolist()), strict=True)

        answers = []
        for text, tree, (root, nodes) in zip(inputs, trees, logits, strict=True):
            answer: dict[str, Any] = {"text": as_text(text), "label": None, "probabilities": {}}
            if tree.num_nodes:
                answer |= self._verdict(root, self._sentence_ids)
            answers.append(answer | ({"phrases": self._phrases(tree, nodes)} if phrases else {}))
        return answers

    def describe(self, answer: Answer) -> list[str]:
        if answer["label"] is None:
            return ["-", "-", answer["text"]]
        return [answer["label"], f"{answer['probabilities'][answer['label']]:.3f}", answer["text"]]

    def explain(self, given: Any) -> Explanation:
        if len(self.inputs) > 1:
            return super().explain(given)
        return by_parts(self, given, self.labels)

    def _phrases(self, tree: Data, logits: Tensor) -> list[dict[str, Any]]:
        return [
            {"text": as_text(tree.words[start:end]), "start": start, "end": end}
            | self._verdict(row, list(range(len(self.labels))))
            for (start, end), row in zip(token_spans(tree), logits, strict=True)
        ]

    def _verdict(self, logits: Tensor, ids: list[int]) -> dict[str, Any]:
        shares = logits[ids].softmax(0)
        probabilities = {self.labels[i]: p for i, p in zip(ids, shares.tolist(), strict=True)}
        return {"label": self.labels[ids[int(shares.argmax())]], "probabilities": probabilities}

    def _class_of(self, data: Data) -> Tensor:
        return torch.tensor(self._id(written_label(data), data))

    def _id(self, label: str, data: Data) -> int:
        for key in (folded, label_key, lambda _: folded(same_number(label, self.labels) or label)):
            if key(label) in self._ids:
                return self._ids[key(label)]
        raise ValueError(f"{where(data)}the label {label!r} is not one of {self.labels}.")


def _phrase_labels(data: Data) -> list[str]:
    if "node_y" in data:
        return node_labels(data)
    return data.get("node_labels", [])


def _named(label: str, names: Sequence[str]) -> str:
    """A data set with named classes gives each by its number."""
    if label.isdecimal() and int(label) < len(names):
        return names[int(label)]
    if label not in names:
        raise ValueError(f"The training data has the labels {list(names)}, and not {label!r}.")
    return label
