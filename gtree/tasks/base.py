"""What a task hands to the training loop, and what a trained model offers its user."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree.encoders.base import SCORING_BATCH, Encoder
from gtree.encoders.tree import TreeEncoder
from gtree.graph import TreeLoader
from gtree.graph.notation import as_written, is_forest
from gtree.graph.packed import stored
from gtree.graph.plain import completed
from gtree.io import formats
from gtree.io.tables.columns import Columns
from gtree.io.tables.examples import TEXT
from gtree.io.text.spacy import from_text
from gtree.support.chunks import chunks
from gtree.support.files import PathLike
from gtree.support.options import Options, names_in
from gtree.tasks.explanation import Explanation
from gtree.tasks.types import Answer, Inputs, Text, Texts

Outputs = dict[str, Tensor]
"""What a task's ``forward`` returns: named tensors, which scoring concatenates over batches."""


class DeferredLoss(dict[str, Tensor]):
    """Outputs whose ``["loss"]`` is computed only when it is read, so that scoring skips it."""

    def __init__(self, outputs: dict[str, Tensor], loss: Callable[[], Tensor]) -> None:
        super().__init__(outputs)
        self._loss = loss

    def __missing__(self, key: str) -> Tensor:
        if key != "loss":
            raise KeyError(key)
        return self._loss()


class Measure(NamedTuple):
    """A metric, split in two so that ``gtree.compare`` can resample the test examples.

    Attributes:
        rows: Takes a model and its outputs, and returns a row of numbers for each example.
        weighted_score: Takes those rows and ``[samples, examples]`` counts of how often each
            example was drawn, and returns the metric of each sample.
    """

    rows: Callable[[Any, Outputs], Tensor]
    weighted_score: Callable[[Tensor, Tensor], Tensor]


