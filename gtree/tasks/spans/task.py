"""The model that labels marked spans, with its scores and answers."""

import copy
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter

from gtree import nn
from gtree.graph.marks import span_nodes
from gtree.graph.plain import completed
from gtree.io.text.marked import Marked
from gtree.io.text.marked.graphs import as_inputs, as_marked, parse_marked
from gtree.nn.dropout import dropout
from gtree.tasks.base import Measure, Outputs, Task, as_text, share
from gtree.tasks.classes import ClassOptions, ClassTask, Decisions
from gtree.tasks.classify import Classifier
from gtree.tasks.explanation import MAX_EXPLAINED, Explanation
from gtree.tasks.spans.encoder import FEATURES, SpanEncoder
from gtree.tasks.spans.scoring import has_no_relation, micro_f1, relation_counts
from gtree.tasks.types import Answer, MarkedTexts

_DEFAULTS: dict[str, Any] = {"features": FEATURES, "bilstm": 100, "hidden": 100}
_DEFAULTS |= {"bidirectional": True, "readout": "max", "optimizer": "adam", "lr": 0.002}
_DEFAULTS |= {"average": 0.99, "weight_decay": 1e-5, "epochs": 15}
_DEFAULTS |= {"input_dropout": 0.3, "dropout": 0.3, "word_dropout": 0.05}

_HIDDEN = 200
_NO_SUCH_WORD = "xxunknownxx"


class SpanClassifier(Classifier):
    """Labels one or two marked spans of a text: the task ``spans``.

    One hidden layer reads the pooled tree and the node states h of each span. Where the tree is
    pruned, it also reads the states x that the BiLSTM below the tree gives all words.

    ::

        t = [readout(h); max h in span 1; max h in span 2]
        s = [max x; max x in span 1; max x in span 2]
        q = softmax(W relu(W1 [t; s] + b1) + b)

    An example is a graph from :func:`gtree.from_marked`, with a ``label``.
    """

    name = "spans"
    selection = "macro_f1"
    options = ClassOptions
    defaults = _DEFAULTS
    targets = ("y",)
    measures = MappingProxyType(
        {**ClassTask.measures, "accuracy": Measure(ClassTask.example_scores, Task.weighted_score)}
    )
    encoder_type = SpanEncoder
    encoder: SpanEncoder

    def __init__(self, encoder: SpanEncoder, **head: Any) -> None:
        super().__init__(encoder, **head)
        width = encoder.out_channels
        if encoder.config.whole_sentence:
            width += encoder.input.out_channels
        self.combine = torch.nn.Linear((1 + encoder.config.spans) * width, _HIDDEN)
        self.output = torch.nn.Linear(_HIDDEN, len(self.labels))

    def encode(self, data: Data) -> Data:
        return self.encoder.encode(data, targets=False).update({"y": self._class_of(data)})

    def forward(self, batch: Batch) -> Outputs:
        x, h = self.encoder.inputs_and_states(batch)
        of_spans = batch.span_mask, batch.batch, batch.num_graphs
        parts = [self.encoder.pool(h, batch), nn.span_pool(h, *of_spans)]
        if self.encoder.config.whole_sentence:
            parts += [
                scatter(x, batch.batch, 0, batch.num_graphs, "max"),
                nn.span_pool(x, *of_spans),
            ]
        hidden = self.combine(torch.cat(parts, dim=1)).relu()
        logits = self.output(dropout(hidden, self.encoder.config.dropout, self.training))
        return {"roots": logits} | ({"y": batch.y} if "y" in batch else {})

    def loss(self, outputs: Outputs) -> Tensor:
        return self.summed_loss(outputs["roots"], outputs["y"]) / len(outputs["y"])

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        decisions = self.decisions(outputs)
        scores = {
            "accuracy": share(decisions.gold == decisions.predicted),
            "macro_f1": self.macro_f1(outputs),
        }
        if self.encoder.config.spans == 2 and has_no_relation(self.labels):
            scores["micro_f1"] = micro_f1(self.labels, decisions.counts(len(self.labels)))
        return scores

    def f1_counts(self, decisions: Decisions, *, by_example: bool = False) -> Tensor:
        counts = super().f1_counts(decisions, by_example=by_example)
        return relation_counts(self.labels, counts) if self.encoder.config.spans == 2 else counts

    def predict(self, inputs: MarkedTexts) -> list[Answer]:  # type: ignore[override]
        """Label marked texts, or anything else that :func:`gtree.from_marked` takes or returns.

        Each answer has ``text``, without its marks; the words of its ``spans``; ``label`` and
        ``probabilities``. A blank text gets the label ``None``.
        """
        texts, graphs = self._parsed(as_inputs(inputs))
        runs = self.run([self.encoder.encode(g, targets=False) for g in graphs if g.num_nodes])
        logits = iter([row for _, outputs in runs for row in outputs["roots"]])
        answers = []
        for text, graph in zip(texts, graphs, strict=True):
            answer: dict[str, Any] = _shown(text) | {"label": None, "probabilities": {}}
            if graph.num_nodes:
                answer |= self._verdict(next(logits), self._sentence_ids)
            answers.append(answer)
        return answers

    def describe(self, answer: Answer) -> list[str]:
        label, probability, text = super().describe(answer)
        return [label, probability, *(answer["spans"] or ["-"] * self.encoder.config.spans), text]

    def explain(self, given: Any) -> Explanation:
        """Rate each word by how far the answer's probability falls if the word is made unknown."""
        _, (graph,) = self._parsed([given])
        if graph.num_nodes > MAX_EXPLAINED:
            raise ValueError(
                f"A model explains up to {MAX_EXPLAINED} nodes, got {graph.num_nodes:,}."
            )
        if not graph.num_nodes:
            return Explanation(graph)

        def without(node: int) -> Data:
            words = [_NO_SUCH_WORD if n == node and w else w for n, w in enumerate(graph.words)]
            return copy.copy(graph).update({"words": words})

        whole, *others = self.predict([graph, *map(without, range(graph.num_nodes))])
        label = whole["label"]
        top = whole["probabilities"][label]
        falls = [round(top - other["probabilities"][label], 3) + 0.0 for other in others]
        reach = max(0.05, *map(abs, falls))
        caption = f"Prediction: {label} ({top:.2f}). Colours: how far that falls without a word."
        return Explanation(graph, falls, caption=caption, scale=[-reach, reach])

    def _to_embed(self, inputs: Any) -> list[Data]:
        return self._parsed(as_inputs(inputs))[1]

    def _parsed(self, inputs: list[Any]) -> tuple[list[Any], list[Data]]:
        """Each input as a marked text or a graph, and as a graph."""
        marked = as_marked("" if isinstance(given, Data) else given for given in inputs)
        texts = [g if isinstance(g, Data) else read for g, read in zip(inputs, marked, strict=True)]
        raw = [text for text in texts if isinstance(text, Marked)]
        if any(text.tree is None for text in raw):
            self.encoder.check_text()
        parses = iter(parse_marked(raw, self.encoder.pipeline))
        return texts, [
            completed(t, check=True) if isinstance(t, Data) else next(parses) for t in texts
        ]


def _shown(text: Marked | Data) -> dict[str, Any]:
    if isinstance(text, Data):
        spans = span_nodes(text) if text.num_nodes else []
        words = completed(text).words
        return {"text": as_text(text), "spans": [as_text([words[n] for n in s]) for s in spans]}
    identifier = {"id": text.attributes["id"]} if "id" in text.attributes else {}
    return identifier | {"text": " ".join(text.text.split()), "spans": text.span_texts()}
