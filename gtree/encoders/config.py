"""The configuration of a text encoder, as a model folder stores it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gtree.io.text.spacy import DEFAULT_PIPELINE


@dataclass(frozen=True)
class EncoderConfig:
    """Everything needed to rebuild an encoder, except its vocabulary and weights.

    Most fields are the training settings of the same name, which ``gtree train TASK --help``
    describes. Those below are derived from the training data.

    Attributes:
        own_layer: Whether ``layer`` is the name of a user's class, and not one in ``LAYERS``.
        reads_words: False for graphs without words.
        node_features: The inputs of a node beside its word, as
            :func:`gtree.encoders.node_features.plan_features` describes them.
        attributes: The names of the training graphs' tensors, which a user's layer may ask for.
        transforms: The user's transforms, as :func:`gtree.transforms.saving.describe` lists them.
        no_text: Why the model refuses raw text, or ``None`` if it accepts it.
        notation: For formulas and programs, how they are written, such as ``"python"``.
        linearize: Whether a sequence baseline reads a formula's brackets as tokens.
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
