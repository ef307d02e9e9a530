"""Decides which parts of the training graphs a tree encoder reads."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from torch import Tensor
from torch_geometric.data import Data

from gtree.encoders.layers import default_layer, name_of
from gtree.encoders.node_features import AUTOMATIC, plan_features
from gtree.graph.notation import PYTHON
from gtree.graph.plain import completed
from gtree.io.code.notations import NOTATIONS
from gtree.io.text.spacy import from_text
from gtree.support.progress import quietly
from gtree.transforms.saving import Transform, describe

_GTREES_OWN = {"edge_index", "edge_rank", "root_mask", "side", "edge_relation", "origin"}
_GTREES_OWN |= {"edge_old_rank", "words", "tags", "relations", "word_labels", "node_labels"}
_GTREES_OWN |= {"word_id", "tag_id", "span_mask", "origin_index"}
_TARGETS = {"y", "node_y"}

_SAMPLE, _FEWEST_ARCS, _LEAST_AGREEMENT = 30, 100, 0.42
"""Treebanks and spaCy agree on over half of the heads, and a chain has under a third."""


def apply(transforms: Sequence[Transform], data: Data) -> Data:
    """A copy of the graph, after the user's transforms."""
    data = copy.copy(completed(data))
    for transform in transforms:
        data = transform(data)
        if not isinstance(data, Data):
            raise ValueError(f"The transform {name_of(transform)} must return a graph.")
        data = completed(data, check=True)
    return data


@dataclass
class Transformed:
    """Graphs with the user's transforms applied. It can be iterated any number of times."""

    graphs: Iterable[Data]
    transforms: Sequence[Transform]

    def __iter__(self) -> Iterator[Data]:
        if not self.transforms:
            return map(completed, self.graphs)
        return (apply(self.transforms, data) for data in self.graphs)


def plan(graphs: Transformed, settings: Any, layer: Any) -> dict[str, Any]:
    """Return the fields of an ``EncoderConfig`` that come from the data, and not from settings."""
    first, ignored = next(iter(graphs)), settings.ignore or ()
    reads_words = "wordless" not in first and "words" not in ignored
    names = [name for name in AUTOMATIC if name in first and name not in ignored]
    usual = {PYTHON: "relations"}.get(first.get("notation"), first.get("feature_names", ""))
    offered = [name for name in usual.split(",") if name and name not in ignored]
    names = list(
        dict.fromkeys([*names, *(offered if settings.features is None else settings.features)])
    )
    if not reads_words and not names:
        raise ValueError(
            "The model would read nothing but the tree's shape. Give the graphs 'words' or 'x', or "
            "name features."
        )
    if not reads_words and (settings.vectors or settings.encoder):
        raise ValueError("Word vectors and encoders need words, and this model reads none.")
    planned = {
        "reads_words": reads_words,
        "node_features": plan_features(names, graphs),
        "attributes": sorted(_tensors(first) - _GTREES_OWN - _TARGETS - {"x"}),
        "transforms": describe(graphs.transforms),
    }
    if notation := first.get("notation"):
        planned["notation"] = notation
        planned["linearize"] = settings.brackets and "word_labels" not in first
        if notation in NOTATIONS:
            planned["pipeline"] = notation
    if layer is not None:
        return planned | {"layer": name_of(layer), "own_layer": True}
    return planned | {
        "layer": default_layer(graphs) if settings.layer == "auto" else settings.layer
    }


def unused(encoder: Any, example: Data, settings: Any) -> list[str]:
    """Return a warning about the attributes of an example that the encoder does not read."""
    config, notes = encoder.config, []
    read = {entry["name"] for entry in config.node_features} | {*encoder.arguments}
    given = completed(example)
    lists = {k for k, v in given.items() if isinstance(v, list) and len(v) == given.num_nodes > 1}
    left = (_tensors(given) | lists) - _GTREES_OWN - _TARGETS - read - {*(settings.ignore or ())}
    if left and not encoder.transforms:  # A transform may read anything.
        names = ", ".join(f"'{name}'" for name in sorted(left))
        notes.append(f"the graphs' {names} will not be read. To read one, name it in features=.")
    return notes


def why_no_text(encoder: Any, graphs: Iterable[Data], *, compare_trees: bool) -> str | None:
    """Return why a model trained on these graphs must refuse raw text, or ``None``.

    With ``compare_trees``, the words of some graphs are parsed, to check that the pipeline's trees
    resemble theirs.
    """
    sample = [completed(data) for data in islice(graphs, _SAMPLE)]
    if "wordless" in sample[0]:
        return "it was trained on graphs without words."
    if encoder.config.notation is not None:
        is_readable = encoder.config.notation in NOTATIONS
        return (
            None if is_readable else "it was trained on graphs, such as those of a JSON Lines file."
        )
    if not encoder.choice.reads_tree or encoder.config.control != "none":
        return None
    advice = "Pass such graphs, or train again with transform=, which prediction repeats."
    words = [word for data in sample for word in data.words]
    if words.count("") > len(words) / 4:
        flat = Data(edge_index=sample[0].edge_index.new_tensor([[0], [1]]), words=["a", "b"])
        if all(encoder.for_layer(completed(flat)).words) and not encoder.transforms:
            return (
                f"it was trained on phrase trees, but text becomes a dependency tree, which the "
                f"layer {encoder.config.layer} would read in another way. {advice}"
            )
    elif compare_trees and (agreement := _agreement(sample, encoder.pipeline)) < _LEAST_AGREEMENT:
        return (
            f"the trees that it was trained on are not those of {encoder.pipeline}, which gives "
            f"their words the same head only {agreement:.0%} of the time. {advice}"
        )
    return None


def _agreement(sample: list[Data], pipeline: str) -> float:
    """The share of arcs that the pipeline finds too, or 1 if that cannot be told."""
    sample = [data for data in sample if all(data.words) and "side" not in data]
    if sum(data.num_edges for data in sample) < _FEWEST_ARCS:
        return 1.0
    try:
        with quietly():
            parses = from_text([data.words for data in sample], pipeline, cache=True)
    except (ImportError, ValueError):  # Then no text will be parsed either.
        return 1.0
    ours, theirs = (
        {(i, *arc) for i, data in enumerate(graphs) for arc in data.edge_index.T.tolist()}
        for graphs in (sample, parses)
    )
    return len(ours & theirs) / len(ours)


def _tensors(data: Data) -> set[str]:
    return {key for key, value in data.items() if isinstance(value, Tensor)}
