"""TreeHeap's published experiments. Each has a file of its own beside this one."""

from collections.abc import Mapping
from typing import Any

from gtree.recipes.common import Comparison
from gtree.recipes.depend import CHINESE

_SHALLOW = {"optimizer": "sgd", "lr": 0.8, "weight_decay": 0.0, "epochs": 800, "batch_size": 63}
_ORDERS = {"trees": "gold", "depth": 2, "hidden": 64, "word_size": 32, "lr": 0.003, "epochs": 12}
_ORDERS |= {"word_lr": 0.5, "weight_decay": 1e-4, "word_dropout": 0.4, "input_dropout": 0.2}
_ORDERS |= {"dropout": 0.0}
_EWT = {"epochs": 8}
_GSD = {"pipeline": "zh_core_web_sm", "epochs": 14, "weight_decay": 1e-4, "average": 0.997}
_GSD |= {"word_dropout": 0.3, "input_dropout": 0.3}
_EWT_RAW = {"folds": 2, "epochs": 3}
_GSD_RAW = {"folds": 2, "encoder": CHINESE["encoder"], "encoder_layers": 8, "input_dropout": 0.3}
_GSD_RAW |= {"lr": 0.002, "lr_decay": 0.6, "clip": 5.0, "epochs": 6, "steady_epochs": 3}


def _heap(description: str, file: str, data: str, settings: Mapping[str, Any]) -> Comparison:
    return Comparison(description, "slots", data, settings, f"{__name__}.{file}")


RECIPES = {
    "treeheap-svo": _heap("TreeHeap's first experiment: three words", "svo", "svo", _SHALLOW),
    "treeheap-orders": _heap("Each write kernel on varied word order", "orders", "orders", _ORDERS),
    "treeheap-ewt": _heap("Root, subject and object in English EWT", "treebank", "ewt", _EWT),
    "treeheap-gsd": _heap("The same in Chinese GSD", "treebank", "gsd", _GSD),
    "treeheap-ewt-raw": _heap("Slots and clauses on gtree's own parses", "raw", "ewt", _EWT_RAW),
    "treeheap-gsd-raw": _heap("The same in Chinese", "raw", "gsd", _GSD_RAW),
}
