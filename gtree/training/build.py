"""From settings and examples to an untrained model."""

import os
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from torch_geometric.data import Data

from gtree.io.vectors import read_vectors
from gtree.nn import PretrainedEncoder, TreeConv
from gtree.tasks import TASKS, Encoder, EncoderConfig, ImageConfig, ImageEncoder, Task, WordEncoder
from gtree.tasks.readouts import READOUT_SETTINGS
from gtree.training.data import lasting_name
from gtree.training.folder import load
from gtree.training.settings import READING, TASK_DEFAULTS, Settings
from gtree.transforms import Vocabulary


def choose_settings(kind: type[Task], given: dict[str, Any]) -> Settings:
    """Refuses a change to a setting that only other tasks read."""
    given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
    chosen = Settings.choose(**TASK_DEFAULTS.get(kind.name, {}) | given)
    own = {task: _own_settings(task) for task in TASKS.values()}
    for name in sorted(set().union(*own.values()) - own[kind] - set(READING)):
        if getattr(chosen, name) != getattr(Settings, name):
            tasks = ", ".join(task.name for task in own if name in own[task])
            raise ValueError(f"The setting '{name}' is for {tasks}, not for {kind.name}.")
    return chosen


def _own_settings(task: type[Task]) -> set[str]:
    return {*task.settings, *task.encoder_type.settings, *READOUT_SETTINGS * task.pools}


def plan_head(kind: type[Task], splits: list[Any], settings: Settings) -> dict[str, Any]:
    own = {name: getattr(settings, name) for name in kind.settings}
    return kind.plan_head(splits, **own) | own


def default_layer(graphs: Iterable[Data]) -> str:
    return "child-sum" if all(all(data.words) for data in graphs) else "n-ary"


def build_encoder(kind: type[Task], graphs: Iterable[Data], settings: Settings) -> Encoder:
    if issubclass(kind.encoder_type, WordEncoder):
        return word_encoder(kind.encoder_type, graphs, settings)
    encoder = ImageEncoder(ImageConfig(**_values(ImageConfig, settings)))
    if settings.reuse is not None:
        source = load(settings.reuse)
        if not isinstance(source.encoder, ImageEncoder):
            raise ValueError(f"{settings.reuse} holds a {source.name} model, not one of a game.")
        encoder.reuse(source.encoder, readout=settings.reuse_parts == "all")
    return encoder


def set_backend(model: Task, backend: str) -> None:
    """Give it to every tree layer of the model."""
    layers = [module for module in model.modules() if isinstance(module, TreeConv)]
    if backend != "auto" and not layers:
        raise ValueError("The setting 'backend' is for tree layers, and this model has none.")
    for layer in layers if backend != "auto" else ():
        if backend not in layer.backends:
            raise ValueError(
                f"{type(layer).__name__} has the backends {', '.join(('auto', *layer.backends))}; "
                f"got {backend!r}."
            )
        layer.backend = backend


def word_encoder(
    kind: type[WordEncoder], graphs: Iterable[Data], settings: Settings
) -> WordEncoder:
    config = _values(EncoderConfig, settings)
    config["layer"] = default_layer(graphs) if settings.layer == "auto" else settings.layer
    config["pipeline"] = lasting_name(settings.pipeline)
    vectors = None if settings.vectors is None else read_vectors(settings.vectors)
    lowercase = vectors is None if settings.lowercase is None else settings.lowercase
    vocabulary = Vocabulary.from_graphs(graphs, lowercase=lowercase, min_count=settings.min_count)
    if settings.encoder is not None:
        pretrained = PretrainedEncoder(
            settings.encoder, freeze=not settings.fine_tune, layers=settings.encoder_layers
        )
        config |= {"word_size": pretrained.out_channels, "freeze": True}
        parts: dict[str, Any] = {"pretrained": pretrained}
        return kind(EncoderConfig(**config), vocabulary.without_words(), **parts)
    if vectors is not None:
        config["word_size"] = vectors.table.size(1)
    return kind(EncoderConfig(**config), vocabulary, vectors)


def _values(config: Any, settings: Settings) -> dict[str, Any]:
    return {field.name: getattr(settings, field.name) for field in fields(config)}
