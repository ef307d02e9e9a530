"""A label for each word."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter

from gtree.graph import NO_LABEL
from gtree.io.chunks import chunks
from gtree.io.conllu import column
from gtree.io.examples import TEXT, treebank
from gtree.io.spacy import from_text
from gtree.io.text import PathLike
from gtree.tasks.base import Outputs, Task, as_text, share, tokens, where
from gtree.tasks.encoder import TreeEncoder

_PART = 20_000
"""Sentences that are parsed together."""


class Tagger(Task):
    """One softmax layer, read at every word. The model never reads a sentence's own tags.

    Args:
        encoder: Gives each node's state.
        labels: The name of each class. Any other label in scoring counts as a miss.
        label_column: As for :func:`gtree.io.conllu.column`. By default, a graph's ``tags``.
        trees: ``"parsed"`` reads the pipeline's parse of the words, and ``"gold"`` the given tree.
    """

    name = "tag"
    selection = "accuracy"
    inputs = TEXT
    settings = ("label_column", "trees")
    encoder: TreeEncoder

    def __init__(
        self,
        encoder: TreeEncoder,
        *,
        labels: list[str],
        label_column: str | None = None,
        trees: str = "parsed",
    ) -> None:
        super().__init__(encoder, labels=labels, label_column=label_column, trees=trees)
        typed = encoder.config.layer == "child-sum-typed" and trees == "gold"
        if typed and (label_column or "").lower() in ("deprel", "deps"):
            raise ValueError("On gold trees child-sum-typed reads the very labels to be learned.")
        self.labels, self._ids = labels, {label: i for i, label in enumerate(labels)}
        self.output = torch.nn.Linear(encoder.out_channels, len(labels))

    @classmethod
    def stream(cls, path: PathLike, pipeline: str, processes: int = 1) -> Iterator[Data]:
        return treebank(path, brackets=True)

    @classmethod
    def plan_head(cls, splits: Sequence[Iterable[Data]], **settings: Any) -> dict[str, Any]:
        name = settings.get("label_column")
        labels = sorted({label for data in splits[0] for label in _labels(data, name)})
        if len(labels) < 2:
            raise ValueError(
                f"Training needs two or more labels, but {name or 'UPOS'} has only {labels}. "
                "Choose another with --label-column."
            )
        return {"labels": labels}

    @classmethod
    def prepare(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        for given in chunks(examples, _PART):
            seen: Iterable[Data] = map(copy.copy, given)
            if head["trees"] == "parsed":
                seen = from_text(map(tokens, given), pipeline, processes=processes, cache=True)
            for data, tree in zip(given, seen, strict=True):
                yield tree.update({"word_labels": _labels(data, head["label_column"])})

    def encode(self, data: Data) -> Data:
        """From an example that has been through :meth:`prepare`."""
        encoded = self.encoder.encode(data, targets=False)
        ids = [self._ids.get(label, len(self.labels)) for label in data.word_labels]
        encoded.node_y = torch.tensor(ids + [NO_LABEL] * (encoded.num_nodes - len(ids)))
        return encoded

    def forward(self, batch: Batch) -> Outputs:
        logits = self.output(self.encoder(batch))
        if self.training:
            return {"loss": cross_entropy(logits, batch.node_y, reduction="sum") / batch.num_graphs}
        probability, found = logits.softmax(1).max(1)
        if "node_y" not in batch:
            return {"found": found, "probability": probability}
        counts = torch.stack([found == batch.node_y, batch.node_y != NO_LABEL], dim=1).long()
        return {"counts": scatter(counts, batch.batch, 0, batch.num_graphs)}

    def loss(self, outputs: Outputs) -> Tensor:
        return outputs["loss"]

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        right, words = outputs["counts"].unbind(1)
        accuracy = int(right.sum()) / int(words.sum())
        return {"accuracy": accuracy, "sentence_accuracy": share(right == words)}

    def example_scores(self, outputs: Outputs) -> Tensor:
        return outputs["counts"].double()

    def predict(self, inputs: Any) -> list[dict[str, Any]]:
        """Tag texts, lists of words, or graphs.

        Each answer has ``text``, and ``words`` with their ``labels`` and ``probabilities``.
        """
        inputs = [inputs] if isinstance(inputs, str | Data) else list(inputs)
        again = self.head["trees"] == "parsed"
        trees = self.parse([tokens(t) if again and isinstance(t, Data) else t for t in inputs])
        results: list[tuple[Tensor, Tensor]] = []
        for batch, out in self.run([self.encoder.encode(tree, targets=False) for tree in trees]):
            sizes = batch.ptr.diff().tolist()
            results += zip(out["found"].split(sizes), out["probability"].split(sizes), strict=True)
        return [
            {
                "text": as_text(text),
                "words": words,
                "labels": [self.labels[i] for i in found[: len(words)].tolist()],
                "probabilities": probability[: len(words)].tolist(),
            }
            for text, words, (found, probability) in zip(
                inputs, map(tokens, trees), results, strict=True
            )
        ]

    def describe(self, answer: dict[str, Any]) -> list[str]:
        pairs = zip(answer["words"], answer["labels"], strict=True)
        return [" ".join(f"{word}/{label}" for word, label in pairs) or "-"]


def _labels(data: Data, name: str | None) -> list[str]:
    if name is None or name.lower() == "upos":
        return [tag or "_" for tag, word in zip(data.tags, data.words, strict=True) if word]
    if "conllu" not in data:
        raise ValueError(f"{where(data)}only a sentence from CoNLL-U has the column {name!r}.")
    return column(data, name)
