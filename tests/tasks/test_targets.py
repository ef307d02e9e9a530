"""Log scales, vectors, scores of nodes, lists of labels and embeddings."""

import copy
import json
import math
import random

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score
from torch_geometric.data import Data

import gtree
from gtree.cli.embed import embed
from gtree.encoders.magnitudes import Magnitudes
from gtree.graph import from_heads, join_pair
from gtree.io.lists import items_of
from gtree.tasks.classify.label_sets import list_form

TINY = {"hidden": 12, "word_size": 6, "epochs": 1, "progress": False, "cpu": True}
LEARN = TINY | {
    "epochs": 12,
    "lr": 0.02,
    "batch_size": 10,
    "average": 0.0,
    "input_dropout": 0.0,
    "word_lr": 0.5,
}


def record(number, target=None, of_node=None):
    """A root over three leaves, each with a kind and a size between 0.01 and 10,000."""
    draw = random.Random(number)
    size = 10 ** draw.uniform(-2, 4)
    nodes = [{"id": i, "op": draw.choice("abc") if i else "top", "size": size} for i in range(4)]
    whole = target(size, {node["op"] for node in nodes[1:]}) if target else {}
    nodes = [node | (of_node(node) if of_node else {}) for node in nodes]
    return {
        "graph": whole,
        "nodes": nodes,
        "edges": [{"source": i, "target": 0} for i in (1, 2, 3)],
    }


@pytest.fixture
def records(write):
    def made(target=None, of_node=None, count=60):
        lines = (json.dumps(record(number, target, of_node)) for number in range(count))
        return write("graphs.jsonl", "\n".join(lines))

    return made


