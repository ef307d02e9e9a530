"""From settings and examples to an untrained model."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from torch_geometric.data import Data

from gtree.nn import TreeConv
from gtree.registry import resolve
from gtree.tasks import LAYERS, Encoder, Task, TreeEncoder, WordEncoder
from gtree.tasks.layers import default_layer
from gtree.tasks.planning import why_no_text
from gtree.training.settings import READING, Settings, choose_settings

__all__ = ["build_encoder", "choose_settings", "default_layer", "plan_head", "word_encoder"]


def own_factory(layer: Any) -> Any:
    """The user's class or factory, if ``layer`` is one or says where one is; else ``None``."""
    if isinstance(layer, str):
        return resolve(layer) if ":" in layer and layer not in LAYERS else None
    return layer


def plan_head(kind: type[Task], splits: list[Any], settings: Settings) -> dict[str, Any]:
    own = {name: getattr(settings, name) for name in kind.settings}
    own = {name: value for name, value in own.items() if value is not None or name in READING}
    return kind.plan_head(splits, **own) | own


def build_encoder(
    kind: type[Task], graphs: Iterable[Data], settings: Settings, **parts: Any
) -> Encoder:
    """``parts`` are the user's ``layer`` and ``transform``, if any."""
    return kind.encoder_type.for_training(graphs, settings, **parts)


def word_encoder(
    kind: type[WordEncoder], graphs: Iterable[Data], settings: Settings, **parts: Any
) -> WordEncoder:
    return kind.for_training(graphs, settings, **parts)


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


def guard_text(model: Task, graphs: Iterable[Data], *, made: bool) -> None:
    """Have the model refuse raw text, if that would not become such graphs as these.

    ``made`` says that the graphs are the user's own work, and not read from a file.
    """
    if isinstance(encoder := model.encoder, TreeEncoder):
        reason = why_no_text(encoder, graphs, compare_trees=made)
        encoder.config = replace(encoder.config, no_text=reason)
