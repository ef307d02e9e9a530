"""Published experiments, each a task, a data set and settings that were chosen on dev data."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Recipe:
    description: str
    task: str
    data: str
    settings: Mapping[str, Any]

    def run(self, **options: Any) -> dict[str, float]:
        """Train with any further options of :func:`gtree.train`; return dev and test scores."""
        from gtree.training.run import train

        return train(self.task, self.data, **{**self.settings, **options}).record["metrics"]


@dataclass(frozen=True)
class Comparison(Recipe):
    """Several models or test sets. ``module`` names the file in ``experiments`` that runs it."""

    module: str

    def run(self, **options: Any) -> dict[str, float]:
        experiment = import_module(f"gtree.training.experiments.{self.module}")
        return experiment.run(self.data, **{**self.settings, **options})


_GLOVE = {"vectors": "en_core_web_lg", "lowercase": True}
_PARSED = {"pipeline": "en_core_web_lg"}

_SST = _GLOVE | {"word_optimizer": "sgd", "word_lr": 0.1, "average": 0.998}
_SST |= {"input_dropout": 0.3, "dropout": 0.5, "sentence_weight": 4.0}
_RECURSIVE = _SST | {"lr": 0.002, "dropout": 0.1, "epochs": 12}
_TENSOR = _RECURSIVE | {"layer": "rntn", "lr": 0.001, "weight_decay": 1e-3, "epochs": 10}
_DEPENDENCY = _SST | _PARSED | {"sentence_weight": 1.0, "epochs": 12}
_BIDIRECTIONAL = _SST | {"bidirectional": True, "optimizer": "adam", "lr": 0.002, "epochs": 12}
_BIDIRECTIONAL |= {"input_dropout": 0.4, "weight_decay": 3e-5}

_ENCODER = {"encoder": "FacebookAI/roberta-base", "optimizer": "adam", "lr": 0.001, "epochs": 8}
_ENCODER |= {"average": 0.998, "input_dropout": 0.2, "dropout": 0.2, "sentence_weight": 4.0}
_BILSTM = {"layer": "bilstm", "hidden": 80, "epochs": 5}

_SICK = _GLOVE | _PARSED | {"freeze": True, "epochs": 15, "average": 0.99}
_SICK |= {"input_dropout": 0.1, "weight_decay": 2e-4}

_SHALLOW = {"optimizer": "sgd", "lr": 0.8, "weight_decay": 0.0, "epochs": 800, "batch_size": 63}
_ORDERS = {"trees": "gold", "depth": 2, "hidden": 64, "word_size": 32, "lr": 0.003, "epochs": 12}
_ORDERS |= {"word_lr": 0.5, "weight_decay": 1e-4, "word_dropout": 0.4, "input_dropout": 0.2}
_ORDERS |= {"dropout": 0.0}
_EWT = {"epochs": 8}
_GSD = {"pipeline": "zh_core_web_sm", "epochs": 14, "weight_decay": 1e-4, "average": 0.997}
_GSD |= {"word_dropout": 0.3, "input_dropout": 0.3}

_BERT = {"encoder": "google-bert/bert-base-chinese", "encoder_layers": 6, "input_dropout": 0.1}
_BERT |= {"lr": 0.0015, "steady_epochs": 11, "epochs": 20}
_ROBERTA = {"encoder": "FacebookAI/roberta-base", "input_dropout": 0.1}
_SVAMP = {"batch_size": 32, "average": 0.99, "steady_epochs": 10, "epochs": 16}

_PAPER_SGD = {"optimizer": "sgd", "lr": 0.01, "batch_size": 10, "epochs": 4}
_PAPER_SGD |= {"paper_init": True, "average": 0.0}
_ENTAIL = _SICK | {"optimizer": "adam", "lr": 0.001, "weight_decay": 1e-5, "epochs": 10}


def _between(description: str, settings: Mapping[str, Any]) -> Recipe:
    return Comparison(description, "game", "relations-between", settings, "games")


def _entail(description: str, readout: str) -> Recipe:
    return Recipe(description, "entail", "sick", _ENTAIL | {"readout": readout, "heads": 16})


def _solver(description: str, data: str, **settings: Any) -> Recipe:
    return Recipe(description, "solve", data, settings)


def _sst(description: str, settings: Mapping[str, Any], data: str = "sst") -> Recipe:
    return Recipe(description, "classify", data, settings)


def _sick(description: str, layer: str) -> Recipe:
    return Recipe(description, "relate", "sick", _SICK | {"layer": layer})


def _heap(description: str, module: str, data: str, settings: Mapping[str, Any]) -> Recipe:
    return Comparison(description, "slots", data, settings, module)


def _cvg(description: str, data: str) -> Recipe:
    return Comparison(description, "parse", data, {"epochs": 4}, "parsers")


RECIPES = {
    "sst-trnn": _sst("The plain recursive net", _RECURSIVE | {"layer": "trnn"}),
    "sst-mvrnn": _sst("The matrix-vector net", _RECURSIVE | {"layer": "mvrnn"}),
    "sst-rntn": _sst("The recursive tensor net", _TENSOR),
    "sst-treelstm": _sst("The binary Tree-LSTM", _SST),
    "sst-treelstm-binary": _sst("The same, trained on binary SST", _SST, "sst-binary"),
    "sst-dependency": _sst("Child-Sum on spaCy's parses", _DEPENDENCY, "sst-dependency"),
    "sst-bidirectional": _sst("The binary Tree-LSTM, then one from the top down", _BIDIRECTIONAL),
    "sst-bag": _sst("Baseline: mean word vectors", _SST | {"layer": "bag"}),
    "sst-encoder": _sst("The binary Tree-LSTM over frozen RoBERTa", _ENCODER),
    "sst-encoder-bag": _sst("Baseline: the mean of its features", _ENCODER | {"layer": "bag"}),
    "sst-encoder-bilstm": _sst("Baseline: a BiLSTM over them", _ENCODER | _BILSTM),
    "sick-treelstm": _sick("Child-Sum on spaCy's parses", "child-sum"),
    "sick-lstm": _sick("Baseline: an LSTM", "lstm"),
    "sick-bag": _sick("Baseline: mean word vectors", "bag"),
    "treeheap-svo": _heap("TreeHeap's first experiment: three words", "svo", "svo", _SHALLOW),
    "treeheap-orders": _heap("Each write kernel on varied word order", "orders", "orders", _ORDERS),
    "treeheap-ewt": _heap("Root, subject and object in English EWT", "treebank", "ewt", _EWT),
    "treeheap-gsd": _heap("The same in Chinese GSD", "treebank", "gsd", _GSD),
    "craft-cvg": _cvg("The parsers on CRAFT, beside a PCFG", "craft"),
    "gum-cvg": _cvg("A parser of general English, from GUM", "gum"),
    "math23k-tree": _solver("Liu et al.'s tree decoder", "math23k", decoder="tree", epochs=18),
    "math23k-decoders": Comparison(
        "It and four rivals, trained briefly",
        "solve",
        "math23k",
        {"epochs": 3},
        "decoders",
    ),
    "math23k-best": _solver("The subtree solver over frozen BERT", "math23k", **_BERT),
    "svamp": _solver("The subtree solver, from MAWPS and ASDiv-A", "svamp", **_SVAMP),
    "svamp-encoder": _solver("The same over frozen RoBERTa", "svamp", **_SVAMP, **_ROBERTA),
    "relations-between": _between("PrediNet, tested on the official images", {"epochs": 3}),
    "relations-between-sgd": _between("The same with the paper's optimiser", _PAPER_SGD),
    "sick-entail": _entail("Entailment, read at Child-Sum's root", "root"),
    "sick-entail-predinet": _entail("The same, read by PrediNet", "predinet"),
    "sick-entail-rn": _entail("The same, read by a Relation Network", "relation-network"),
}
