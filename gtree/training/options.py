"""The settings that every task has. This file loads no torch, so that help is instant."""

from typing import Any

from gtree.support.options import NOT_NEGATIVE, POSITIVE, SHARE, Options, Rule, one_of, option


class FileOptions(Options):
    title = "Files"

    text_column: str | None = option(
        None, "The column of texts, if it is not named text or sentence."
    )
    pair_column: str | None = option(None, "The column of each pair's second text.")
    label_column: str | None = option(
        None, "The column of labels, scores or equations, or the CoNLL-U comment that holds them."
    )
    encoding: str = option("utf-8", "Encoding of the files, such as cp1252, gb18030 or utf-16.")


class OptimizerOptions(Options):
    title = "Optimiser"

    batch_size: int = option(25, "Examples in a batch, summed over all processes.", POSITIVE)
    max_nodes: int | None = option(
        None,
        "Fill each batch up to this many nodes. --batch-size then applies only if you give it too.",
        POSITIVE,
    )
    optimizer: str = option(
        "adagrad",
        "The optimiser of all but the word vectors: adagrad, adam or sgd. Some layers, and any "
        "readout but root, default to adam.",
        one_of(("adagrad", "adam", "sgd")),
    )
    lr: float = option(
        0.05,
        "Learning rate. If you change --optimizer, the default becomes 0.001 for adam, else 0.05.",
        POSITIVE,
    )
    warmup: int = option(0, "Steps over which all learning rates rise from zero.", NOT_NEGATIVE)
    lr_decay: float = option(
        1.0,
        "Multiplies the learning rate for each epoch after --steady-epochs.",
        Rule(lambda value: 0 < value <= 1, "above 0 and at most 1"),
    )
    steady_epochs: int = option(1, "Epochs before --lr-decay sets in.", NOT_NEGATIVE)
    clip: float = option(
        0.0,
        "Clip the norm of the gradient, without the word vectors, to this; 0 for no clipping.",
        NOT_NEGATIVE,
    )
    weight_decay: float = option(1e-4, "L2 penalty, on all but the word vectors.", NOT_NEGATIVE)
    average: float = option(
        0.0,
        "Decay of a moving average of the weights, such as 0.99. The average is what is scored "
        "and saved. 0 for none.",
        SHARE,
    )


class RunOptions(Options):
    title = "Run"

    epochs: int = option(
        10,
        "Passes over the training data. A small set of graphs gets up to 100 by default.",
        POSITIVE,
    )
    select: str | None = option(
        None, "The dev metric that picks the best epoch, such as macro_f1. Each task has a default."
    )
    patience: int | None = option(
        None, "Stop after this many epochs without a better dev score.", POSITIVE
    )
    dev_share: float = option(
        0.1,
        "Share of the examples held out as dev data, if none is given. From shards, at most "
        "10,000 examples are held out.",
        Rule(lambda value: 0 < value < 1, "between 0 and 1"),
    )
    seed: int = option(
        0,
        "Seeds the split, the weights, the order of batches and dropout.",
        Rule(lambda value: 0 <= value < 2**32, f"from 0 to {2**32 - 1}"),
    )
    cpu: bool = option(False, "Train on the CPU even if there is a CUDA GPU.")
    backend: str = option(
        "auto",
        "How tree layers are computed: numba, torch or triton for a fused kernel, or propagate "
        "for plain PyG. auto takes the fastest. The choice is not saved with the model.",
        one_of(("auto", "numba", "torch", "triton", "propagate")),
    )
    processes: int = option(1, "How many processes parse raw text.", POSITIVE)
    checkpoint_every: int = option(
        2000, "Steps between checkpoints. Each epoch ends with one too.", POSITIVE
    )
    tensorboard: str | None = option(None, "A folder for TensorBoard's logs.")


GENERAL = RunOptions, OptimizerOptions, FileOptions

COMPARE_DEFAULTS: dict[str, Any] = {"optimizer": "adam", "lr": 0.002, "weight_decay": 1e-5}
"""The default settings of every model in a comparison. Adam needs the least tuning per model."""
COMPARE_DEFAULTS |= {"average": 0.99, "input_dropout": 0.3, "dropout": 0.2}
"""For every model of a comparison. Adam asks the least tuning of each."""

PER_MODEL = ("layer", "control", "checkpoint_every", "tensorboard")
"""The settings that a comparison sets for each model itself, and so refuses from the user."""
