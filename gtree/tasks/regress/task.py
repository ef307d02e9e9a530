"""The models of the task ``regress``."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.encoders.tree import TreeEncoder
from gtree.graph.plain import where
from gtree.io.tables.examples import TEXT
from gtree.tasks.base import Outputs, Task, as_text, listed
from gtree.tasks.explanation import Explanation, by_parts
from gtree.tasks.regress.targets import all_scores, graph_score, has_node_scores, node_scores
from gtree.tasks.scale import PerColumn, Scale, plan_scale
from gtree.tasks.scored import ScoredTask, score_text
from gtree.tasks.types import Answer, Texts


class Regressor(ScoredTask):
    """Predicts a number or a vector for each sentence or graph: the task ``regress``.

    One linear layer reads the pooled state. An example has its score in ``y``, and may have another
    method's estimate in ``graph_baseline``. The layer learns standardised scores: by squared error,
    or on a log scale by absolute error, which is the logarithm of the q-error.

    Args:
        encoder: Gives each node's state.
        mean, spread, unit, floor: The arguments of :class:`gtree.tasks.scale.Scale`.
        **rest: The setting ``scale``.
    """

    name = "regress"
    inputs = TEXT
    pools = True
    defaults: ClassVar[dict[str, Any]] = {"optimizer": "adam", "lr": 0.002}
    encoder: TreeEncoder

    def __init__(
        self,
        encoder: TreeEncoder,
        *,
        mean: PerColumn = 0.0,
        spread: PerColumn = 1.0,
        unit: PerColumn | None = None,
        floor: float | list[float | None] | None = None,
        **rest: Any,
    ) -> None:
        scaling = Scale(mean, spread, unit or 0.0, floor)
        super().__init__(encoder, scaling, mean=mean, spread=spread, unit=unit, floor=floor, **rest)
        self.output = torch.nn.Linear(encoder.out_channels, math.prod(scaling.shape))

    @classmethod
    def build(cls, encoder: Any, **head: Any) -> Task:
        return (NodeRegressor if cls is Regressor and "by_node" in head else cls)(encoder, **head)

    @classmethod
    def plan_head(cls, splits: Sequence[Iterable[Data]], **settings: Any) -> dict[str, Any]:
        by_node = has_node_scores(next(iter(splits[0])))
        planned = plan_scale(all_scores(splits[0], by_node=by_node), settings.get("scale"))
        return planned | ({"by_node": True} if by_node else {})

    @classmethod
    def suited_defaults(cls, example: Data) -> dict[str, Any]:
        return {"bidirectional": True} if has_node_scores(example) else {}

    def encode(self, data: Data) -> Data:
        encoded = self.encoder.encode(data, targets=False)
        for key in ("y", "graph_baseline") if "graph_baseline" in data else ("y",):
            score = graph_score(data, self.scale.shape, key).float()
            encoded[key] = score.unsqueeze(0) if score.dim() else score
        return encoded

    def forward(self, batch: Batch) -> Outputs:
        given = {"y": batch.get("y"), "baseline": batch.get("graph_baseline")}
        outputs = self._scores(self.encoder.pool(self.encoder(batch), batch))
        return outputs | {key: value for key, value in given.items() if value is not None}

    def _scores(self, states: Tensor, start: Tensor | float = 0.0) -> Outputs:
        learned = start + self.output(states).float().view(-1, *self.scale.shape)
        return {"standardized": learned, "score": self.scale(learned)}

    def loss(self, outputs: Outputs) -> Tensor:
        errors = outputs["standardized"] - self.scale.standardized(outputs["y"])
        return (errors.abs() if self.scale.is_log else errors.square()).mean()

    def predict(self, inputs: Texts) -> list[Answer]:
        """Score texts, lists of words, or graphs.

        Each answer has ``text`` and ``score``: a number, or a list if the model learned vectors. It
        is ``None`` for a text without words.
        """
        inputs = listed(inputs)
        trees = self.parse(inputs)
        runs = self.run([self.encoder.encode(tree, targets=False) for tree in trees])
        scores = [score for _, outputs in runs for score in outputs["score"].tolist()]
        return [
            {"text": as_text(text), "score": score if tree.num_nodes else None}
            for text, tree, score in zip(inputs, trees, scores, strict=True)
        ]

    def describe(self, answer: Answer) -> list[str]:
        return [score_text(answer["score"]), answer["text"]]

    def explain(self, given: Any) -> Explanation:
        """Of a vector, the nodes and edges show the first number."""
        return by_parts(self, given, self._usual_range(), lambda a: {"score": _first(a["score"])})

    def _usual_range(self) -> list[float]:
        """The range of a picture's colours. Wide scores have none, so each picture has its own."""
        if self.scale.is_log:
            return []
        spreads = self.scale.mean.new_ones(self.scale.shape)
        return [_first(self.scale(reach * spreads).tolist()) for reach in (-2, 2)]


