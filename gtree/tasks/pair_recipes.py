"""The published experiments of the two tasks on pairs, which share SICK and most settings."""

from gtree.tasks.recipe import GLOVE, PARSED, Recipe

_SICK = GLOVE | PARSED | {"freeze": True, "epochs": 15, "average": 0.99}
_SICK |= {"input_dropout": 0.1, "weight_decay": 2e-4}
_ENTAIL = _SICK | {"optimizer": "adam", "lr": 0.001, "weight_decay": 1e-5, "epochs": 10}


def _sick(description: str, layer: str) -> Recipe:
    return Recipe(description, "relate", "sick", _SICK | {"layer": layer})


def _entail(description: str, readout: str) -> Recipe:
    return Recipe(description, "entail", "sick", _ENTAIL | {"readout": readout, "heads": 16})


RELATE = {
    "sick-treelstm": _sick("Child-Sum on spaCy's parses", "child-sum"),
    "sick-lstm": _sick("Baseline: an LSTM", "lstm"),
    "sick-bag": _sick("Baseline: mean word vectors", "bag"),
}
ENTAIL = {
    "sick-entail": _entail("Entailment, read at Child-Sum's root", "root"),
    "sick-entail-predinet": _entail("The same, read by PrediNet", "predinet"),
    "sick-entail-rn": _entail("The same, read by a Relation Network", "relation-network"),
}
