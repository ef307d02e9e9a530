"""From settings and examples to an untrained model."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from torch_geometric.data import Data

from gtree.encoders.layers import LAYERS
from gtree.encoders.planning import automatic_layer, why_no_text
from gtree.graph.plain import completed
from gtree.io.graphs.inference import VERSION_2_RULES
from gtree.nn import TreeConv
from gtree.support.services import provide
from gtree.tasks import Encoder, Task, TreeEncoder
from gtree.training.settings import READING, Settings, choose_settings
from gtree.transforms.saving import as_list

provide(choose_settings="gtree.training.settings:choose_settings")

_FEWEST_STEPS, _MOST_EPOCHS = 1500, 100
"""By default a small set of graphs gets more epochs, until it has had so many steps."""


def plan_head(kind: type[Task], splits: list[Any], settings: Settings) -> dict[str, Any]:
    """Return the task's constructor arguments: those planned from the data, and its settings."""
    of_task = {name: getattr(settings, name) for name in kind.settings}
    of_task = {
        name: value for name, value in of_task.items() if value is not None or name in READING
    }
    return kind.plan_head(splits, **of_task) | of_task


def with_data_defaults(
    kind: type[Task], graphs: Any, settings: Settings, given: Mapping[str, Any], transform: Any
) -> Settings:
    """Apply the defaults that depend on the training graphs. The settings in ``given`` stay."""
    if not issubclass(kind.encoder_type, TreeEncoder):
        return settings
    first = next(iter(graphs))
    suited = kind.suited_defaults(first)
    is_sentence = not {"notation", "direction"} & set(completed(first).keys())
    if not is_sentence and settings.schema != VERSION_2_RULES and settings.max_nodes is None:
        enough = math.ceil(_FEWEST_STEPS / math.ceil(len(graphs) / settings.batch_size))
        suited["epochs"] = max(settings.epochs, min(enough, _MOST_EPOCHS))
    settings = replace(settings, **{k: value for k, value in suited.items() if k not in given})
    return _with_layer_defaults(kind, graphs, settings, given, transform)


def _with_layer_defaults(
    kind: type[Task],
    graphs: Iterable[Data],
    settings: Settings,
    given: Mapping[str, Any],
    transform: Any,
) -> Settings:
    """For ``layer="auto"``, apply the defaults of the layer that the training graphs call for.

    The settings in ``given`` and the task's own defaults stay as they are.
    """
    if settings.layer != "auto":
        return settings
    layer = automatic_layer(graphs, settings, as_list(transform))
    changed = {*LAYERS[layer].defaults}
    if "lr" in given:  # It was chosen for the task's optimiser.
        changed.discard("optimizer")
    if not changed:
        return settings
    suited = choose_settings(kind, {**given, "layer": layer})
    return replace(settings, **{name: getattr(suited, name) for name in (*changed, "lr")})


def build_encoder(
    kind: type[Task], graphs: Iterable[Data], settings: Settings, **parts: Any
) -> Encoder:
    """Build the task's untrained encoder. ``parts`` are the user's ``layer`` and ``transform``."""
    return kind.encoder_type.for_training(graphs, settings, **parts)


def set_backend(model: Task, backend: str) -> None:
    """Set the backend of every tree layer of the model."""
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
    """Make the model refuse raw text, if parsed text would be unlike these training graphs.

    ``made`` says that the user built the graphs, and that they were not read from a file.
    """
    if isinstance(encoder := model.encoder, TreeEncoder):
        reason = why_no_text(encoder, graphs, compare_trees=made)
        encoder.config = replace(encoder.config, no_text=reason)
