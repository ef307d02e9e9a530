"""A whole classifier or regressor as one ONNX graph. docs/shipping.md describes its inputs."""

import json
import os
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import helper
from torch import Tensor
from torch_geometric.data import Batch, Data

from gtree import __version__
from gtree.compiler.program.language import Unsupported
from gtree.graph import Schedule
from gtree.nn import Bidirectional, GatedSum, TreeConv
from gtree.nn.rounds import Rounds
from gtree.nn.tracing import whole_cell
from gtree.shipping.onnx_cell import Cell
from gtree.shipping.onnx_graph import FLOAT, INT, Graph, Port
from gtree.shipping.onnx_levels import depths, sweep
from gtree.shipping.private import HIDDEN
from gtree.tasks import (
    Classifier,
    MultiLabelClassifier,
    NodeRegressor,
    Regressor,
    Task,
    TreeEncoder,
)
from gtree.tasks.scale import LARGEST_EXPONENT, Scale
from gtree.transforms import Binarize

FORMAT = "gtree-onnx"
VERSION = 1

_OPSET, _IR_VERSION = 18, 8
_PROBE_EDGES = [(0, 2, 0), (1, 2, 1), (2, 4, 0), (3, 4, 1), (5, 7, 0), (6, 7, 1)]
_PROBE_BATCH = [0, 0, 0, 0, 0, 1, 1, 1, 1, 2]


def to_onnx(model: Task) -> bytes:
    """Return the model as a serialised ONNX graph, after checking it on a small batch."""
    encoder = _checked_encoder(model)
    probe, g = _probe(encoder), Graph()
    try:
        h = _node_states(g, encoder, probe)
    except Unsupported as error:
        raise ValueError(
            f"The layer {encoder.config.layer} cannot be written as ONNX: its cell {error}."
        ) from None
    output, expected = _output(g, model, _pooled(g, encoder, h), probe)

    inputs = g.used.intersection(probe.keys())
    graph = g.finish(
        [_port(key, probe[key]).declared() for key in sorted(inputs)], [output.declared()]
    )
    written = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION
    )
    written.producer_name, written.producer_version = "gtree", __version__
    helper.set_model_props(written, {"gtree": json.dumps(_description(model, encoder))})
    content = written.SerializeToString()

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (actual,) = session.run(None, {key: probe[key].numpy() for key in inputs})
    if not np.allclose(actual, expected.numpy(), rtol=1e-3, atol=1e-4):
        raise ValueError(
            f"The layer {encoder.config.layer} cannot be written as ONNX: it computes something "
            "outside its cell, such as in its own forward."
        )
    return content


def _checked_encoder(model: Task) -> TreeEncoder:
    encoder = model.encoder
    if isinstance(model, NodeRegressor):
        raise ValueError("ONNX is for answers about whole graphs, and this model scores nodes.")
    is_known = type(model) in (Classifier, MultiLabelClassifier, Regressor)
    if not is_known or not isinstance(encoder, TreeEncoder):
        raise ValueError(f"ONNX is for the tasks classify and regress, not for {model.name}.")
    config, first = encoder.config, getattr(encoder.layer, "up", encoder.layer)
    obstacles = {
        f"the pretrained encoder {config.encoder}": config.encoder is not None,
        f"the layer {config.layer}, which is no cell over the tree": not (
            isinstance(first, TreeConv) and encoder.choice.reads_tree
        ),
        "a BiLSTM below its layer": config.bilstm,
        f"the readout {config.readout}": config.readout not in ("root", "max", "mean"),
        f"the control tree {config.control}": config.control != "none",
        "transforms": config.transforms,
    }
    for obstacle in (name for name, applies in obstacles.items() if applies):
        raise ValueError(f"This model cannot be written as ONNX: it has {obstacle}.")
    return encoder


