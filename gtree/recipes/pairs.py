"""The published experiments of the two tasks on pairs, on SICK and on logic."""

from gtree.recipes.common import GLOVE, PARSED, SYMBOLS
from gtree.tasks import Recipe

_SICK = GLOVE | PARSED | {"freeze": True, "epochs": 15, "average": 0.99}
_SICK |= {"input_dropout": 0.1, "weight_decay": 2e-4}
_ENTAIL = _SICK | {"optimizer": "adam", "lr": 0.001, "weight_decay": 1e-5, "epochs": 10}
_LOGIC = SYMBOLS | {"layer": "gated", "lr": 0.002, "batch_size": 128, "recurrent_dropout": 0.1}
_LOGIC |= {"epochs": 8, "steady_epochs": 3, "lr_decay": 0.7}
_LOGIC_LSTM = _LOGIC | {"layer": "n-ary", "lr": 0.005, "recurrent_dropout": 0.0}
_LEARNED = _LOGIC | {"layer": "learned", "batch_size": 64, "warmup": 200, "word_lr": 0.005}
_LEARNED |= {"steady_epochs": 4, "lr_decay": 0.55, "average": 0.998}


def _sick(description: str, layer: str) -> Recipe:
    return Recipe(description, "relate", "sick", _SICK | {"layer": layer, "select": "pearson"})


def _entail(description: str, readout: str) -> Recipe:
    return Recipe(description, "entail", "sick", _ENTAIL | {"readout": readout, "heads": 16})


RECIPES = {
    "sick-treelstm": _sick("Child-Sum on spaCy's parses", "child-sum"),
    "sick-lstm": _sick("Baseline: an LSTM", "lstm"),
    "sick-bag": _sick("Baseline: mean word vectors", "bag"),
    "sick-entail": _entail("Entailment, read at Child-Sum's root", "root"),
    "sick-entail-predinet": _entail("The same, read by PrediNet", "predinet"),
    "sick-entail-rn": _entail("The same, read by a Relation Network", "relation-network"),
    "logic": Recipe("Relations of formulas, by the gated cell", "entail", "logic", _LOGIC),
    "logic-treelstm": Recipe("The same by a binary Tree-LSTM", "entail", "logic", _LOGIC_LSTM),
    "logic-operators": Recipe(
        "Child-Sum, with each operator above its arguments",
        "entail",
        "logic-operators",
        _LOGIC_LSTM | {"layer": "child-sum"},
    ),
    "logic-learned": Recipe("Trees learned from the tokens alone", "entail", "logic", _LEARNED),
    "logic-bilstm": Recipe(
        "Baseline: a BiLSTM of the same size",
        "entail",
        "logic",
        _LEARNED | {"layer": "bilstm", "hidden": 135},
    ),
}
