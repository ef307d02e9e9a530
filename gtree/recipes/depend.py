"""The dependency parser's published experiments."""

from typing import Any

from gtree.recipes.common import Comparison
from gtree.tasks import DependencyParser
from gtree.training.data import load_examples
from gtree.training.run import train


def run(data: str, **options: Any) -> dict[str, float]:
    """Adds the scores from the raw text of each test sentence, and of whole documents."""
    model: Any = train("depend", data, **options)
    raw = model.evaluate_raw(load_examples(DependencyParser, data, "test", ""))
    return model.record["metrics"] | {f"test.{name}": value for name, value in raw.items()}


def _parser(description: str, data: str, settings: dict[str, Any]) -> Comparison:
    return Comparison(description, "depend", data, settings, __name__)


_FROZEN: dict[str, Any] = {"encoder_layers": 8, "lr_decay": 0.7}
ENGLISH = _FROZEN | {"encoder": "FacebookAI/roberta-base", "epochs": 7, "steady_epochs": 4}
CHINESE = _FROZEN | {"encoder": "google-bert/bert-base-chinese", "epochs": 11, "steady_epochs": 7}
HEBREW = {"encoder": "FacebookAI/xlm-roberta-base", "encoder_layers": 8}

RECIPES = {
    "ewt-depend": _parser("A dependency parser of English, over frozen RoBERTa", "ewt", ENGLISH),
    "gsd-depend": _parser("One of Chinese, over frozen BERT", "gsd", CHINESE),
    "ewt-depend-small": _parser("English, from the treebank alone", "ewt", {"epochs": 12}),
    "gsd-depend-small": _parser("Chinese, from the treebank alone", "gsd", {}),
    "hebrew-depend": _parser("Hebrew, from 484 sentences alone", "hebrew", {}),
    "hebrew-depend-encoder": _parser("The same, over frozen XLM-R", "hebrew", HEBREW),
}
