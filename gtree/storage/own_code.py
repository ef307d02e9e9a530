"""A model folder names the user's code that it was trained with, and never imports it."""

from pathlib import Path
from typing import Any

from gtree import nn
from gtree.encoders.layers import BUILT_IN, name_of
from gtree.support.progress import note
from gtree.tasks import LAYERS, TASKS, Task
from gtree.transforms.saving import as_list, describe


class MissingCodeError(ValueError):
    """The model folder is intact, but needs a user's layer, transform or task that is missing."""


def own_parts(path: Path, description: dict[str, Any], layer: Any, transform: Any) -> Any:
    """Return the ``layer`` and ``transform`` that the saved encoder needs; refuse any others."""
    config, parts = description["encoder"], {}
    name = config.get("layer")
    if config.get("own_layer"):
        parts["layer"] = layer or (getattr(nn, name) if description["gtree_layer"] else None)
        if parts["layer"] is None or isinstance(layer, str):
            raise MissingCodeError(
                f"{path} was trained with your layer {name}. Pass it: layer={name} in Python, or "
                f"--layer FILE.py:{name}."
            )
        if name_of(parts["layer"]) != name:
            note(f"{path} was trained with the layer {name}, not {name_of(layer)}.")
    elif description["registered_layer"] and name not in LAYERS:
        if layer is None or isinstance(layer, str):
            raise MissingCodeError(
                f"{path} was trained with the layer {name!r}, which is not registered. Register it "
                "first, or name the file that does with gtree --plugin."
            )
        parts["layer"] = layer
    elif layer not in (None, name) and layer is not getattr(LAYERS.get(name), "factory", None):
        raise MissingCodeError(f"{path} was not trained with a layer of yours, so pass none.")

    saved = list(config.get("transforms", ()))
    names = ", ".join(entry["name"] for entry in saved) or "no transform"
    if transform is None and not all("arguments" in entry for entry in saved):
        raise MissingCodeError(
            f"{path} was trained with {names}. A folder keeps only gtree's own transforms, so pass "
            "them all: gtree.load(folder, transform=...)."
        )
    if transform is not None and describe(as_list(transform)) != saved:
        raise MissingCodeError(f"{path} was trained with {names}, and not with this transform.")
    return parts | ({} if transform is None else {"transform": transform})


def origins(model: Task) -> dict[str, bool]:
    """Which of the model's parts came from outside gtree."""
    choice = getattr(model.encoder, "choice", None)
    name, is_own = (getattr(model.encoder.config, key, "") for key in ("layer", "own_layer"))
    return {
        "own_task": model.name not in TASKS.references,
        "registered_layer": choice is not None and not is_own and name not in BUILT_IN,
        "gtree_layer": bool(choice and is_own and choice.factory is getattr(nn, name, None)),
    }