class NodeRegressor(Regressor):
    """Predicts a number or a vector for each node: ``regress`` on graphs with only ``node_y``.

    A node without a score has NaN or -100. ``node_baseline`` may hold another method's estimates.
    If that is among the features, the model learns a correction to it, which starts at zero. The
    loss is the absolute error, in which all scored nodes of a batch count alike.
    """

    targets = ("node_y",)

    def __init__(self, encoder: TreeEncoder, **head: Any) -> None:
        super().__init__(encoder, **head)
        if encoder.config.readout != "root":
            raise ValueError("A readout pools a graph's nodes, and these scores belong to nodes.")
        if encoder.choice.learns_tree:
            raise ValueError("The layer learned gives one vector a text, and no score for a node.")
        self.selection = "mae" if self.selection == "mse" else self.selection
        self.measures = self._errors()
        self.corrects = any(f["name"] == "node_baseline" for f in encoder.config.node_features)
        for weight in self.output.parameters() if self.corrects else ():
            torch.nn.init.zeros_(weight)

    def _encode_tree(self, tree: Data) -> Data:
        """``node_number`` says which given node each node is, or -1 if a transform has added it."""
        tree = copy.copy(self.encoder.read(tree))
        tree.node_number = torch.arange(1, tree.num_nodes + 1)  # Transforms pad with 0.
        reshaped = self.encoder.reshape(tree)
        if len(reshaped.get("node_number", ())) != reshaped.num_nodes:
            raise ValueError(f"{where(tree)}a transform must keep the attributes of the nodes.")
        encoded = self.encoder.encode(reshaped, targets=False)
        encoded.node_number = number = reshaped.node_number - 1
        if self.corrects or "node_baseline" in tree:
            baseline = node_scores(tree, self.scale.shape, "node_baseline")[0]
            encoded.node_baseline = baseline[number].float()
        return encoded

    def encode(self, data: Data) -> Data:
        y, is_scored = node_scores(data, self.scale.shape)
        encoded = self._encode_tree(data)
        number = encoded.node_number
        encoded.node_y, encoded.is_scored = y[number].float(), is_scored[number] & (number >= 0)
        if lost := int(is_scored.sum() - encoded.is_scored.sum()):
            raise ValueError(
                f"{where(data)}{lost:,} nodes with a score are not in the tree that the layer "
                f"{self.encoder.config.layer} reads."
            )
        return encoded

    def forward(self, batch: Batch) -> Outputs:
        start = self.scale.standardized(batch.node_baseline) if self.corrects else 0.0
        outputs = self._scores(self.encoder(batch), start)
        if "node_y" not in batch:
            return outputs | {"node": batch.node_number}
        if self.training:  # Selecting the scored nodes would wait for a GPU.
            return outputs | {"y": batch.node_y, "is_scored": batch.is_scored}
        outputs |= {"y": batch.node_y, "node": batch.node_number, "is_scored": batch.is_scored}
        outputs |= {"baseline": batch.node_baseline} if "node_baseline" in batch else {}
        sizes = batch.batch[batch.is_scored].bincount(minlength=batch.num_graphs)
        return {key: value[batch.is_scored] for key, value in outputs.items()} | {"sizes": sizes}

    def loss(self, outputs: Outputs) -> Tensor:
        errors = (outputs["standardized"] - self.scale.standardized(outputs["y"])).abs()
        errors, is_scored = errors.mean(1) if self.scale.shape else errors, outputs["is_scored"]
        return (errors * is_scored).sum() / is_scored.sum().clamp(min=1)

    def predict(self, inputs: Texts) -> list[Answer]:
        """Score the nodes of texts or graphs.

        Each answer has ``text``, and ``node_scores`` with a number or a list for each node, in the
        order of the input's nodes. A model that corrects ``node_baseline`` gives ``None`` where
        that has no estimate.
        """
        inputs = listed(inputs)
        trees = self.parse(inputs)
        found: list[dict[int, Any]] = []
        encoded = list(map(self._encode_tree, trees))
        for data in () if self.corrects else encoded:
            data.pop("node_baseline", None)  # Only some inputs may have it.
        for batch, outputs in self.run(encoded):
            parts = (outputs[key].split(batch.ptr.diff().tolist()) for key in ("node", "score"))
            for nodes, scores in zip(*parts, strict=True):
                found.append(dict(zip(nodes.tolist(), scores.tolist(), strict=True)))
        for tree, scores in zip(trees, found, strict=True) if self.corrects else ():
            has_estimate = node_scores(tree, key="node_baseline")[1]
            scores.update(dict.fromkeys((~has_estimate).nonzero().flatten().tolist()))
        return [
            {"text": as_text(text), "node_scores": list(map(scores.get, range(tree.num_nodes)))}
            for text, tree, scores in zip(inputs, trees, found, strict=True)
        ]

    def describe(self, answer: Answer) -> list[str]:
        scores = (
            "_" if y is None else score_text(y).replace(" ", ",") for y in answer["node_scores"]
        )
        return [" ".join(scores) or "-", answer["text"]]

    def explain(self, given: Any) -> Explanation:
        (tree,) = self.parse([given])
        scores = list(map(_first, self.predict([tree])[0]["node_scores"]))
        tree = copy.copy(tree)
        tree.pop("node_y", None)  # The file's scores would pass for the model's.
        return Explanation(tree, scores, scale=self._usual_range())


def _first(score: Any) -> Any:
    return score[0] if isinstance(score, list) else score
