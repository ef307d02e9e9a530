"""The settings of the task ``slots``, and its defaults for the shared ones."""

from collections.abc import Callable
from typing import Any

import torch

from gtree import nn
from gtree.encoders.options import trees_option
from gtree.support.options import POSITIVE, Options, one_of, option, up_to

KERNELS: dict[str, Callable[[int, int], torch.nn.Module]] = {
    "structure": nn.StructureKernel,
    "content": nn.ContentKernel,
    "position": lambda *_: nn.PositionKernel(64),
    "pointer": nn.SequenceKernel,
}
"""The modules that decide which slot each word goes to, by the name of the setting ``kernel``."""

DEFAULTS: dict[str, Any] = {"hidden": 100, "optimizer": "adam", "lr": 0.004, "weight_decay": 3e-5}
DEFAULTS |= {"word_optimizer": "sgd", "word_lr": 1.0}  # Unlike Adagrad, SGD keeps rare words small.
DEFAULTS |= {"average": 0.99, "word_dropout": 0.2, "input_dropout": 0.1, "dropout": 0.2}


class SlotsOptions(Options):
    """The settings of the task ``slots``."""

    kernel: str = option(
        "structure",
        "What decides a word's slot. structure: the tree around it. content: only the word and its "
        "labels. position: its place in the sentence. pointer: a baseline that runs along the "
        "sentence instead of the tree.",
        one_of(tuple(KERNELS)),
    )
    trees: str = trees_option()
    depth: int = option(
        3,
        "Levels of slots below the predicate. 1 gives only its subject and object, and each "
        "further level has room for a clause within a clause.",
        up_to(8),
    )
    learn_parser: bool = option(
        False, "First train a dependency parser on the treebank, and use it in place of spaCy."
    )
    parser_epochs: int | None = option(
        None, "Epochs of the parser that --learn-parser trains.", POSITIVE
    )
    folds: int = option(
        3,
        "If the parser was trained on this same treebank, its parses of it are too good to learn "
        "from. So the treebank is cut into this many parts, and each is parsed by a parser "
        "trained on the others. 1 turns that off.",
        up_to(20),
    )
    clauses: bool | None = option(
        None,
        "Also learn to find every clause, with its recipient and negation. On by default with a "
        "parser that gtree trained.",
    )
    hints: bool | None = option(
        None,
        "Also show the model the slots and clauses that the rules find in the parser's tree, so "
        "that it learns only to correct them. On by default with a parser that gtree trained.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        is_used = self.learn_parser or self.parser_epochs is None
        self._require("parser_epochs", is_used, "used with learn_parser")
        self._require("trees", self.trees == "parsed" or not self.hints, "parsed to give hints")
        self._require(
            "trees", self.trees == "parsed" or not self.learn_parser, "parsed to learn a parser"
        )
