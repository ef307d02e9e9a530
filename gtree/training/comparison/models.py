"""The models of a comparison, and the sizes that give them as many parameters."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from gtree.tasks import LAYERS, EncoderConfig, Task, TreeEncoder
from gtree.tasks.readouts import SET_READOUTS
from gtree.transforms.control_tree import SHAPES

NO_TREE = ("bag", "lstm", "bilstm", "cnn")

_WIDEST = 4096


def choose_models(
    names: Sequence[str] | None, layer: str, *, typed: bool = True, readout: str = "root"
) -> dict[str, dict[str, Any]]:
    """The settings of each. ``layer`` suits the data's trees, and runs on the controls.

    Without ``typed``, no default model reads the relations. A readout's name means ``layer`` with
    that readout. The bag keeps its root, since its other nodes would show it the tree.
    """
    trees = ["n-ary"] if layer == "n-ary" else ["child-sum", *["child-sum-typed"] * typed, "n-ary"]
    names = [*NO_TREE, "gcn", *trees, *SHAPES] if names is None else names
    known: dict[str, dict[str, Any]] = {name: {"layer": name} for name in LAYERS}
    known |= {name: {"layer": layer, "control": name} for name in SHAPES}
    known |= {name: {"layer": layer, "readout": name} for name in SET_READOUTS}
    known["bag"] |= {} if readout == "root" else {"readout": "root"}
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"The models are {', '.join(known)}; got {unknown[0]!r}.")
    if not set(names) & set(NO_TREE):
        raise ValueError(f"A comparison needs a model without trees: {', '.join(NO_TREE)}.")
    return {name: known[name] for name in names}


def kind_of(name: str) -> str:
    return "no tree" if name in NO_TREE else "control" if name in SHAPES else "tree"


class Sizer:
    """Counts parameters, less those that have a row for each word."""

    def __init__(self, task: type[Task], head: dict[str, Any], encoder: Any) -> None:
        self.task, self.head = task, head
        self.config: EncoderConfig = encoder.config
        self.vocabulary = encoder.words.vocabulary.without_words()

    def count(self, layer: str, hidden: int, readout: str | None = None) -> int:
        config = replace(
            self.config, layer=layer, hidden=hidden, readout=readout or self.config.readout
        )
        with torch.device("meta"):
            encoder = TreeEncoder(config, self.vocabulary)
            weights = self.task(encoder, **self.head).parameters()
        return sum(p.numel() for p in weights) - sum(p.numel() for p in encoder.word_tables())

    def hidden(self, layer: str, readout: str | None = None) -> int:
        """The size at which a layer comes nearest to the encoder's own count."""
        goal, sizes = self.count(self.config.layer, self.config.hidden), range(1, _WIDEST + 1)
        above = bisect_left(sizes, goal, key=lambda size: self.count(layer, size, readout))
        near = sizes[max(above - 1, 0) : above + 1]
        return min(near, key=lambda size: abs(self.count(layer, size, readout) - goal))
