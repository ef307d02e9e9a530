"""Every choice that a training run makes. The command line's flags come from here."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

_CHOICES = {
    "optimizer": ("adagrad", "adam", "sgd"),
    "word_optimizer": ("adagrad", "sgd"),
    "kernel": ("structure", "content", "position", "pointer"),
    "decoder": ("subtree", "tree", "no-parent", "no-sibling", "sequence", "stack"),
    "readout": ("root", "predinet", "relation-network", "attention", "mlp1", "mlp2"),
    "reuse_parts": ("all", "cnn"),
    "trees": ("parsed", "gold"),
    "control": ("none", "chain", "balanced", "random"),
    "backend": ("auto", "numba", "torch", "triton", "propagate"),
}

_COUNTS = {"depth": 8, "candidates": 5_000, "beam": 100, "max_words": 200}
_COUNTS |= {"heads": 256, "relations": 256}
"""The greatest value of each."""

READING = ("text_column", "pair_column", "label_column", "encoding")
"""The settings that say how files are read."""

_PARSING = {"hidden": 25, "word_size": 25, "batch_size": 20, "average": 0.998, "word_dropout": 0.1}

TASK_DEFAULTS: dict[str, dict[str, Any]] = {
    "regress": {"optimizer": "adam", "lr": 0.002},
    "tag": {"bidirectional": True, "word_dropout": 0.1},
    "slots": {"hidden": 100, "optimizer": "adam", "lr": 0.004, "weight_decay": 3e-5}
    | {"word_optimizer": "sgd", "word_lr": 1.0}  # Unlike Adagrad, it leaves rare words near zero.
    | {"average": 0.99, "word_dropout": 0.2, "input_dropout": 0.1, "dropout": 0.2},
    "parse": _PARSING | {"kappa": 1.0, "dropout": 0.2},
    "bracket": _PARSING,
    "solve": {"hidden": 256, "word_size": 128, "batch_size": 16, "optimizer": "adam", "lr": 0.002}
    | {"weight_decay": 1e-5, "average": 0.997, "word_dropout": 0.03, "input_dropout": 0.0}
    | {"dropout": 0.3, "min_count": 4, "beam": 5, "clip": 5.0}
    | {"epochs": 24, "steady_epochs": 14, "lr_decay": 0.8},
    "game": {"readout": "predinet", "heads": 32, "optimizer": "adam", "lr": 0.0004, "epochs": 2}
    | {"batch_size": 32, "weight_decay": 0.0, "average": 0.995},
}
"""Where a task's defaults differ from those of :class:`Settings`."""

COMPARE_DEFAULTS: dict[str, Any] = {"optimizer": "adam", "lr": 0.002, "weight_decay": 1e-5}
COMPARE_DEFAULTS |= {"average": 0.99, "input_dropout": 0.3, "dropout": 0.2}
"""For every model of a comparison. Adam asks the least tuning of each."""

PER_MODEL = ("layer", "control", "checkpoint_every", "tensorboard")
"""The settings that a comparison does not take."""


