"""The dependency parser's own settings, and its defaults for the shared ones."""

from typing import Any

from gtree.support.options import Options, one_of, option

DEFAULTS: dict[str, Any] = {"bilstm": 200, "hidden": 200, "optimizer": "adam", "lr": 0.003}
DEFAULTS |= {"batch_size": 32, "epochs": 20, "average": 0.99, "clip": 5.0, "weight_decay": 0.0}
DEFAULTS |= {"input_dropout": 0.25, "dropout": 0.25, "word_dropout": 0.2, "word_lr": 0.1}


class DependOptions(Options):
    """The settings of the task ``depend``."""

    language: str | None = option(
        None,
        "spaCy's code for the language, such as de. By default it is taken from the start of the "
        "treebank's file name, as in de_gsd-ud-train.conllu.",
    )
    boundaries: str = option(
        "auto",
        "How raw text is split into words. spacy: by spaCy's tokenizer. learned: by a model that "
        "is trained on the treebank. auto: spacy, if its words agree with the treebank's.",
        one_of(("auto", "spacy", "learned")),
    )