class Task(torch.nn.Module):
    """The base class of all models: a network with its loss, metrics and ``predict``.

    A model is an ``encoder``, which computes node states, and the task's own layers on top of it.
    The keyword arguments that build those layers are called the ``head``.

    A task of your own sets ``name`` and ``selection``, and writes four methods. Training calls them
    in this order:

    1. :meth:`encode`, once for each example;
    2. ``forward`` and
    3. :meth:`loss`, at each step;
    4. :meth:`example_scores`, after each epoch.

    Every other method has a default. Before the model is built, training calls :meth:`stream` if
    the data is a file, then :meth:`plan_head`, :meth:`prepare` and :meth:`estimate`. A trained
    model offers :meth:`predict`, :meth:`describe` and :meth:`explain`.

    Attributes:
        head: The constructor's keyword arguments, as JSON values. ``gtree.load`` rebuilds the model
            from them.
        record: How the model was trained: settings, history, and the scores at the best epoch.
    """

    name: ClassVar[str]
    """The name by which ``gtree.train`` and the command line know the task."""
    selection: str
    """The dev metric that picks the best epoch, unless the user selects another.

    A model may set its own, if the choice depends on its head."""
    lower_is_better: ClassVar[tuple[str, ...]] = ("mse", "loss")
    """The metrics for which a lower value is better."""
    inputs: ClassVar[Columns] = TEXT
    """The table columns that make up one input: one text, or two for a pair."""
    targets: ClassVar[tuple[str, ...] | None] = None
    """The graph attributes that hold the labels. If set, training warns of unread attributes."""
    options: ClassVar[type[Options]] = Options
    """The task's own settings. Each one that is not ``None`` is passed to the constructor."""
    settings: ClassVar[tuple[str, ...]] = ()
    """The names of the fields of ``options``. They are filled in for you."""
    defaults: ClassVar[dict[str, Any]] = {}
    """The task's defaults for settings that it shares with other tasks, such as ``lr``."""
    recipes: ClassVar[str | Mapping[str, Any]] = {}
    """The experiments for ``gtree reproduce`` by name, or ``"module:name"`` of such a mapping."""
    measures: Mapping[str, Measure] = MappingProxyType({})
    """The metrics beside ``selection`` by which models can be compared."""
    head_files: ClassVar[tuple[str, ...]] = ()
    """The keys of ``head`` that are large, and get a JSON file each in a model folder."""
    encoder_type: ClassVar[type[Encoder]] = TreeEncoder
    """The class of the encoder that is built for this task."""
    encoder_options: ClassVar[tuple[type[Options], ...]] = ()
    """The groups of settings that the task's encoder takes beside those of its class."""
    pools: ClassVar[bool] = False
    """Whether the task pools node states into one vector a sentence, and so takes ``readout``."""
    is_pipeline: ClassVar[bool] = False
    """Whether the model is a parser, whose folder can be used in place of a spaCy pipeline."""

    def __init_subclass__(cls) -> None:
        cls.settings = names_in(cls.options)

    def __init__(self, encoder: Encoder, **head: Any) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head
        self.record: dict[str, Any] = {}

    @classmethod
    def build(cls, encoder: Any, **head: Any) -> "Task":
        """Return an untrained model. A task with several kinds of model chooses by the head."""
        return cls(encoder, **head)

    @classmethod
    def suited_defaults(cls, example: Data) -> dict[str, Any]:
        """Return defaults for training data like this example, which replace ``defaults``."""
        return {}

    @classmethod
    def stream(cls, path: PathLike, pipeline: str, processes: int = 1) -> Iterator[Data]:
        """Yield the examples of a file one by one, through the table of formats."""
        reading = formats.Reading(formats.reading_name(cls), pipeline, processes)
        return formats.read_examples(path, reading)

    @classmethod
    def settle(cls, splits: Mapping[str, Any], settings: Any) -> dict[str, Any]:
        """Return changes to the settings that depend on the data. By default there are none.

        For example, ``slots`` may train a parser here, and return its folder as ``pipeline``.
        """
        return {}

    @classmethod
    def plan_head(cls, splits: Sequence[Iterable[Data]], **settings: Any) -> dict[str, Any]:
        """Return the constructor's arguments that depend on the data, such as the list of labels.

        Args:
            splits: The training examples, and then the dev examples if there are any.
            **settings: The values of the task's own ``options``.
        """
        return {}

    @classmethod
    def prepare(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        """Turn examples into the graphs that the model reads, for example by parsing them anew.

        The vocabulary is built from these graphs, and :meth:`encode` gets them. By default the
        examples are returned as they are.
        """
        return examples

    @classmethod
    def prepare_training(
        cls, examples: Iterable[Data], head: dict[str, Any], pipeline: str, processes: int = 1
    ) -> Iterable[Data]:
        """As :meth:`prepare`, for the training examples."""
        return cls.prepare(examples, head, pipeline, processes)

    @classmethod
    def estimate(cls, training: Iterable[Data]) -> dict[str, Any]:
        """Return further constructor arguments, counted on the prepared training examples alone."""
        return {}

    def encode(self, data: Data) -> Data:
        """Turn an example into the tensors that ``forward`` and ``loss`` read."""
        raise NotImplementedError

    def loss(self, outputs: Outputs) -> Tensor:
        """Return the mean loss per example, given the result of ``forward``.

        It is called in evaluation mode too, to choose between epochs that have the same dev score.
        By default it is the mean of ``outputs["loss"]``.
        """
        return outputs["loss"].mean()

    def metrics(self, outputs: Outputs) -> dict[str, float]:
        """Return the scores by name, given the results of ``forward`` joined over all batches."""
        rows = self.example_scores(outputs).double()
        return {self.selection: float(self.weighted_score(rows, rows.new_ones(1, len(rows))))}

    def example_scores(self, outputs: Outputs) -> Tensor:
        """``(correct, total)`` for each example. ``selection`` is the ratio of their sums."""
        raise NotImplementedError

    @staticmethod
    def weighted_score(rows: Tensor, weights: Tensor) -> Tensor:
        """Compute the ``selection`` metric for several weightings of the examples.

        Args:
            rows: The result of :meth:`example_scores`.
            weights: ``[samples, examples]``, how often each sample counts each example.
        """
        right, total = (weights @ rows).unbind(1)
        return right / total

    def predict(self, inputs: Inputs) -> list[Answer]:
        """Return one answer for each raw input, as a dictionary of JSON values.

        By default each input is parsed and run alone, without labels, and its answer holds the
        outputs of ``forward`` as lists. gtree's own tasks each describe their answers.
        """
        encode = getattr(self.encoder, "encode", None)
        if encode is None:
            raise NotImplementedError(f"{type(self).__name__} has no 'predict'.")
        runs = (
            run
            for tree in self.parse(listed(inputs))
            for run in self.run([encode(tree, targets=False)])
        )
        return [{key: value.tolist() for key, value in outputs.items()} for _, outputs in runs]

    def embed(self, inputs: Inputs) -> Tensor:
        """Return ``[inputs, size]`` on the CPU: the vector that the model pools from each input.

        The inputs are texts, lists of words or graphs, and need no labels. A model of pairs takes
        single ones too. An input without words gets zeros.
        """
        encoder = self.encoder
        if not isinstance(encoder, TreeEncoder):
            raise ValueError(f"A model of the task {self.name} has no vector for a whole input.")
        device, parts = next(self.parameters()).device, []
        for some in chunks(self._to_embed(inputs), SCORING_BATCH):
            encoded = list(encoder.precompute(encoder.encode(t, targets=False) for t in some))
            for batch in TreeLoader(encoded, SCORING_BATCH):
                with self.inference():
                    pooled = encoder.pool(encoder(batch.to(device)), batch)
                parts.append((pooled * (batch.ptr.diff() > 0).unsqueeze(1)).float().cpu())
        return torch.cat(parts) if parts else torch.zeros(0, encoder.out_channels)

    def _to_embed(self, inputs: Any) -> Iterable[Data]:
        texts = listed(inputs) if isinstance(inputs, str | Data) else inputs
        return (tree for some in chunks(texts, 1024) for tree in self.parse(some))

    def read_inputs(self, path: PathLike, *, table: bool = False) -> Iterator[Any]:
        """Read a file of inputs for :meth:`predict`. ``table`` forces it to be read as a table."""
        task, pipeline = formats.reading_name(type(self)), self.encoder.pipeline
        return formats.read_inputs(path, task, pipeline, self.inputs, table=table)

    def describe(self, answer: Answer) -> list[str]:
        """Return the columns of the line that ``gtree predict`` prints for an answer."""
        return list(map(str, answer.values()))

    def explain(self, given: Any) -> Explanation:
        """Return what ``gtree.draw`` shows of the model's answer to one input."""
        raise ValueError(
            f"A model of the task {self.name} cannot be drawn. To see only the trees, give no "
            "model."
        )

    def evaluate(self, examples: Iterable[Data]) -> dict[str, float]:
        """Score labelled graphs."""
        return self.score(self.encode_examples(examples))

    def encode_examples(self, examples: Iterable[Data]) -> Sequence[Data]:
        """Prepare and encode labelled graphs, so that :meth:`run` and :meth:`score` take them."""
        prepared = self.prepare(examples, self.head, self.encoder.pipeline)
        return stored(self.encode_all(prepared))

    def encode_all(self, prepared: Iterable[Data]) -> Iterable[Data]:
        """Apply :meth:`encode` to each example, and add a frozen pretrained encoder's features."""
        return self.encoder.precompute(map(self.encode, prepared))

    def encode_training(self, prepared: Iterable[Data]) -> Iterable[Data]:
        """As :meth:`encode_all`, for the training examples."""
        return self.encode_all(prepared)

    def score(self, encoded: Sequence[Data]) -> dict[str, float]:
        """Score graphs that have been through :meth:`encode`."""
        if not encoded:
            raise ValueError("There are no examples to score.")
        return self.metrics(join_outputs([outputs for _, outputs in self.run(encoded)]))

    def run(self, encoded: Sequence[Data]) -> Iterator[tuple[Batch, Outputs]]:
        """Yield each batch with its outputs on the CPU, without dropout or gradients."""
        device = next(self.parameters()).device
        for batch in TreeLoader(encoded, SCORING_BATCH):
            with self.inference():
                outputs = self(batch.to(device))
            outputs = {key: value.cpu() for key, value in outputs.items()}
            has_nan = any(value.isnan().any() for value in outputs.values())
            if has_nan and "edge_index" in batch and not is_forest(batch):
                raise ValueError(
                    "The model's layer overflows on one of these graphs. For dense DAGs, train "
                    "with the layer gated-sum-unordered."
                )
            yield batch, outputs

    def parse(self, texts: Texts) -> list[Data]:
        """Parse strings and lists of words with the model's pipeline; read graphs by its schema."""
        texts = listed(texts)
        raw = [text for text in texts if not isinstance(text, Data)]
        if raw:
            self.encoder.check_text()
        parsed = iter(from_text(raw, self.encoder.pipeline) if raw else ())
        read = self.encoder.read
        return [
            read(completed(t, check=True)) if isinstance(t, Data) else next(parsed) for t in texts
        ]

    @contextmanager
    def inference(self) -> Iterator[None]:
        """A context in which the model runs without dropout and without gradients."""
        training = self.training
        try:
            with torch.no_grad():
                self.eval()
                yield
        finally:
            self.train(training)


def join_outputs(parts: Sequence[Outputs]) -> Outputs:
    """Concatenate the outputs of several batches, key by key."""
    return {key: torch.cat([part[key] for part in parts]) for key in parts[0]}


def listed(texts: Texts) -> list[Text]:
    """Return a list of texts, given one text or graph, or any iterable of them."""
    return [texts] if isinstance(texts, str | Data) else list(texts)


def as_text(text: Text) -> str:
    """Return an input as one string, for the ``text`` of its answer."""
    if isinstance(text, str):
        return text
    if isinstance(text, Data) and "notation" in text:
        return as_written(text)
    if isinstance(text, Data) and "wordless" in text:
        return ""
    return " ".join(tokens(text) if isinstance(text, Data) else filter(None, text))


def tokens(data: Data) -> list[str]:
    """Return a graph's words, without the empty strings of its phrase nodes."""
    return [word for word in data.get("words", ()) if word]


def share(right: Tensor) -> float:
    """Return the fraction of a boolean vector that is true."""
    return int(right.sum()) / len(right)
