"""What a task hands to the training loop, and what a trained model offers its user."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.graph import TreeLoader
from gtree.graph.notation import as_written
from gtree.graph.packed import stored
from gtree.graph.plain import completed, where
from gtree.io.examples import TEXT
from gtree.io.inputs import from_file
from gtree.io.spacy import from_text
from gtree.io.tables import Columns
from gtree.io.text import InputError, PathLike
from gtree.options import Options, names_in
from gtree.tasks.encoder import Encoder
from gtree.tasks.explanation import Explanation
from gtree.tasks.tree_encoder import TreeEncoder

__all__ = ["Measure", "Outputs", "Task", "as_text", "join_outputs", "share", "tokens", "where"]

Outputs = dict[str, Tensor]

SCORING_BATCH = 128


class Measure(NamedTuple):
    """A metric in the form in which a comparison resamples it.

    Attributes:
        rows: From a model and its outputs, a row of numbers for each example.
        weighted_score: From those and ``[samples, examples]`` counts, the metric of each sample.
    """

    rows: Callable[[Any, Outputs], Tensor]
    weighted_score: Callable[[Tensor, Tensor], Tensor]


class Task(torch.nn.Module):
    """A model with its loss, its metrics, and its way from raw input to an answer.

    A task of your own sets ``name`` and ``selection``, and writes four methods. A run calls them
    in this order:

    1. :meth:`encode`, once for each example;
    2. ``forward`` and
    3. :meth:`loss`, at each step;
    4. :meth:`example_scores`, after each epoch.

    All else has a default. Before the model exists, a run calls :meth:`stream` if the data is a
    file, then :meth:`plan_head`, :meth:`prepare` and :meth:`estimate`. A trained model is asked
    to :meth:`predict`, :meth:`describe` and :meth:`explain`.

    Attributes:
        head: The keyword arguments that build it again, as JSON values.
        record: How it was trained: settings, history, and the scores at the best epoch.
    """

    name: ClassVar[str]
    selection: ClassVar[str]
    """The dev metric that picks the best epoch, unless the user selects another."""
    lower_is_better: ClassVar[tuple[str, ...]] = ("mse", "loss")
    """The metrics of which less is more."""
    inputs: ClassVar[Columns] = TEXT
    """The texts that make one input."""
    targets: ClassVar[tuple[str, ...] | None] = None
    """The attributes of an example that it learns from. A run notes any others that go unread."""
    options: ClassVar[type[Options]] = Options
    """Its own settings. Each is an argument of its head, unless it is ``None``."""
    settings: ClassVar[tuple[str, ...]] = ()
    """Their names."""
    defaults: ClassVar[dict[str, Any]] = {}
    """Its defaults for the settings that it shares with other tasks."""
    recipes: ClassVar[str | Mapping[str, Any]] = {}
    """Its experiments by name, or ``"module:name"`` of those."""
    measures: ClassVar[Mapping[str, Measure]] = {}
    """The metrics beside ``selection`` by which models can be compared."""
    apart: ClassVar[tuple[str, ...]] = ()
    """The large arguments of its head, each of which gets a file of its own in a model folder."""
    encoder_type: ClassVar[type[Encoder]] = TreeEncoder
    pools: ClassVar[bool] = False
    """Whether it reads one row for each sentence, and so has a choice of readouts."""
    is_pipeline: ClassVar[bool] = False
    """Whether its :meth:`parse` makes trees, so that its folder can stand in for spaCy."""

    def __init_subclass__(cls) -> None:
        if "options" in vars(cls) and "settings" not in vars(cls):
            cls.settings = names_in(cls.options)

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
        raise InputError(path, None, f"the task {cls.name} reads no files. Give it graphs.")

    @classmethod
    def settle(cls, splits: Mapping[str, Any], settings: Any) -> dict[str, Any]:
        """Changes to the settings that depend on the data, such as a parser trained on it."""
        return {}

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
    def prepare_training(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        """As :meth:`prepare`, for the training examples."""
        return cls.prepare(examples, head, pipeline, processes)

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
        rows = self.example_scores(outputs).double()
        return {self.selection: float(self.weighted_score(rows, rows.new_ones(1, len(rows))))}

    def example_scores(self, outputs: Outputs) -> Tensor:
        """``(correct, total)`` for each example. ``selection`` is the ratio of their sums."""
        raise NotImplementedError

    @staticmethod
    def weighted_score(rows: Tensor, weights: Tensor) -> Tensor:
        """The ``selection`` metric for each row of ``weights``, which counts each example."""
        right, total = (weights @ rows).unbind(1)
        return right / total

    def predict(self, inputs: Any) -> list[dict[str, Any]]:
        """One answer for each raw input, as JSON values.

        By default, the outputs of ``forward`` for a batch of that graph alone, which has no
        targets.
        """
        inputs = [inputs] if isinstance(inputs, str | Data) else list(inputs)
        encode = getattr(self.encoder, "encode", None)
        if encode is None:
            raise NotImplementedError(f"{type(self).__name__} has no 'predict'.")
        runs = (
            run for tree in self.parse(inputs) for run in self.run([encode(tree, targets=False)])
        )
        return [{key: value.tolist() for key, value in outputs.items()} for _, outputs in runs]

    def read_inputs(self, path: PathLike, *, table: bool = False) -> Iterator[Any]:
        """Yield what :meth:`predict` takes, from a file. ``table`` says that it is one."""
        return from_file(path, self.inputs, table=table, blank=True, pipeline=self.encoder.pipeline)

    def describe(self, answer: dict[str, Any]) -> list[str]:
        """An answer as the cells of one line of text."""
        return list(map(str, answer.values()))

    def explain(self, given: Any) -> Explanation:
        """What ``gtree.draw`` shows of the model's answer to one input."""
        raise ValueError(
            f"A model of the task {self.name} cannot be drawn. Leave it out to see the trees."
        )

    def evaluate(self, examples: Iterable[Data]) -> dict[str, float]:
        """Score labelled graphs."""
        return self.score(self.encode_examples(examples))

    def encode_examples(self, examples: Iterable[Data]) -> Sequence[Data]:
        """From labelled graphs to what :meth:`run` takes."""
        prepared = self.prepare(examples, self.head, self.encoder.pipeline)
        return stored(self.encode_all(prepared))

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
        if raw:
            self.encoder.check_text()
        parsed = iter(from_text(raw, self.encoder.pipeline) if raw else ())
        return [completed(t, check=True) if isinstance(t, Data) else next(parsed) for t in texts]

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
    if isinstance(text, Data) and "notation" in text:
        return as_written(text)
    if isinstance(text, Data) and "wordless" in text:
        return ""
    return " ".join(tokens(text) if isinstance(text, Data) else filter(None, text))


def tokens(data: Data) -> list[str]:
    return [word for word in data.get("words", ()) if word]


def share(right: Tensor) -> float:
    return int(right.sum()) / len(right)
