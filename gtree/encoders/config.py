"""The configuration of a text encoder, as a model folder stores it."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any

from gtree.encoders.options import ContextOptions, EncoderOptions


class EncoderConfig(ContextOptions, EncoderOptions):
    """Everything needed to rebuild an encoder, except its vocabulary and weights.

    It has the encoder's settings as keywords, which ``gtree train TASK --help`` describes. The
    fields below are derived from the training data.

    Attributes:
        own_layer: Whether ``layer`` is the name of a user's class, and not one in ``LAYERS``.
        reads_words: False for graphs without words.
        letters: The characters of which a BiLSTM reads each word's spelling; ``None`` for none.
        node_features: The inputs of a node beside its word, as
            :func:`gtree.encoders.node_features.plan_features` describes them.
        graph_schema: How graphs are read, from ``Schema.to_dict``; ``None`` for sentences.
        collapse_unaries: Whether a phrase with one child is removed, since training had none.
        typed_edges: Whether the layers ``gated-sum`` read the relation of each edge.
        attributes: The names of the training graphs' tensors, which a user's layer may ask for.
        transforms: The user's transforms, as :func:`gtree.transforms.saving.describe` lists them.
        no_text: Why the model refuses raw text, or ``None`` if it accepts it.
        notation: For formulas and programs, how they are written, such as ``"python"``.
        linearize: Whether a sequence baseline reads a formula's brackets as tokens.
        inner_inputs: Whether phrase nodes have inputs too, as above the first layer of a stack.
    """

    # These three may also be given by position.
    layer: str = field(default=EncoderOptions.layer, kw_only=False)
    word_size: int = field(default=EncoderOptions.word_size, kw_only=False)
    hidden: int = field(default=EncoderOptions.hidden, kw_only=False)

    own_layer: bool = False
    reads_words: bool = True
    letters: str | None = None
    node_features: Sequence[dict[str, Any]] = ()
    graph_schema: dict[str, Any] | None = None
    collapse_unaries: bool = False
    typed_edges: bool = False
    attributes: Sequence[str] = ()
    transforms: Sequence[dict[str, Any]] = ()
    no_text: str | None = None
    inner_inputs: bool = False
    notation: str | None = None
    linearize: bool = False

    def __post_init__(self) -> None:
        """The settings have been checked, and a size derived from them may pass their limits."""
