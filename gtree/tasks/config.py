"""What a model folder keeps of an encoder of words and trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gtree.io.spacy import DEFAULT_PIPELINE


@dataclass(frozen=True)
class EncoderConfig:
    """All that shapes an encoder. Most fields are settings; see :mod:`gtree.tasks.options`.

    Attributes:
        own_layer: Whether ``layer`` is the name of a user's class, and not one in ``LAYERS``.
        reads_words: False for graphs without words.
        node_features: From :func:`gtree.tasks.node_features.plan_features`.
        attributes: The tensors that the training graphs have, for a user's layer to ask for.
        transforms: From :func:`gtree.transforms.saving.describe`.
        no_text: Why raw text cannot become such graphs as the model was trained on, if so.
        notation: How the graphs were written, if they are no sentences.
        linearize: Whether a baseline reads them with their brackets.
        inner_inputs: Whether phrase nodes have inputs too, as above the first layer of a stack.
    """

    layer: str = "child-sum"
    word_size: int = 100
    hidden: int = 150
    pipeline: str = DEFAULT_PIPELINE
    freeze: bool = False
    word_dropout: float = 0.0
    input_dropout: float = 0.0
    recurrent_dropout: float = 0.0
    dropout: float = 0.0
    rank: int = 0
    bidirectional: bool = False
    control: str = "none"
    encoder: str | None = None
    fine_tune: bool = False
    readout: str = "root"
    heads: int = 8
    relations: int = 16
    layers: int = 1
    bilstm: int = 0
    feature_size: int = 25

    own_layer: bool = False
    reads_words: bool = True
    node_features: Sequence[dict[str, Any]] = ()
    attributes: Sequence[str] = ()
    transforms: Sequence[dict[str, Any]] = ()
    no_text: str | None = None
    inner_inputs: bool = False
    notation: str | None = None
    linearize: bool = False
