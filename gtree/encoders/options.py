"""The settings of the parts that tasks share: words, the layer over the tree, and its readout."""

from collections.abc import Mapping, Sequence

from gtree.encoders.readouts import ANY_READOUT
from gtree.io.graphs.inference import corrections_from
from gtree.io.text.spacy import DEFAULT_PIPELINE
from gtree.support.options import (
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    SIZE,
    Options,
    Rule,
    one_of,
    option,
    up_to,
)


class WordOptions(Options):
    title = "Words"

    pipeline: str = option(
        DEFAULT_PIPELINE,
        "What parses raw text: a spaCy pipeline, or the folder of a parser that gtree trained. "
        "For formulas and code: brackets, s-expression or python.",
    )
    freeze: bool = option(False, "Do not train the word vectors.")
    word_size: int = option(
        100, "Size of the word vectors, if none are pretrained.", POSITIVE, SIZE
    )
    word_dropout: float = option(
        0.0, "Share of training words replaced by the unknown word.", SHARE
    )
    input_dropout: float = option(0.2, "Dropout on word vectors and embedded features.", SHARE)


class VocabularyOptions(Options):
    """How the word vectors are made and trained. A trained model no longer needs these."""

    title = "Words"

    vectors: str | None = option(
        None, "Pretrained word vectors: a spaCy pipeline, or a GloVe or word2vec text file."
    )
    min_count: int = option(
        1, "Learn a vector only for words that occur at least this often in training.", POSITIVE
    )
    lowercase: bool | None = option(
        None,
        "Ignore letter case in the vocabulary. On by default, except with pretrained vectors, "
        "formulas or code.",
    )
    word_optimizer: str = option(
        "adagrad", "The optimiser of the word vectors: adagrad or sgd.", one_of(("adagrad", "sgd"))
    )
    word_lr: float = option(0.05, "Learning rate of the word vectors.", POSITIVE)


class StateOptions(Options):
    title = "Model"

    hidden: int = option(
        150, "Size of a node's state. Some layers default to a smaller one.", POSITIVE, SIZE
    )
    dropout: float = option(0.0, "Dropout on the node states that the task reads.", SHARE)


class PretrainedOptions(Options):
    title = "Pretrained encoder"

    encoder: str | None = option(
        None, "A Hugging Face encoder's name or folder, whose features replace word vectors."
    )
    encoder_layers: int | None = option(None, "Use only this many of the encoder's first layers.")
    fine_tune: bool = option(
        False, "Train the encoder too. Otherwise it is frozen, and its features are cached."
    )
    encoder_lr: float = option(
        2e-5, "Learning rate of the encoder (AdamW), with --fine-tune.", POSITIVE
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("fine_tune", "encoder_layers"):
            is_used = bool(self.encoder) or not getattr(self, name)
            self._require(name, is_used, "used with an encoder")
        if self.encoder is not None and getattr(self, "vectors", None) is not None:
            self._require("vectors", False, "left out with an encoder")


class BiLSTMOptions(Options):
    title = "Model"

    bilstm: int = option(
        0, "Size of each direction of a BiLSTM over the words; 0 for none.", NOT_NEGATIVE, SIZE
    )


class ContextOptions(BiLSTMOptions):
    bilstm_layers: int = option(
        2, "Number of stacked BiLSTM layers.", NOT_NEGATIVE, Rule(lambda n: n <= 16, "at most 16")
    )


class LayerOptions(BiLSTMOptions):
    layer: str = option(
        "auto",
        "The layer over the tree: a name, or your own as cells.py:Name or package.module:Name. "
        "auto takes n-ary for phrase trees, gated-sum where siblings have an order, "
        "gated-sum-unordered for other DAGs, and else child-sum.",
    )
    layers: int = option(1, "Number of stacked tree layers.", up_to(16))
    bidirectional: bool = option(False, "Follow each layer with one from the top down.")
    rounds: int | None = option(
        None, "Sweep up and down the tree this many times, with the same weights.", up_to(64)
    )
    control: str = option(
        "none",
        "Replace each tree by a chain, balanced or random one, to test whether the real tree "
        "helps.",
        one_of(("none", "chain", "balanced", "random")),
    )
    brackets: bool = option(
        True, "For formulas and code: give a sequence baseline the tree's brackets as tokens."
    )
    recurrent_dropout: float = option(
        0.0, "Dropout inside the cell, for the LSTM layers, gated and learned.", SHARE
    )
    tree_beam: int = option(
        5,
        "How many trees the layer learned keeps while it searches.",
        Rule(lambda n: 2 <= n <= 100, "from 2 to 100"),
    )
    rank: int = option(
        3, "Rank of the word matrices of the layer mvrnn; 0 for full rank.", NOT_NEGATIVE, SIZE
    )


class FeatureOptions(Options):
    title = "Features"

    features: Sequence[str] | str | None = option(
        None,
        "Inputs of each node beside its word, separated by commas: tag, relation, a CoNLL-U column "
        "such as XPOS or FEATS:Number, or an attribute of the graphs.",
        flag=str,
    )
    feature_size: int = option(25, "Size of each embedded feature.", POSITIVE, SIZE)
    log_inputs: bool = option(
        True, "Read numeric inputs that span orders of magnitude on a log scale."
    )
    ignore: Sequence[str] | str | None = option(
        None, "Default inputs to leave out, separated by commas: words, x or edge_attr.", flag=str
    )
    schema: Mapping[str, str] | str | None = option(
        None,
        "Corrections to how graphs are read, separated by commas: FIELD=symbol, number, category, "
        "relation or ignore; edges=child_to_parent or parent_to_child; siblings=ordered or "
        "unordered.",
        flag=str,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "schema", corrections_from(self.schema))
        for name in ("features", "ignore"):  # As a list, which JSON keeps.
            given = getattr(self, name)
            listed = given.replace(",", " ").split() if isinstance(given, str) else given or ()
            # No features at all is not the same as the default ones.
            empty: list[str] | None = [] if name == "features" and given is not None else None
            object.__setattr__(self, name, list(dict.fromkeys(listed)) or empty)
        is_known = set(self.ignore or ()) <= {"words", "x", "edge_attr"}
        self._require("ignore", is_known, "among words, x and edge_attr")


class ReadoutOptions(Options):
    title = "Readout"

    readout: str = option(
        "root",
        "How node states are pooled into one vector: root, max, mean, attention, predinet or "
        "relation-network.",
        ANY_READOUT,
    )
    heads: int = option(
        8,
        "Number of heads of the predinet readout. A relation-network gets the same output size.",
        up_to(256),
    )
    relations: int = option(
        16, "Number of relations in each head of the predinet readout.", up_to(256)
    )


class EncoderOptions(
    FeatureOptions, ReadoutOptions, PretrainedOptions, StateOptions, WordOptions, LayerOptions
):
    """The settings from which a tree encoder is built."""


def trees_option() -> str:
    return option(
        "parsed",
        "Which trees the model reads: parsed, the pipeline's parse of the words; or gold, the "
        "trees in the file.",
        one_of(("parsed", "gold")),
    )
