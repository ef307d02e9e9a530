"""Published experiments, each a task, a data set and settings that were chosen on dev data."""

from collections.abc import Mapping
from dataclasses import dataclass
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


_GLOVE = {"vectors": "en_core_web_lg", "lowercase": True}
_SST = _GLOVE | {"word_optimizer": "sgd", "word_lr": 0.1, "average": 0.998}
_SST |= {"input_dropout": 0.3, "dropout": 0.5}
_SICK = _GLOVE | {"pipeline": "en_core_web_lg", "freeze": True, "epochs": 15, "average": 0.99}
_SICK |= {"input_dropout": 0.1, "weight_decay": 2e-4}

RECIPES = {
    "sst-treelstm": Recipe("The binary Tree-LSTM on SST, five classes", "classify", "sst", _SST),
    "sst-treelstm-binary": Recipe("The same on binary SST", "classify", "sst-binary", _SST),
    "sst-bag": Recipe("Baseline: mean word vectors", "classify", "sst", _SST | {"layer": "bag"}),
    "sick-treelstm": Recipe("Child-Sum on spaCy's parses of SICK", "relate", "sick", _SICK),
    "sick-lstm": Recipe("Baseline: an LSTM", "relate", "sick", _SICK | {"layer": "lstm"}),
    "sick-bag": Recipe("Baseline: mean word vectors", "relate", "sick", _SICK | {"layer": "bag"}),
}
