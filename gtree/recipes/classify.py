"""The published experiments on SST and ListOps."""

from collections.abc import Mapping
from typing import Any

from gtree.recipes.common import GLOVE, PARSED, SYMBOLS
from gtree.tasks import Recipe

_SST = GLOVE | {"word_optimizer": "sgd", "word_lr": 0.1, "average": 0.998}
_SST |= {"input_dropout": 0.3, "dropout": 0.5, "sentence_weight": 4.0}
_RECURSIVE = _SST | {"lr": 0.002, "dropout": 0.1, "epochs": 12}
_TENSOR = _RECURSIVE | {"layer": "rntn", "lr": 0.001, "weight_decay": 1e-3, "epochs": 10}
_DEPENDENCY = _SST | PARSED | {"sentence_weight": 1.0, "epochs": 12}
_BIDIRECTIONAL = _SST | {"bidirectional": True, "optimizer": "adam", "lr": 0.002, "epochs": 12}
_BIDIRECTIONAL |= {"input_dropout": 0.4, "weight_decay": 3e-5}

_ENCODER = {"encoder": "FacebookAI/roberta-base", "optimizer": "adam", "lr": 0.001, "epochs": 8}
_ENCODER |= {"average": 0.998, "input_dropout": 0.2, "dropout": 0.2, "sentence_weight": 4.0}
_BILSTM = {"layer": "bilstm", "hidden": 80, "epochs": 5}

_LISTOPS = SYMBOLS | {"layer": "n-ary", "lr": 0.005, "batch_size": 64}
_LISTOPS |= {"epochs": 8, "steady_epochs": 3, "lr_decay": 0.6}
_SHORT = {"layer": "auto", "lr": 0.004, "epochs": 4, "steady_epochs": 2, "lr_decay": 0.4}
_GATED: dict[str, Any] = {"layer": "gated", "hidden": 64, "lr": 0.002, "warmup": 200}
_TOKENS: dict[str, Any] = {"brackets": False, "batch_size": 128, "lr": 0.002, "warmup": 200}
_TOKENS |= {"word_lr": 0.0005, "epochs": 18, "steady_epochs": 12}
_LEARNED = _TOKENS | {"layer": "learned", "hidden": 80, "tree_beam": 8}
_BESIDE_LEARNED = _TOKENS | {"layer": "bilstm", "hidden": 125}


class _ListOps(Recipe):
    """Only a whole formula has a label, so ``root_accuracy`` also goes by ``accuracy``."""

    def run(self, **options: Any) -> dict[str, float]:
        metrics = super().run(**options)
        roots = {name: value for name, value in metrics.items() if name.endswith(".root_accuracy")}
        return metrics | {name.replace("root_", ""): value for name, value in roots.items()}


def _listops(description: str, data: str = "listops", **changes: Any) -> Recipe:
    return _ListOps(description, "classify", data, _LISTOPS | changes)


def _sst(description: str, settings: Mapping[str, Any], data: str = "sst") -> Recipe:
    return Recipe(description, "classify", data, settings)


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
    "listops": _listops("Nested operations on lists, by a binary Tree-LSTM"),
    "listops-operators": _listops(
        "The default layer, with each operator above its arguments", "listops-operators", **_SHORT
    ),
    "listops-gated": _listops("The published trees, by the gated cell", **_GATED),
    "listops-learned": _listops("Trees learned from the tokens alone", "listops-short", **_LEARNED),
    "listops-bilstm": _listops(
        "Baseline: a BiLSTM of the same size", "listops-short", **_BESIDE_LEARNED
    ),
}
