"""The models of a comparison, and the sizes that give them as many parameters."""

import hashlib
import inspect
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import torch

from gtree.encoders.layers import BUILT_IN, name_of, own_factory, own_layer, usual_rivals
from gtree.encoders.node_features import comes_from_tree
from gtree.encoders.readouts import SET_READOUTS
from gtree.tasks import LAYERS, EncoderConfig, Task
from gtree.transforms import Chain
from gtree.transforms.control_tree import SHAPES

NO_TREE = tuple(
    name for name, choice in BUILT_IN.items() if not (choice.reads_tree or choice.learns_tree)
)

_WIDEST, _MOST_HEADS = 4096, 32


def choose_models(
    names: Sequence[Any] | None,
    layer: str,
    *,
    typed: bool = True,
    readout: str = "root",
    also: Sequence[Any] = (),
    rivals: Callable[..., list[str]] = usual_rivals,
) -> dict[str, dict[str, Any]]:
    """Return the settings of each model in a comparison, by name.

    A baseline that runs on the real tree is always read at its root, since the states of its other
    nodes would reveal that tree.

    Args:
        names: Layers, control trees, readouts, or a user's classes; ``None`` for the usual models.
            A control tree or a readout means ``layer`` with that setting.
        layer: The tree layer that suits the data.
        typed: Whether the usual models may include one that reads the relations.
        readout: The comparison's readout.
        also: Models to add to ``names``.
        rivals: Gives the usual models.
    """
    names = [*rivals(layer, typed=typed), *SHAPES] if names is None else names
    known: dict[str, dict[str, Any]] = {name: {"layer": name} for name in LAYERS}
    for name, choice in LAYERS.items():
        if readout != "root" and not choice.reads_tree and choice.transform is None:
            known[name]["readout"] = "root"
        if isinstance(choice.transform, Chain):
            known[f"{name}-no-brackets"] = {"layer": name, "brackets": False}
    known |= {name: {"layer": layer, "control": name} for name in SHAPES}
    known |= {name: {"layer": layer, "readout": name} for name in SET_READOUTS}
    chosen: dict[str, dict[str, Any]] = {}
    for given in (*names, *also):
        factory = own_factory(given)
        if factory is None and given not in known:
            raise ValueError(f"The models are {', '.join(known)}; got {given!r}.")
        name = given if factory is None else name_of(factory)
        entry = known[name] if factory is None else {"layer": factory}
        if chosen.setdefault(name, entry) != entry or (factory is not None and name in known):
            raise ValueError(
                f"Two models are named {name!r}. Name yours with gtree.register_layer."
            )
    if all(kind_of(name, entry) != "no tree" for name, entry in chosen.items()):
        raise ValueError(
            f"A comparison needs a model without trees: {', '.join(NO_TREE)}, or one of yours with "
            "reads_tree = False."
        )
    return chosen


def blinded(entry: Mapping[str, Any], task: type[Task], config: EncoderConfig) -> dict[str, Any]:
    """Return the further settings that hide the parse from a model without trees."""
    layer, changes = entry["layer"], dict[str, Any]()
    choice = LAYERS[layer] if isinstance(layer, str) else own_layer(layer)
    if choice.reads_tree:
        return changes
    # A bag runs on the real tree, which only its root's state does not show.
    at_root = task.pools and config.layers == 1
    if choice.transform is None and (config.bidirectional or config.rounds or not at_root):
        changes["control"] = "chain"
    names = [feature["name"] for feature in config.node_features]
    if any(map(comes_from_tree, names)):
        changes["features"] = [n for n in names if not comes_from_tree(n) and n != "x"]
        read = {*names, "words"} if config.reads_words else set(names)
        changes["ignore"] = ["edge_attr", *sorted({"words", "x"} - read)]
    return changes


def kind_of(name: str, entry: Mapping[str, Any] | None = None) -> str:
    """Return ``"tree"``, ``"learned tree"``, ``"no tree"`` or ``"control"`` for a model."""
    if name in SHAPES:
        return "control"
    layer = (entry or {}).get("layer", name)
    choice = LAYERS.get(layer) if isinstance(layer, str) else own_layer(layer)
    if choice is not None and choice.learns_tree:
        return "learned tree"
    return "tree" if choice is None or choice.reads_tree else "no tree"


def fingerprint(layer: Any) -> Any:
    """Identify a layer in JSON. A user's has a hash of its code, so that edits void saved runs."""
    factory = LAYERS[layer].factory if isinstance(layer, str) else layer
    if factory is None:
        return layer
    inner = getattr(factory, "func", factory)
    texts = [repr((getattr(factory, "args", ()), getattr(factory, "keywords", {})))]
    for part in (inspect.getmodule(inner), inner):
        with suppress(OSError, TypeError):  # A notebook's module has no source.
            texts.append(inspect.getsource(part))  # type: ignore[arg-type]
    functions = filter(inspect.isfunction, (inner, *vars(inner).values()))
    texts += [function.__code__.co_code.hex() for function in functions]
    return [name_of(factory), hashlib.sha256("".join(texts).encode()).hexdigest()]


class Sizer:
    """Counts a model's parameters, leaving out the tables that have a row for each word."""

    def __init__(self, task: type[Task], head: dict[str, Any], encoder: Any) -> None:
        self.task, self.head, self.encoder_type = task, head, type(encoder)
        self.config: EncoderConfig = encoder.config
        self.vocabulary = encoder.words.vocabulary.without_words()

    def count(self, layer: Any, hidden: int, readout: str | None = None) -> int:
        config = replace(self.config, hidden=hidden, readout=readout or self.config.readout)
        factory = None if isinstance(layer, str) else layer
        config = replace(
            config, layer=layer if factory is None else name_of(factory), transforms=()
        )
        if not (LAYERS[layer] if factory is None else own_layer(factory)).reads_tree:
            kept = [f for f in config.node_features if not comes_from_tree(f["name"])]
            config = replace(config, node_features=kept)
        with torch.device("meta"):
            encoder = self.encoder_type(config, self.vocabulary, layer=factory)
            weights = self.task.build(encoder, **self.head).parameters()
        return sum(p.numel() for p in weights) - sum(p.numel() for p in encoder.word_tables())

    def hidden(self, layer: Any, readout: str | None = None) -> int:
        """Return the hidden size at which a layer has about as many parameters as the reference."""
        goal, sizes = self.count(self.config.layer, self.config.hidden), range(1, _WIDEST + 1)

        @cache
        def count(size: int) -> tuple[int, int]:
            """Of the next size that the layer takes: one with heads needs a multiple of them."""
            for larger in range(size, size + _MOST_HEADS):
                with suppress(ValueError, AssertionError):
                    return self.count(layer, larger, readout), larger
            return self.count(layer, size, readout), size

        above = bisect_left(sizes, goal, key=lambda size: count(size)[0])
        near = map(count, sizes[max(above - 1, 0) : above + 1])
        return min(near, key=lambda counted: abs(counted[0] - goal))[1]
