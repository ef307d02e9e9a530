"""Lets the folder of a parser that gtree trained take the place of a spaCy pipeline."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from gtree.support.folders import current
from gtree.support.services import service


def is_model_folder(pipeline: Any) -> bool:
    """Whether ``pipeline`` names the folder of a gtree model."""
    return isinstance(pipeline, str | Path) and (current(pipeline) / "model.json").is_file()


def describe_parser(folder: str | Path) -> str:
    """Return a cache key for the parser. It changes with the weights, but not with the path."""
    return hashlib.sha256((current(folder) / "model.json").read_bytes()).hexdigest()


def load_parser(folder: str | Path) -> Any:
    """Load the parser on the CPU. Repeated calls return the same model."""
    return _load(str(Path(folder).resolve()), describe_parser(folder))


@lru_cache(maxsize=2)
def _load(folder: str, _: str) -> Any:
    model = service("load")(folder)
    if not getattr(model, "is_pipeline", False):
        raise ValueError(
            f"{folder} holds a model of the task {model.name}, which is no parser. A pipeline is "
            "one of spaCy's, or a model of depend, greedy, parse or bracket."
        )
    return model
