"""What a task hands to the training loop, and what a trained model offers its user."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.graph import TreeLoader
from gtree.graph.packed import stored
from gtree.io.spacy import from_text
from gtree.io.tables import Columns
from gtree.io.text import PathLike
from gtree.tasks.encoder import Encoder, TreeEncoder

Outputs = dict[str, Tensor]

SCORING_BATCH = 128


class Task(torch.nn.Module):
    """A model with its loss, its metrics, and its way from raw input to an answer.

    Attributes:
        head: The keyword arguments that build it again, as JSON values.
        record: How it was trained: settings, history, and the scores at the best epoch.
    """

    name: ClassVar[str]
    selection: ClassVar[str]
    """The dev metric that picks the best epoch; higher is better."""
    inputs: ClassVar[Columns]
    """The texts that make one input."""
    settings: ClassVar[tuple[str, ...]] = ()
    """The training settings that are arguments of its head."""
    apart: ClassVar[tuple[str, ...]] = ()
    """The large arguments of its head, each of which gets a file of its own in a model folder."""
    encoder_type: ClassVar[type[Encoder]] = TreeEncoder
    pools: ClassVar[bool] = False
    """Whether it reads one row for each sentence, and so has a choice of readouts."""

    def __init__(self, encoder: Encoder, **head: Any) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head
        self.record: dict[str, Any] = {}

    @classmethod
    def read(cls, path: PathLike, pipeline: str) -> list[Data]:
        """Read a file of examples."""
        return list(cls.stream(path, pipeline))

    @classmethod
    def stream(cls, path: PathLike, pipeline: str, processes: int = 1) -> Iterator[Data]:
        """Yield the examples of a file of any size."""
        raise NotImplementedError

    @classmethod
    def plan_head(cls, splits: Sequence[Iterable[Data]], **settings: Any) -> dict[str, Any]:
        """Choose the rest of ``head`` from the training and dev examples, and its ``settings``."""
        return {}

    @classmethod
    def prepare(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        """Turn examples into the graphs from which the vocabulary is made, and that are encoded."""
        return examples

    @classmethod
    def estimate(cls, training: Iterable[Data]) -> dict[str, Any]:
        """The part of ``head`` that is counted from the prepared training examples alone."""
        return {}

    def encode(self, data: Data) -> Data:
        """Turn an example into the tensors that ``forward`` and ``loss`` read."""
        raise NotImplementedError

    def loss(self, outputs: Outputs) -> Tensor:
        """The loss for each example, on average, from the result of ``forward``."""
        raise NotImplementedError

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        """Scores from the results of ``forward``, joined over all batches."""
        raise NotImplementedError

    def example_scores(self, outputs: Outputs) -> Tensor:
        """``[examples, 2]``, for :meth:`weighted_score`: what is right, and out of how many."""
        raise NotImplementedError

    @staticmethod
    def weighted_score(rows: Tensor, weights: Tensor) -> Tensor:
        """The ``selection`` metric for each row of ``weights``, which counts each example."""
        right, total = (weights @ rows).unbind(1)
        return right / total

    def predict(self, inputs: Any) -> list[dict[str, Any]]:
        """One answer for each raw input, as JSON values."""
        raise NotImplementedError

    def describe(self, answer: dict[str, Any]) -> list[str]:
        """An answer as the cells of one line of text."""
        raise NotImplementedError

    def evaluate(self, examples: Iterable[Data]) -> dict[str, float]:
        """Score labelled graphs."""
        prepared = self.prepare(examples, self.head, self.encoder.pipeline)
        return self.score(stored(self.encode_all(prepared)))

    def encode_all(self, prepared: Iterable[Data]) -> Iterable[Data]:
        """As :meth:`encode`, and with all that a frozen encoder can compute ahead."""
        return self.encoder.precompute(map(self.encode, prepared))

    def encode_training(self, prepared: Iterable[Data]) -> Iterable[Data]:
        """As :meth:`encode_all`, for the examples from which the model was built."""
        return self.encode_all(prepared)

    def score(self, encoded: Sequence[Data]) -> dict[str, float]:
        """Score graphs that have been through :meth:`encode`."""
        if not encoded:
            raise ValueError("There are no examples to score.")
        return self.metrics(join_outputs([outputs for _, outputs in self.run(encoded)]))

    def run(self, encoded: Sequence[Data]) -> Iterator[tuple[Batch, Outputs]]:
        """Yield each batch with its outputs on the host, without dropout or gradients."""
        device = next(self.parameters()).device
        for batch in TreeLoader(encoded, SCORING_BATCH):
            with self.inference():
                outputs = self(batch.to(device))
            yield batch, {key: value.cpu() for key, value in outputs.items()}

    def parse(self, texts: Sequence[Any]) -> list[Data]:
        """Parse strings and lists of words with the model's pipeline; graphs pass through."""
        raw = [text for text in texts if not isinstance(text, Data)]
        parsed = iter(from_text(raw, self.encoder.pipeline))
        return [text if isinstance(text, Data) else next(parsed) for text in texts]

    @contextmanager
    def inference(self) -> Iterator[None]:
        """No dropout and no gradients, for a while."""
        training = self.training
        try:
            with torch.no_grad():
                self.eval()
                yield
        finally:
            self.train(training)


def join_outputs(parts: Sequence[Outputs]) -> Outputs:
    return {key: torch.cat([part[key] for part in parts]) for key in parts[0]}


def as_text(text: str | Sequence[str] | Data) -> str:
    """An input as it is shown in an answer."""
    if isinstance(text, str):
        return text
    return " ".join(tokens(text) if isinstance(text, Data) else filter(None, text))


def tokens(data: Data) -> list[str]:
    return [word for word in data.words if word]


def share(right: Tensor) -> float:
    return int(right.sum()) / len(right)


def where(data: Data) -> str:
    """The start of an error message about one example."""
    return f"{data.source}: " if "source" in data else ""
