"""A label for each word."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter

from gtree.encoders.options import trees_option
from gtree.encoders.tree import TreeEncoder
from gtree.graph import NO_LABEL
from gtree.graph.plain import completed, where
from gtree.io.tables.examples import TEXT
from gtree.io.text.spacy import from_text
from gtree.io.treebanks.conllu import column, has_heads
from gtree.support.chunks import chunks
from gtree.support.options import option
from gtree.tasks.base import Outputs, as_text, listed, share, tokens
from gtree.tasks.classes import ClassOptions, ClassTask, Decisions, node_labels
from gtree.tasks.explanation import Explanation
from gtree.tasks.labels import refuse_scores, review_labels
from gtree.tasks.types import Answer, Texts

_COLUMNS = {"tag": "upos", "tags": "upos", "relation": "deprel", "relations": "deprel"}
_PART = 20_000
"""Sentences that are parsed together."""


class TagOptions(ClassOptions):
    label_column: str | None = option(
        None, "The CoNLL-U column to learn, such as XPOS or FEATS:Number; by default UPOS."
    )
    trees: str = trees_option()


class Tagger(ClassTask):
    """Labels each word or node: the task ``tag``.

    One softmax layer reads every word's state. The model never sees the gold tags as input. Graphs
    without tags are labelled node by node instead, by the class numbers in ``node_y``.

    Args:
        encoder: Gives each node's state.
        labels: The name of each class. In scoring, any other gold label counts as an error.
        label_column: The CoNLL-U column to learn, such as ``"XPOS"``. By default, a graph's
            ``tags``.
        trees: ``"parsed"`` reads the pipeline's parse of the words, and ``"gold"`` the given tree.
        **rest: ``by_node=True`` for a model that learns ``node_y``, and the class weights of
            :class:`ClassTask`.
    """

    name = "tag"
    selection = "accuracy"
    inputs = TEXT
    options = TagOptions
    defaults: ClassVar[dict[str, Any]] = {"bidirectional": True, "word_dropout": 0.1}
    targets = ("node_y",)
    encoder: TreeEncoder

    def __init__(
        self,
        encoder: TreeEncoder,
        *,
        labels: list[str],
        label_column: str | None = None,
        trees: str = "parsed",
        **rest: Any,
    ) -> None:
        super().__init__(encoder, labels=labels, label_column=label_column, trees=trees, **rest)
        names = (entry["name"].lower() for entry in encoder.config.node_features)
        read = {_COLUMNS.get(name, name) for name in names}
        if trees == "gold" and not rest.get("by_node") and (label_column or "upos").lower() in read:
            raise ValueError("On gold trees one of the features is the very label to be learned.")
        typed = encoder.config.layer == "child-sum-typed" and trees == "gold"
        if typed and (label_column or "").lower() in ("deprel", "deps"):
            raise ValueError("On gold trees child-sum-typed reads the very labels to be learned.")
        self._ids = {label: i for i, label in enumerate(labels)}
        self.output = torch.nn.Linear(encoder.out_channels, len(labels))

    @classmethod
    def plan_head(cls, splits: Sequence[Iterable[Data]], **settings: Any) -> dict[str, Any]:
        name = settings.get("label_column")
        first = next(iter(splits[0]))
        by_node = name is None and "node_y" in first and not any(first.get("tags", ()))
        by_node |= "notation" in first and "node_labels" in first
        counts = Counter(label for data in splits[0] for label in _labels(data, name, by_node))
        labels = sorted(counts.keys() - {""})
        if by_node and not settings.get("verbatim_labels"):
            refuse_scores(labels)
        if len(labels) < 2:
            column = name or ("node_y" if by_node else "UPOS")
            raise ValueError(
                f"Training needs two or more labels, but {column} has only {labels}. "
                "Choose another with --label-column."
            )
        for split in splits[1:]:
            in_split = (label for data in split for label in _labels(data, name, by_node))
            review_labels(counts, Counter(filter(None, in_split)))
        return (
            {"labels": labels}
            | ({"by_node": True} if by_node else {})
            | cls.plan_weights(counts, settings)
        )

    @classmethod
    def prepare(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        for given in chunks(map(completed, examples), _PART):
            seen: Iterable[Data] = map(copy.copy, given)
            if _parses_again(head):
                seen = from_text(map(tokens, given), pipeline, processes=processes, cache=True)
            for data, tree in zip(given, seen, strict=True):
                if not (_parses_again(head) or has_heads(data)):
                    raise ValueError(
                        f"{where(data)}the sentence has no heads. Pass --trees parsed."
                    )
                yield tree.update(
                    {"word_labels": _labels(data, head["label_column"], "by_node" in head)}
                )

    def encode(self, data: Data) -> Data:
        """Encode an example that has been through :meth:`prepare`."""
        encoded = self._encode_tree(data)
        ids = [self._ids.get(x, len(self.labels)) if x else NO_LABEL for x in data.word_labels]
        encoded.node_y = torch.tensor(ids + [NO_LABEL] * (encoded.num_nodes - len(ids)))
        return encoded

    def forward(self, batch: Batch) -> Outputs:
        logits = self.output(self.encoder(batch))
        if self.training:
            return {"loss": self.summed_loss(logits, batch.node_y) / batch.num_graphs}
        probability, predicted = logits.softmax(1).max(1)
        if "node_y" not in batch:
            return {"predicted": predicted, "probability": probability}
        counts = torch.stack([predicted == batch.node_y, batch.node_y != NO_LABEL], dim=1).long()
        outputs = {"predicted": predicted, "probability": probability, "node_y": batch.node_y}
        learned = batch.node_y.masked_fill(batch.node_y == len(self.labels), NO_LABEL)
        return outputs | {
            "loss": self.summed_loss(logits, learned).view(1) / batch.num_graphs,
            "counts": scatter(counts, batch.batch, 0, batch.num_graphs),
            "sizes": batch.ptr.diff(),
        }

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        right, words = outputs["counts"].unbind(1)
        accuracy = int(right.sum()) / int(words.sum())
        scores = {"accuracy": accuracy, "sentence_accuracy": share(right == words)}
        return scores | {"macro_f1": self.macro_f1(outputs)}

    def decisions(self, outputs: Outputs) -> Decisions:
        sizes, marked = outputs["sizes"], outputs["node_y"] != NO_LABEL
        example = torch.repeat_interleave(sizes)
        node = torch.arange(len(example)) - (sizes.cumsum(0) - sizes)[example]
        gold, predicted, sure = (
            outputs[key][marked] for key in ("node_y", "predicted", "probability")
        )
        return Decisions(gold, predicted, sure, example[marked], len(sizes), node[marked])

    def example_scores(self, outputs: Outputs) -> Tensor:
        return outputs["counts"].double()

    def predict(self, inputs: Texts) -> list[Answer]:
        """Tag texts, lists of words, or graphs.

        Each answer has ``text``, and ``words`` with their ``labels`` and ``probabilities``.
        """
        inputs = listed(inputs)
        again = _parses_again(self.head)
        trees = self.parse([tokens(t) if again and isinstance(t, Data) else t for t in inputs])
        results: list[tuple[Tensor, Tensor]] = []
        for batch, out in self.run(list(map(self._encode_tree, trees))):
            sizes = batch.ptr.diff().tolist()
            results += zip(
                out["predicted"].split(sizes), out["probability"].split(sizes), strict=True
            )
        return [
            {
                "text": as_text(text),
                "words": words,
                "labels": [self.labels[i] for i in predicted[: len(words)].tolist()],
                "probabilities": probability[: len(words)].tolist(),
            }
            for text, words, (predicted, probability) in zip(
                inputs, map(self._labelled, trees), results, strict=True
            )
        ]

    def describe(self, answer: Answer) -> list[str]:
        pairs = zip(answer["words"], answer["labels"], strict=True)
        return [" ".join(f"{word}/{label}" for word, label in pairs) or "-"]

    def explain(self, given: Any) -> Explanation:
        is_graph = isinstance(given, Data)
        (tree,) = self.parse([tokens(given) if is_graph and _parses_again(self.head) else given])
        predicted = self.predict([tree if is_graph else given])[0]["labels"]
        tree = copy.copy(tree).update({"tags": predicted + tree.tags[len(predicted) :]})
        return Explanation(
            tree, predicted + [None] * (tree.num_nodes - len(predicted)), scale=self.labels
        )

    def _labelled(self, tree: Data) -> list[str]:
        """The words of the nodes that get a label."""
        return tree.words if "by_node" in self.head else tokens(tree)

    def _encode_tree(self, tree: Data) -> Data:
        tree = self.encoder.read(tree)
        reshaped, count = self.encoder.reshape(tree), len(self._labelled(tree))
        if self.encoder.transforms and reshaped.words[:count] != tree.words[:count]:
            raise ValueError(f"{where(tree)}for tag, a transform must leave the words as they are.")
        return self.encoder.encode(reshaped, targets=False)


def _parses_again(head: dict[str, Any]) -> bool:
    return head["trees"] == "parsed" and "by_node" not in head


def _labels(data: Data, name: str | None, by_node: bool = False) -> list[str]:
    if by_node:
        return data.node_labels if "node_labels" in data else node_labels(data)
    if "wordless" in data:
        raise ValueError(f"{where(data)}a graph without words needs its labels in 'node_y'.")
    if name is None or name.lower() == "upos":
        return [tag or "_" for tag, word in zip(data.tags, data.words, strict=True) if word]
    if "conllu" not in data:
        raise ValueError(f"{where(data)}only a sentence from CoNLL-U has the column {name!r}.")
    return column(data, name)