def _probe(encoder: TreeEncoder) -> Data:
    """A tree, a forest and a lone node, with every tensor that the model reads."""
    seeded, vocabulary = torch.Generator().manual_seed(0), encoder.words.vocabulary
    child, parent, rank = torch.tensor(_PROBE_EDGES).t()
    size = len(_PROBE_BATCH)

    def ids(count: int, below: int) -> Tensor:
        return torch.randint(below, (count,), generator=seeded)

    probe = Data(edge_index=torch.stack([child, parent]), edge_rank=rank)
    probe.batch, probe.word_id = torch.tensor(_PROBE_BATCH), ids(size, vocabulary.num_words)
    known = {"edge_type": ids(len(rank), vocabulary.num_relations)}
    known["tag_id"] = ids(size, vocabulary.num_tags)
    for name in set(encoder.arguments) - {"word_id"}:
        if name not in known:
            raise ValueError(f"This model cannot be written as ONNX: its layer reads '{name}'.")
        probe[name] = known[name]
    if (features := encoder.features) is not None:
        if features.tables:
            columns = [ids(size, len(values) + 2) for values in features.ids.values()]
            probe.feature_id = torch.stack(columns, dim=1)
        if width := sum(len(entry["scale"]) for entry in features.numbers):
            probe.feature_x = torch.randn(size, width, generator=seeded)
    return probe


def _node_states(g: Graph, encoder: TreeEncoder, probe: Data) -> str:
    parts, words = [], encoder.words
    if encoder.config.reads_words:
        tables = [words.weight, *([] if words.vectors is None else [words.vectors.table])]
        table = torch.cat([weight.detach().half() for weight in tables])
        parts.append(g("Cast", g("Gather", table, "word_id"), to=FLOAT))
    if (features := encoder.features) is not None:
        for column, embedding in enumerate(features.tables):
            parts.append(g("Gather", embedding.weight, g("Gather", "feature_id", column, axis=1)))
        parts += ["feature_x"] if features.numbers else []
    h = g("Concat", *parts, axis=1)
    child, parent = (g("Gather", "edge_index", row) for row in (0, 1))
    depth = depths(g, child, parent, g.length(h))

    def run(layer: TreeConv, x: str) -> str:
        upward = layer.flow == "source_to_target"
        return sweep(g, _cell(g, layer, x, encoder, probe), child, parent, depth, upward=upward)

    def up_and_down(layer: Bidirectional, x: str) -> str:
        up = run(layer.up, x)
        return g("Concat", up, run(layer.down, up), axis=1)

    for layer in (encoder.layer, *encoder.above):
        if isinstance(layer, Bidirectional):
            x, h = h, up_and_down(layer, h)
            for _ in range(layer.rounds - 1) if isinstance(layer, Rounds) else ():
                h = up_and_down(
                    layer, g("Add", x, g("MatMul", h, layer.get_parameter("W.weight").t()))
                )
        else:
            h = run(layer, h)
    return h


def _cell(g: Graph, layer: TreeConv, x: str, encoder: TreeEncoder, probe: Data) -> Cell:
    arguments = {name: probe[name] for name in encoder.arguments if layer.takes(name)}
    job, names = whole_cell(layer, probe.edge_index, probe.edge_rank, len(probe.batch), arguments)
    known = {"x": x, "edge_rank": "edge_rank"} | {name: name for name in arguments}
    if "word_id" in known:  # A word with only a pretrained vector has no other row.
        is_known = g("Less", "word_id", len(encoder.words.weight))
        known["word_id"] = g("Where", is_known, "word_id", 1)
    if isinstance(layer, GatedSum) and layer.ordered:
        known["edge_place"] = _places(g, layer, g.length(x))
    inputs = {slot: known[name] for slot, name in names.items() if name in known}
    weights = dict(zip(job.program.sources, job.start(), strict=True))
    return Cell(job.program, weights, inputs, job.numbers)


def _places(g: Graph, layer: GatedSum, size: str) -> str:
    """Sines and cosines of each child's place, counted from the first sibling and from the last."""
    parent = g("Gather", "edge_index", int(layer.flow == "source_to_target"))
    last = g("ScatterElements", g("Expand", 0, size), parent, "edge_rank", reduction="max")
    places = "edge_rank", g("Sub", g("Gather", last, parent), "edge_rank")
    columns = (g("Cast", g("Unsqueeze", place, [1]), to=FLOAT) for place in places)
    angles = g("Concat", *(g("Mul", c, layer.get_buffer("frequencies")) for c in columns), axis=1)
    return g("Concat", g("Sin", angles), g("Cos", angles), axis=1)