def in_onnx(model, graphs, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    gtree.export(model, tmp_path / "model.onnx", form="onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    encoded = [model.encoder.encode(graph, targets=False) for graph in model.parse(graphs)]
    batch = gtree.PackedGraphs(encoded).collate()
    return session.run(
        None, {port.name: batch[port.name].numpy() for port in session.get_inputs()}
    )[0]


def test_only_columns_that_span_orders_of_magnitude_get_a_log_scale():
    draw = np.random.default_rng(0)
    narrow = draw.normal(size=500), draw.random(500), draw.exponential(size=500), np.zeros(500)
    wide = 10 ** draw.uniform(-9, -5, 500), draw.lognormal(0, 2, 500) * draw.integers(-1, 2, 500)
    sizes = Magnitudes(6)
    sizes.add(np.stack([*narrow, *wide], axis=1))
    assert sizes.span_orders().tolist() == [False] * 4 + [True] * 2


def test_wide_inputs_and_scores_are_learned_on_a_log_scale(records, tmp_path):
    file = records(lambda size, _: {"y": 3e7 * size})
    gtree.train("regress", file, out=tmp_path / "m", **LEARN)
    model, graphs = gtree.load(tmp_path / "m"), list(gtree.read_graphs(file))
    found = np.array([answer["score"] for answer in model.predict(graphs)])
    ratios = np.exp(abs(np.log(found / [float(graph.y) for graph in graphs])))
    scores, history = model.evaluate(graphs), model.record["history"]
    assert scores["q_error"] == pytest.approx(np.median(ratios), rel=1e-4)
    assert scores["q_error_90"] == pytest.approx(np.quantile(ratios, 0.9), rel=1e-4)
    assert scores["q_error"] < 1.6
    assert model.record["metrics"]["dev.log_mae"] == min(line["dev.log_mae"] for line in history)
    assert in_onnx(model, graphs, tmp_path) == pytest.approx(found, rel=1e-2)
    model.output.bias.data -= 1000
    assert model.predict(graphs[:1])[0]["score"] > 0


def test_a_positive_score_on_a_linear_scale_stays_positive(records):
    file = records(lambda size, _: {"y": size}, count=12)
    model = gtree.train("regress", file, scale="linear", log_inputs=False, **TINY)
    model.output.bias.data -= 1000
    assert "unit" not in model.head
    assert not any("unit" in entry for entry in model.encoder.config.node_features)
    assert all(answer["score"] > 0 for answer in model.predict(model.read_inputs(file)))


def test_pairs_with_wide_scores_get_grades_on_a_log_scale():
    trees = [from_heads([-1], [word]) for word in "abc"]
    pairs = [
        join_pair(a, b).update({"y": torch.tensor(1e4 if a is b else 0.1)})
        for a in trees
        for b in trees
    ]
    model = gtree.train("relate", pairs * 4, dev=pairs, **LEARN | {"lr": 0.3})
    assert model.selection == "log_mae"
    assert model.record["metrics"]["dev.q_error"] < 3
    assert model.embed(trees).shape == (3, 12)


def test_each_place_of_a_vector_has_its_own_scale(records, tmp_path):
    file = records(lambda size, kinds: {"y": [size, -1.0 if "a" in kinds else 1.0]})
    model, graphs = gtree.train("regress", file, **LEARN), list(gtree.read_graphs(file))
    found = torch.tensor([answer["score"] for answer in model.predict(graphs)])
    gold = torch.stack([graph.y for graph in graphs])
    assert (found[:, 0] / gold[:, 0]).log().abs().median() < math.log(2)
    assert (found[:, 1].sign() == gold[:, 1]).float().mean() > 0.9
    assert in_onnx(model, graphs, tmp_path) == pytest.approx(found.numpy(), rel=1e-2, abs=1e-2)
    result = gtree.evaluate(
        model, graphs[:2], errors=tmp_path / "e.csv", report=tmp_path / "e.html"
    )
    assert len(result["errors"][0]["predicted"]) == 2
    with pytest.raises(ValueError, match="has length 1, and in other examples 2"):
        model.evaluate([copy.copy(graphs[0]).update({"y": torch.tensor(1.0)})])


@pytest.mark.parametrize(
    ("layer", "as_vector"), [("auto", False), ("auto", True), ("bilstm", False)]
)
def test_nodes_get_scores_in_their_own_order(records, tmp_path, layer, as_vector):
    values = {"a": 1.5, "b": 2.5, "c": -4.0}
    targets = {op: {"y": [y, -y] if as_vector else y} for op, y in values.items()}
    file = records(of_node=lambda node: targets.get(node["op"], {}), count=40)
    gtree.train("regress", file, out=tmp_path / "m", layer=layer, **LEARN)
    model, graphs = gtree.load(tmp_path / "m"), list(gtree.read_graphs(file))
    found = torch.tensor([answer["node_scores"] for answer in model.predict(graphs)])
    errors = (found - torch.stack([graph.node_y for graph in graphs]))[:, 1:].abs()
    result = gtree.evaluate(model, file)
    assert result["metrics"]["mae"] == pytest.approx(float(errors.mean()), abs=1e-5)
    assert errors.mean() < 0.4
    assert {error["node"] for error in result["errors"]} == {1, 2, 3}
    assert "<svg" in str(gtree.draw(graphs[0], model=model))


def test_scores_of_nodes_from_shards_resume_and_have_a_baseline(samples, tmp_path):
    circuit = gtree.read_aiger(samples / "adder.aag", labelled=True)
    shards = gtree.write_shards([circuit] * 4, tmp_path / "shards")
    options = TINY | {"dev": [circuit], "epochs": 2, "rounds": 2}
    whole = gtree.train("regress", tmp_path / "shards", **options)

    def stop(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gtree.train("regress", shards, out=tmp_path / "m", on_epoch=stop, **options)
    resumed = gtree.train("regress", shards, out=tmp_path / "m", resume=True, **options)
    assert resumed.record["history"] == whole.record["history"]
    expected = (circuit.node_y - circuit.node_baseline)[circuit.node_y >= 0].abs().mean()
    assert whole.record["metrics"]["dev.baseline_mae"] == pytest.approx(float(expected))
    with pytest.raises(ValueError, match="scores nodes"):
        gtree.export(whole, tmp_path / "m.onnx", form="onnx")


def test_lists_of_labels(records, tmp_path):
    file = records(lambda _, kinds: {"label": sorted(kinds - {"c"})})
    gtree.train("classify", file, out=tmp_path / "m", **LEARN)
    model, graphs = gtree.load(tmp_path / "m"), list(gtree.read_graphs(file))
    graphs[0].label = ["a", "new"]
    answers, result = (
        model.predict(graphs),
        gtree.evaluate(model, graphs, errors=tmp_path / "e.csv"),
    )
    gold, found = (
        [[label in labels for label in ("a", "b", "new")] for labels in each]
        for each in ([graph.label for graph in graphs], [answer["labels"] for answer in answers])
    )
    for average in ("micro", "macro"):
        assert result["metrics"][f"{average}_f1"] == pytest.approx(
            f1_score(gold, found, average=average)
        )
    assert result["metrics"]["micro_f1"] > 0.9
    assert len(result["errors"]) == sum(a != b for a, b in zip(gold, found, strict=True))
    expected = np.array([list(answer["probabilities"].values()) for answer in answers])
    assert in_onnx(model, graphs, tmp_path) == pytest.approx(expected, abs=1e-2)
    assert "Prediction" in gtree.draw(graphs[0], model=model).text


@pytest.mark.parametrize("cell", ['["a", "b c"]', "['a', 'b c']", "['a' 'b c']", "[a, b c]"])
def test_a_list_in_a_cell(cell):
    assert items_of(cell) == ["a", "b c"]


@pytest.mark.parametrize(
    ("written", "form"),
    [
        (["a|b", "a", "c|b"], {"separator": "|"}),
        (["a, b", "a", "b"], {"separator": ","}),
        (["[]", "[3, 7]"], {"separator": ""}),
        (["[0, 1, 1]", "[1.0, 0.0, 0.0]"], {"indicators": 3}),
        (["Arts, Culture", "Sports"], None),
        (["[none]", "some"], None),
        (["0,5", "1,5"], None),
    ],
)
def test_how_lists_are_written(written, form):
    assert list_form(written) == form


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_tables_hold_lists(write, name):
    rows = [(f"(f {n})", [n % 2, 2 + n % 3]) for n in range(12)]
    lines = [json.dumps({"text": text, "label": label}) for text, label in rows]
    if name.endswith("csv"):
        lines = ["text,label", *(f'{text},"{label}"' for text, label in rows)]
    file = write(name, "\n".join(lines))
    assert gtree.train("classify", file, **TINY).labels == list("01234")
    assert len(gtree.train("regress", file, **TINY).predict("(f 1)")[0]["score"]) == 2


def test_a_row_of_zeros_and_ones_is_a_list_of_labels():
    edge = torch.tensor([[0], [1]])
    graphs = [Data(x=torch.rand(2, 1), edge_index=edge, y=torch.eye(3)[[n % 3]]) for n in range(9)]
    assert list(
        gtree.train("classify", graphs, **TINY).predict(graphs[0])[0]["probabilities"]
    ) == list("012")


def test_a_fraction_or_a_list_names_no_class(records):
    with pytest.raises(ValueError, match=r"are scores.*the task regress"):
        gtree.train("classify", records(lambda size, _: {"label": size}), **TINY)
    with pytest.raises(ValueError, match="are scores"):
        gtree.train("tag", records(of_node=lambda node: {"y": node["size"]}), **TINY)
    tree = from_heads([-1], ["a"])
    pairs = [join_pair(tree, tree).update({"label": ["a", label]}) for label in "bcbc"]
    with pytest.raises(ValueError, match="is a list"):
        gtree.train("entail", pairs, **TINY)


def test_an_embedding_is_what_the_task_reads(records, tmp_path):
    file = records(lambda _, kinds: {"y": float(len(kinds))}, count=12)
    model = gtree.train("regress", file, out=tmp_path / "m", **TINY)
    graphs = list(model.read_inputs(file := records(count=5)))
    vectors = model.embed(graphs)
    scores = model.scale(model.output(vectors)[:, 0]).tolist()
    assert scores == pytest.approx([answer["score"] for answer in model.predict(graphs)])
    assert model.embed([]).shape == (0, 12)
    embed(tmp_path / "m", tmp_path / "v.npy", [str(file)])
    assert np.load(tmp_path / "v.npy") == pytest.approx(vectors.numpy(), abs=1e-6)
    with pytest.raises(ValueError, match="exists"):
        embed(tmp_path / "m", tmp_path / "v.npy", [str(file)])


def test_the_default_layer_tells_the_edges_of_a_dag_apart(tmp_path):
    """The node 0 has both relations in either graph, so its features cannot tell them apart."""
    edges = torch.tensor([[0, 0, 1, 2], [1, 2, 3, 3]])
    graphs = [
        Data(edge_index=edges, words=list("abcd"), edge_type=torch.tensor([y, 1 - y, 0, 0]), y=y)
        for y in (0, 1)
    ]
    model = gtree.train("classify", graphs * 10, dev=graphs, rounds=2, **LEARN)
    assert model.record["metrics"]["dev.root_accuracy"] == 1
    expected = np.array([list(a["probabilities"].values()) for a in model.predict(graphs)])
    assert in_onnx(model, graphs, tmp_path) == pytest.approx(expected, abs=1e-2)


def test_a_small_set_of_graphs_gets_more_epochs(records):
    options = {"progress": False, "hidden": 2, "on_epoch": lambda _: True}
    model = gtree.train("regress", records(lambda size, _: {"y": size}, count=12), **options)
    assert model.record["settings"]["epochs"] > 10


@pytest.mark.parametrize(
    ("target", "of_node", "metric"),
    [
        (lambda size, _: {"y": size}, None, "log_mae"),
        (lambda _, kinds: {"label": sorted(kinds)}, None, "micro_f1"),
        (lambda _, kinds: {"label": str("a" in kinds)}, None, "root_accuracy"),
        (None, lambda node: {"y": node["id"] / 2}, "mae"),
    ],
)
def test_cross_validation_tests_each_example_once(records, tmp_path, target, of_node, metric):
    options = TINY | {"models": ["bag", "child-sum"], "seeds": 1, "folds": 2}
    results = gtree.compare(records(target, of_node, count=20), **options)
    assert (results["metric"], results["examples"]["test"]) == (metric, 20)
    assert results["examples"]["train"] + results["examples"]["dev"] == 10


def test_a_model_of_circuits_corrects_their_baseline(samples):
    circuit = gtree.read_aiger(samples / "adder.aag", labelled=True)
    model = gtree.train("regress", [circuit], dev=[circuit], **TINY | {"lr": 1e-9})
    (answer,) = model.predict(gtree.read_aiger(samples / "adder.aag"))
    expected = [None if share < 0 else share for share in circuit.node_baseline.tolist()]
    assert answer["node_scores"] == pytest.approx(expected, abs=1e-5)
