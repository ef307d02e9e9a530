"""A trained parser's folder, in the place of a spaCy pipeline."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import gtree


def is_model_folder(pipeline: Any) -> bool:
    return isinstance(pipeline, str | Path) and Path(pipeline, "model.json").is_file()


def describe_parser(folder: str | Path) -> str:
    """A name for caches. It changes with the weights, and stays when the folder is copied."""
    return hashlib.sha256(Path(folder, "model.json").read_bytes()).hexdigest()


def load_parser(folder: str | Path) -> Any:
    """The model, on the CPU. It is read once for many calls."""
    return _load(str(Path(folder).resolve()), describe_parser(folder))


@lru_cache(maxsize=2)
def _load(folder: str, _: str) -> Any:
    model = gtree.load(folder)
    if not getattr(model, "is_pipeline", False):
        raise ValueError(
            f"{folder} holds a model of the task {model.name}, which is no parser. A pipeline is "
            "one of spaCy's, or a model of depend, greedy, parse or bracket."
        )
    return model