def _pooled(g: Graph, encoder: TreeEncoder, h: str) -> str:
    graphs, width = g("Add", g("ReduceMax", "batch"), 1), encoder.out_channels
    if encoder.config.readout == "max":
        return g.scatter(h, "batch", graphs, width, "max")
    weight = g.filled(g.length(h), 1, 1.0)
    if encoder.config.readout == "root":
        parents = g.count(g("Gather", "edge_index", 0), g.length(h))
        weight = g("Cast", g("Unsqueeze", g("Equal", parents, 0), [1]), to=FLOAT)
    total = g.scatter(g("Mul", h, weight), "batch", graphs, width, "add")
    return g("Div", total, g("Max", g.scatter(weight, "batch", graphs, 1, "add"), 1.0))


def _output(g: Graph, model: Any, pooled: str, probe: Data) -> tuple[Port, Tensor]:
    """The graph's output, and what the model itself gives for the probe."""
    batch = Batch(**probe.to_dict(), num_nodes=len(probe.batch))
    batch._num_graphs, batch.schedule = (
        max(_PROBE_BATCH) + 1,
        Schedule(probe.edge_index, len(probe.batch)),
    )
    with model.inference():
        outputs = model(batch)
    rows = g("Add", g("MatMul", pooled, model.output.weight.t()), model.output.bias)
    if isinstance(model, Regressor):
        score = _in_users_units(g, model.scale, g("Reshape", rows, [-1, *model.scale.shape]))
        return Port(score, FLOAT, ["graphs", *model.scale.shape]), outputs["score"]
    if isinstance(model, MultiLabelClassifier):
        shares = g("Sigmoid", rows, into="probabilities")
        return Port(shares, FLOAT, ["graphs", len(model.labels)]), outputs["logits"].sigmoid()
    ids = [model.labels.index(label) for label in _labels(model)]
    shares = g("Softmax", g("Gather", rows, ids, axis=1), into="probabilities")
    return Port(shares, FLOAT, ["graphs", len(ids)]), outputs["roots"][:, ids].softmax(1)


def _in_users_units(g: Graph, scale: Scale, standardized: str) -> str:
    scores = g("Add", g("Mul", standardized, scale.spread), scale.mean)
    if scale.is_log:
        exponents = g("Clip", scores, -LARGEST_EXPONENT, LARGEST_EXPONENT)
        scores = g("Where", scale.log_columns, g("Mul", g("Sinh", exponents), scale.unit), scores)
    return g("Max", scores, scale.floor, into="score")


def _labels(model: Any) -> list[str]:
    """The labels that a whole text can get."""
    given = set(model.head.get("sentence_labels", model.labels))
    given -= set(model.head.get("untrained", ()))
    return [label for label in model.labels if label in given]


def _description(model: Task, encoder: TreeEncoder) -> dict[str, Any]:
    words, vectors = encoder.words, encoder.words.vectors
    pretrained = {}
    if vectors is not None:
        pretrained = {word: len(words.weight) + (vectors.find(word) or 0) for word in vectors.words}
    return {
        "format": FORMAT,
        "version": VERSION,
        "task": model.name,
        "labels": None if isinstance(model, Regressor) else _labels(model),
        "multilabel": isinstance(model, MultiLabelClassifier),
        "pipeline": os.path.basename(encoder.pipeline),
        "binary": isinstance(encoder._for_layer, Binarize),
        "lowercase": words.vocabulary.lowercase,
        "words": {w: i for w, i in words.vocabulary.word_ids.items() if not w.startswith(HIDDEN)},
        "pretrained_words": pretrained,
        "tags": words.vocabulary.tag_ids,
        "relations": words.vocabulary.relation_ids,
        "schema": encoder.config.graph_schema,
        "collapse_unaries": encoder.config.collapse_unaries,
        "features": list(encoder.config.node_features),
    }


def _port(name: str, example: Tensor) -> Port:
    rows = "edges" if name.startswith("edge_") else "nodes"
    shape = [2, rows] if name == "edge_index" else [rows, *example.shape[1:]]
    return Port(name, FLOAT if example.is_floating_point() else INT, shape)
