"""Decides which parts of the training graphs a tree encoder reads."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from torch import Tensor
from torch_geometric.data import Data

from gtree.encoders.layers import default_layer, name_of
from gtree.encoders.node_features import AUTOMATIC, plan_features
from gtree.graph.direction import UP
from gtree.graph.notation import CODE, is_forest
from gtree.graph.plain import completed
from gtree.io.code.notations import NOTATIONS
from gtree.io.graphs.fields import Fields
from gtree.io.graphs.inference import VERSION_2_RULES, infer_schema
from gtree.io.graphs.schema import MISSING, Schema, with_features
from gtree.io.text.spacy import from_text
from gtree.support.progress import quietly
from gtree.transforms.collapse import has_unary_phrase
from gtree.transforms.saving import Transform, describe

_GTREES_OWN = {"edge_index", "edge_rank", "root_mask", "side", "edge_relation", "origin"}
_GTREES_OWN |= {"edge_old_rank", "words", "tags", "relations", "word_labels", "node_labels"}
_GTREES_OWN |= {"word_id", "tag_id", "span_mask", "origin_index"}
_TARGETS = {"y", "node_y", "graph_baseline", "node_baseline"}

_TREES_SEEN = 2_000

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
    """Graphs as a model sees them: read by its schema, and after the user's transforms.

    It can be iterated any number of times.
    """

    graphs: Iterable[Data]
    transforms: Sequence[Transform] = ()
    schema: Schema | None = None

    def __iter__(self) -> Iterator[Data]:
        graphs: Iterator[Data] = map(completed, self.graphs)
        if (schema := self.schema) is not None:  # Notes come when the graphs are encoded.
            graphs = (schema.read(data, lambda *_: None) for data in graphs)
        return (apply(self.transforms, data) for data in graphs) if self.transforms else graphs


def _schema_for(graphs: Iterable[Data], settings: Any) -> Schema | None:
    if settings.schema != VERSION_2_RULES:
        return infer_schema(Transformed(graphs), settings.schema)
    schema = infer_schema(Transformed(graphs), keep_strays=True)
    return schema and replace(schema, direction=UP, trees=False, rank_field="rank_as_added")


def automatic_layer(graphs: Iterable[Data], settings: Any, transforms: Sequence[Transform]) -> str:
    """Return the layer that ``layer="auto"`` stands for with these training graphs."""
    schema = _schema_for(graphs, settings)
    if schema is not None and not transforms:  # Only the edges matter.
        schema = replace(schema, nodes=(), edges=())
    return _layer_for(Transformed(graphs, transforms, schema), schema, settings)


def _layer_for(graphs: Transformed, schema: Schema | None, settings: Any) -> str:
    name = default_layer(graphs, ordered=None if schema is None else schema.ordered)
    return "child-sum" if settings.schema == VERSION_2_RULES and name != "n-ary" else name


def plan_encoder(
    graphs: Iterable[Data], settings: Any, layer: Any, transforms: Sequence[Transform]
) -> tuple[Transformed, dict[str, Any]]:
    """Return the graphs as the model will see them, and what they decide of its configuration."""
    schema = _schema_for(graphs, settings)
    first = next(iter(graphs))
    has_fields, has_input = Fields.of(first) is not None, bool(transforms) or "x" in first
    if schema and has_fields and not (has_input or schema.symbols or schema.features):
        schema = replace(schema, symbols=["word"])  # With blank words a layer reads the bare shape.
    shaped = Transformed(graphs, transforms, schema)
    if has_fields and isinstance(graphs, list):  # Each pass would read the fields again.
        shaped = Transformed(list(Transformed(graphs, (), schema)), transforms)

    planned = _plan_inputs(shaped, settings)
    if schema is not None and not has_fields:
        schema = with_features(schema, planned["node_features"], words=planned["reads_words"])
    planned["graph_schema"] = schema and schema.to_dict()
    planned["collapse_unaries"] = settings.schema != VERSION_2_RULES and _have_no_unary_phrases(
        shaped
    )
    planned["typed_edges"] = schema is not None and _need_edge_types(shaped, planned)
    if layer is not None:
        return shaped, planned | {"layer": name_of(layer), "own_layer": True}
    name = _layer_for(shaped, schema, settings) if settings.layer == "auto" else settings.layer
    return shaped, planned | {"layer": name}


def _need_edge_types(graphs: Iterable[Data], planned: dict[str, Any]) -> bool:
    """Whether the edges have relations that the nodes' features do not tell.

    In a tree, a node's feature ``relations`` is that of its one edge. In a DAG it lists several.
    """
    is_feature = any(
        entry["name"] in ("relation", "relations") for entry in planned["node_features"]
    )
    return any(
        "edge_relation" in data and any(data.relations) and not (is_feature and is_forest(data))
        for data in islice(graphs, _TREES_SEEN)
    )


def _have_no_unary_phrases(graphs: Iterable[Data]) -> bool:
    """Whether these are phrase trees in which every phrase has several children."""
    has_phrases = False
    for data in islice(graphs, _TREES_SEEN):
        is_other = {"notation", "word_labels", "direction"} & set(data.keys())
        if is_other or (data.num_edges and all(data.words)) or has_unary_phrase(data):
            return False
        has_phrases = has_phrases or not all(data.words)
    return has_phrases


def _plan_inputs(graphs: Transformed, settings: Any) -> dict[str, Any]:
    first, ignored = next(iter(graphs)), settings.ignore or ()
    reads_words = "wordless" not in first and "words" not in ignored
    may_lack = graphs if "direction" in first and "feature_names" not in first else [first]
    present = {name for data in may_lack for name in AUTOMATIC if name in data}
    names = [name for name in AUTOMATIC if name in present and name not in ignored]
    usual = "relations" if first.get("notation") in CODE else first.get("feature_names", "")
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
    is_new = settings.schema != VERSION_2_RULES
    planned = {
        "reads_words": reads_words,
        "node_features": plan_features(
            names, graphs, tells_missing=is_new, logs=is_new and settings.log_inputs
        ),
        "attributes": sorted(_tensors(first) - _GTREES_OWN - _TARGETS - {"x"}),
        "transforms": describe(graphs.transforms),
    }
    if notation := first.get("notation"):
        planned["notation"] = notation
        planned["linearize"] = settings.brackets and "word_labels" not in first
        if notation in NOTATIONS:
            planned["pipeline"] = notation
    return planned


def unused(encoder: Any, example: Data, settings: Any) -> list[str]:
    """Return a warning about the attributes of an example that the encoder does not read."""
    config, notes = encoder.config, []
    read = {entry["name"] for entry in config.node_features} | {*encoder.arguments}
    given = next(iter(Transformed([example], (), encoder.schema)))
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
    sample = list(islice(Transformed(graphs, (), encoder.schema), _SAMPLE))
    if encoder.config.notation in NOTATIONS:
        return None
    if "wordless" in sample[0]:
        return "it was trained on graphs without words."
    if encoder.config.notation is not None:
        return "it was trained on graphs, such as those of a JSON Lines file."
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
    return {k for k, value in data.items() if isinstance(value, Tensor) and not k.endswith(MISSING)}