def _option(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keyword arguments of :func:`gtree.train`."""

    text_column: str | None = _option(None, "The column of texts, if not text or sentence.")
    pair_column: str | None = _option(None, "The column of each pair's second text.")
    label_column: str | None = _option(
        None,
        "The column of labels, scores or equations, or the CoNLL-U comment that holds them. For "
        "tag, a CoNLL-U column such as XPOS or FEATS:Number; by default UPOS.",
    )
    encoding: str = _option("utf-8", "Of the files, such as cp1252, gb18030, big5 or utf-16.")

    layer: str = _option(
        "auto",
        "child-sum, child-sum-typed, n-ary, attentive, gru, gated, trnn, mvrnn, rntn, dag, or a "
        "baseline: bag, lstm, bilstm, cnn, gcn, gat. auto takes n-ary for phrase trees, and else "
        "child-sum.",
    )
    control: str = _option("none", "Put a chain, balanced or random tree in place of the real one.")
    bidirectional: bool = _option(False, "Follow the layer with a Tree-LSTM from the top down.")
    rank: int = _option(3, "The rank of mvrnn's word matrices; 0 for full ones.")
    hidden: int = _option(150, "Size of a node's state; 25 for trnn, mvrnn and rntn.")
    readout: str = _option(
        "root",
        "From nodes to one row: root, predinet or relation-network. game has no root, but also "
        "attention, mlp1 and mlp2.",
    )
    heads: int = _option(8, "Of PrediNet. The other readouts are made as wide.")
    relations: int = _option(16, "How many relations each head evaluates.")
    paper_init: bool = _option(False, "game: start from the paper's larger weights, as suits sgd.")
    reuse: str | None = _option(None, "game: a model folder whose parts are reused, frozen.")
    reuse_parts: str = _option("all", "Of that model: all but the output MLP, or only the cnn.")
    kernel: str = _option(
        "structure", "slots: structure, content, position, or the baseline, pointer."
    )
    trees: str = _option(
        "parsed", "tag and slots: read the pipeline's parse, or with gold the file's own tree."
    )
    depth: int = _option(3, "slots: the depth of a heap; 1 has only root, subject and object.")
    candidates: int = _option(200, "parse: how many trees the grammar proposes for a sentence.")
    tied: bool = _option(False, "parse: use the same weights for all categories.")
    decoder: str = _option(
        "subtree",
        "solve: subtree, the strongest; tree, Liu et al.'s; that with no-parent or no-sibling; "
        "sequence; or stack.",
    )
    beam: int = _option(4, "bracket and solve: the width of the search; 1 is greedy.")
    kappa: float = _option(0.1, "parse and bracket: the margin for each wrong span.")
    max_words: int = _option(40, "parse and bracket: the net trains on no longer sentence.")
    pipeline: str = _option("en_core_web_sm", "The spaCy pipeline that parses raw text.")
    processes: int = _option(1, "How many processes it parses in.")
    vectors: str | None = _option(
        None, "Pretrained word vectors: a spaCy pipeline, or a GloVe or word2vec text file."
    )
    freeze: bool = _option(False, "Keep the word vectors as they start.")
    encoder: str | None = _option(
        None, "A Hugging Face encoder's name or folder, whose features replace word vectors."
    )
    encoder_layers: int | None = _option(None, "Use only so many of that encoder's first layers.")
    fine_tune: bool = _option(False, "Train that encoder too. Otherwise its features are cached.")
    encoder_lr: float = _option(2e-5, "Its learning rate, with AdamW.")
    word_size: int = _option(100, "Size of the word vectors, if none are pretrained.")
    min_count: int = _option(1, "A word that is rarer in training gets no vector of its own.")
    lowercase: bool | None = _option(
        None, "Merge letter case in the vocabulary. By default, unless vectors are pretrained."
    )

    epochs: int = _option(10, "Passes over the training data.")
    batch_size: int = _option(25, "Examples in a step, over all processes.")
    max_nodes: int | None = _option(
        None, "Fill each step up to this many nodes; batch_size then holds only if it is given."
    )
    optimizer: str = _option(
        "adagrad",
        "adagrad, adam or sgd, for all but the word vectors; adam for trnn, mvrnn and rntn, and "
        "for any readout but root.",
    )
    lr: float = _option(0.05, "Its learning rate; 0.001 for adam.")
    lr_decay: float = _option(1.0, "Multiplies that rate for each epoch past the steady ones.")
    steady_epochs: int = _option(1, "Epochs at the full rate.")
    clip: float = _option(0.0, "The greatest norm of the gradient, word vectors aside; 0 for any.")
    weight_decay: float = _option(1e-4, "L2 penalty, on all but the word vectors.")
    word_optimizer: str = _option("adagrad", "adagrad or sgd, for the word vectors.")
    word_lr: float = _option(0.05, "Their learning rate.")
    average: float = _option(
        0.0,
        "Decay, at each step, of a running average of the weights that is scored and kept.",
    )
    sentence_weight: float = _option(
        1.0, "classify: the weight of a sentence's loss; a phrase's is 1."
    )

    word_dropout: float = _option(0.0, "Share of words replaced by the unknown word.")
    input_dropout: float = _option(0.2, "Dropout on the word vectors.")
    recurrent_dropout: float = _option(
        0.0, "Dropout on an LSTM's candidate u, or on gated's hidden layer."
    )
    dropout: float = _option(0.0, "Dropout on the node states that the task reads.")

    dev_share: float = _option(
        0.1, "Share of the examples held out, if no dev data is given; of shards, at most 10,000."
    )
    seed: int = _option(0, "Seeds the split, the weights, the order of batches and dropout.")
    cpu: bool = _option(False, "Train on the CPU even if there is a GPU.")
    backend: str = _option(
        "auto",
        "How tree layers run: fused, by numba, torch or triton, or level by level, by propagate. "
        "auto takes the fastest. The saved model does not keep it.",
    )
    checkpoint_every: int = _option(
        2000, "Steps between checkpoints. Each epoch ends with one too."
    )
    tensorboard: str | None = _option(None, "A folder for TensorBoard's logs.")

    @classmethod
    def choose(cls, **given: Any) -> Self:
        """Fill in what is not given with defaults that suit the model and the optimiser."""
        if given.get("layer") in ("trnn", "mvrnn", "rntn"):
            given = {"hidden": 25, "optimizer": "adam"} | given
        if given.get("readout", "root") != "root":
            given.setdefault("optimizer", "adam")  # At Adagrad's rate they stay at chance.
        if given.get("optimizer") == "adam":
            given.setdefault("lr", 0.001)
        if (given.get("max_nodes") or 0) > 0:
            given.setdefault("batch_size", given["max_nodes"])
        return cls(**given)

    def __post_init__(self) -> None:
        for name in (
            "hidden",
            "word_size",
            "min_count",
            "epochs",
            "batch_size",
            "processes",
            "lr",
            "word_lr",
            "encoder_lr",
            "checkpoint_every",
            "sentence_weight",
        ):
            self._require(name, 0 < getattr(self, name) < math.inf, "positive")
        for name in ("average", "word_dropout", "input_dropout", "recurrent_dropout", "dropout"):
            self._require(name, 0 <= getattr(self, name) < 1, "at least 0 and below 1")
        for name in ("weight_decay", "rank", "kappa", "clip", "steady_epochs"):
            self._require(name, 0 <= getattr(self, name) < math.inf, "at least 0")
        for name in ("hidden", "word_size", "rank"):
            self._require(name, getattr(self, name) <= 4096, "at most 4,096")
        for name, most in _COUNTS.items():
            self._require(name, 1 <= getattr(self, name) <= most, f"from 1 to {most:,}")
        self._require("max_nodes", self.max_nodes is None or self.max_nodes > 0, "positive")
        self._require("lr_decay", 0 < self.lr_decay <= 1, "above 0 and at most 1")
        self._require("dev_share", 0 < self.dev_share < 1, "between 0 and 1")
        self._require("seed", 0 <= self.seed < 2**32, f"from 0 to {2**32 - 1}")
        for name in ("fine_tune", "encoder_layers"):
            self._require(
                name, bool(self.encoder) or not getattr(self, name), "used with an encoder"
            )
        self._require(
            "reuse_parts", bool(self.reuse) or self.reuse_parts == "all", "used with reuse"
        )
        if self.encoder is not None:
            self._require("vectors", self.vectors is None, "left out with an encoder")
            self._require(
                "layer", self.layer != "mvrnn", "one without word matrices for an encoder"
            )
        for name, (*others, last) in _CHOICES.items():
            rule = f"{', '.join(others)} or {last}"
            self._require(name, getattr(self, name) in _CHOICES[name], rule)

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {rule}, got {getattr(self, name)!r}.")
