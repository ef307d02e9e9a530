"""The published experiments on relations and aspects, each beside a model without the tree."""

from typing import Any

from gtree.recipes.common import GLOVE, PARSED
from gtree.tasks import Recipe

_VECTORS: dict[str, Any] = GLOVE | PARSED | {"freeze": True}
_ENCODER: dict[str, Any] = PARSED | {"encoder": "FacebookAI/roberta-base", "batch_size": 50}

_RELATIONS = _VECTORS | {"epochs": 14, "lr": 0.003, "batch_size": 50, "average": 0.995}
_ASPECTS = _VECTORS | {"select": "accuracy", "batch_size": 32, "bidirectional": False}
_MAMS = _ASPECTS | {"epochs": 8, "lr": 0.003, "average": 0.998, "readout": "attention"}
_FEW_ASPECTS = _ASPECTS | {"epochs": 16, "input_dropout": 0.6, "hidden": 50, "bilstm": 50}


def _with_baseline(name: str, description: str, data: str, settings: Any) -> dict[str, Recipe]:
    """The baseline has a second BiLSTM where the model has its tree layer."""
    without_tree = {key: value for key, value in settings.items() if key != "bidirectional"}
    without_tree |= {"layer": "bilstm"}
    return {
        name: Recipe(description, "spans", data, settings),
        f"{name}-bilstm": Recipe(
            "Baseline: the same without the tree", "spans", data, without_tree
        ),
    }


RECIPES = {
    **_with_baseline(
        "semeval-relations", "Relations of two nouns", "semeval-relations", _RELATIONS
    ),
    **_with_baseline(
        "semeval-relations-encoder",
        "Relations of two nouns, over frozen RoBERTa",
        "semeval-relations",
        _ENCODER | {"epochs": 10, "whole_sentence": False},
    ),
    **_with_baseline("scierc", "Relations of scientific terms", "scierc", _VECTORS),
    **_with_baseline("mams", "Sentiment towards each of several aspects", "mams", _MAMS),
    **_with_baseline(
        "restaurants",
        "Aspects of restaurants",
        "restaurants",
        _FEW_ASPECTS | {"readout": "attention"},
    ),
    **_with_baseline("laptops", "Aspects of laptops", "laptops", _FEW_ASPECTS),
    **_with_baseline("twitter", "Sentiment towards a target in tweets", "twitter", _FEW_ASPECTS),
}
