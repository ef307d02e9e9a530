"""A model reads every graph through the schema of its training data."""

import copy
import json
import random

import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Data

import gtree
from gtree.encoders.layers import usual_rivals
from gtree.graph import from_heads, make_graph, ordered_children
from gtree.training.splitting import content_key, hold_out

TINY = {"hidden": 8, "word_size": 4, "feature_size": 4, "epochs": 1, "progress": False}


def plan(seed):
    """A tree whose edges point at the root. Only a join has ``join`` and ``spill``."""
    draw = random.Random(seed)
    nodes = [{"id": 0, "type": "scan", "bits": draw.randrange(64)}]
    edges = []
    for node in range(1, draw.randrange(3, 6)):
        nodes.append(
            {"id": node, "type": draw.choice(["scan", "sort"]), "bits": draw.randrange(64)}
        )
        target = draw.randrange(node) if node > 2 else 0
        edges.append({"source": node, "target": target, "kind": draw.choice("ab"), "cost": node})
    if seed % 2:
        nodes[0] |= {"type": "join", "join": draw.choice(["left", "inner"]), "spill": seed % 3}
    return {"graph": {"y": draw.random()}, "nodes": nodes, "edges": edges}


def save(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def as_networkx(record):
    graph = nx.DiGraph(**record["graph"])
    graph.add_nodes_from((node["id"], node) for node in record["nodes"])
    graph.add_edges_from((edge["source"], edge["target"], edge) for edge in record["edges"])
    return graph


def scores(model, graphs):
    return [answer["score"] for answer in model.predict(graphs)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, records = tmp_path_factory.mktemp("plans"), list(map(plan, range(40)))
    records[3]["edges"][0]["note"] = "checked"
    records[4]["nodes"][0]["bits"] = "auto"
    records[5]["nodes"][0]["text"] = "stray"
    dev = save(folder / "dev.jsonl", [plan(50) | {"nodes": [{"word": "only in dev"}], "edges": []}])
    gtree.train("regress", save(folder / "a.jsonl", records), dev=dev, out=folder / "model", **TINY)
    return gtree.load(folder / "model")


def test_strays_do_not_change_the_schema(model):
    schema = model.encoder.schema
    assert (schema.symbols, schema.ignored) == (["type"], ["note", "text"])
    assert [(field.name, field.role) for field in (*schema.nodes, *schema.edges)] == [
        ("bits", "number"),
        ("join", "category"),
        ("spill", "number"),
        ("cost", "number"),
        ("kind", "relation"),
    ]


NAMES = st.sampled_from(["type", "text", "op", "bits", "Bits", "join", "kind", "cost", "x", "new"])
VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(),
    st.integers(),
    st.sampled_from(["auto", "", "7", "scan", [1, 2], ["a"], [], {"a": 1}]),
)


@st.composite
def spoiled_plans(draw):
    record = plan(draw(st.integers(0, 99)))
    for member in draw(st.lists(st.sampled_from(record["nodes"] + record["edges"]), max_size=4)):
        name = draw(NAMES)
        member.pop(name, None)
        if draw(st.booleans()):
            member[name] = draw(VALUES)
    if draw(st.booleans()):
        for edge in record["edges"]:
            edge["source"], edge["target"] = edge["target"], edge["source"]
    return record


@settings(max_examples=20)
@given(st.lists(spoiled_plans(), min_size=2, max_size=4))
def test_an_answer_is_the_same_alone_as_in_any_file_or_batch(model, tmp_path, records):
    alone = [
        scores(model, gtree.read_graphs(save(tmp_path / "one.jsonl", [r])))[0] for r in records
    ]
    file = save(tmp_path / "all.jsonl", records)
    routes = (
        gtree.read_graphs(file),
        model.read_inputs(file),
        gtree.write_shards(model.stream(file, ""), tmp_path / "shards", overwrite=True),
        [gtree.from_networkx(as_networkx(record)) for record in records],
    )
    for graphs in routes:
        assert scores(model, graphs) == pytest.approx(alone, abs=1e-5)


def test_an_unknown_field_is_ignored_with_a_note(model, caplog):
    clean, stray = plan(1), plan(1)
    stray["nodes"][0]["symbol"], stray["edges"][0]["remark"] = "join", "fast"
    first, second = scores(model, [gtree.from_networkx(as_networkx(r)) for r in (clean, stray)])
    assert first == pytest.approx(second)
    assert all(f"'{name}' is ignored" in caplog.text for name in ("symbol", "remark"))


def test_a_missing_number_is_neither_zero_nor_the_mean(model):
    (entry,) = (e for e in model.encoder.config.node_features if e["name"] == "spill")
    graphs = [as_networkx(plan(1)) for _ in range(3)]
    for graph, spill in zip(graphs, (None, 0, entry["mean"][0]), strict=True):
        graph.nodes[0]["spill"] = spill
    rows = [model.encoder.reshape(gtree.from_networkx(graph)).feature_x[0] for graph in graphs]
    assert len({tuple(row.tolist()) for row in rows}) == 3


def test_words_among_numbers_are_read_beside_them():
    graphs = [as_networkx(plan(seed)) for seed in range(12)]
    for graph, word in zip(graphs, ["auto", "max"] * 2, strict=False):
        graph.nodes[0]["bits"] = word
    trees = list(map(gtree.from_networkx, graphs))
    encoder = gtree.train("regress", trees, dev=trees, **TINY).encoder
    assert list(encoder.features.ids["bits:words"]) == ["", "auto", "max"]
    assert encoder.read(trees[0]).bits[1].item() == graphs[0].nodes[1]["bits"]


def test_an_attribute_that_the_user_changes_is_read_as_changed(model):
    changed, written = gtree.from_networkx(as_networkx(plan(1))), plan(1)
    changed.bits = changed.bits + 100
    for node in written["nodes"]:
        node["bits"] += 100
    first, second = scores(model, [changed, gtree.from_networkx(as_networkx(written))])
    assert first == pytest.approx(second)


def test_times_that_float32_would_merge_stay_apart(tmp_path):
    records = [plan(seed) for seed in range(60)]
    for second, record in enumerate(records):
        record["nodes"] = [node | {"at": 1700000000 + second} for node in record["nodes"]]
    file = save(tmp_path / "a.jsonl", records)
    model = gtree.train("regress", file, dev=file, features="at", ignore="edge_attr", **TINY)
    read = [float(model.encoder.reshape(data).feature_x[0, -1]) for data in gtree.read_graphs(file)]
    steps = torch.tensor(read).diff().tolist()
    assert steps == pytest.approx([1 / 17.3] * 59, rel=0.05)  # 17.3 seconds is their spread.


def test_train_prints_the_schema_and_it_can_be_corrected(tmp_path, capsys):
    file = save(tmp_path / "a.jsonl", map(plan, range(20)))
    gtree.train("regress", file, **TINY | {"progress": True})
    printed = capsys.readouterr().err
    assert all(part in printed for part in ("Symbol: type", "Numbers: bits, spill", "--schema"))

    corrections = "join=symbol, bits=category, cost=ignore, siblings=ordered, edges=parent_to_child"
    encoder = gtree.train("regress", file, schema=corrections, **TINY).encoder
    assert {e["name"] for e in encoder.config.node_features if "values" in e} >= {"type", "bits"}
    assert (encoder.schema.symbols, encoder.schema.ignored) == (["join"], ["cost"])
    assert (encoder.config.layer, encoder.schema.direction) == ("gated-sum", "parent_to_child")
    for wrong, message in (("bit=number", "no node or edge has"), ("bits=word", "Got 'bits=word'")):
        with pytest.raises(ValueError, match=message):
            gtree.train("regress", file, schema=wrong, **TINY)


def pyg_trees(count, *, down=False, **attributes):
    draw, trees = random.Random(0), []
    for _ in range(count):
        size = draw.randrange(3, 7)
        edges = torch.tensor([[node, draw.randrange(node)] for node in range(1, size)]).T
        x = torch.tensor([[draw.random()] for _ in range(size)])
        trees.append(
            Data(x=x, edge_index=edges.flip(0) if down else edges, y=x.sum(), **attributes)
        )
    return trees


def test_pyg_trees_that_point_down_are_turned_round_chains_included():
    up, down = pyg_trees(30), pyg_trees(30, down=True)
    models = [gtree.train("regress", trees, **TINY) for trees in (up, down)]
    expected = pytest.approx(scores(models[0], up), abs=1e-6)
    assert scores(models[1], down) == expected
    assert scores(models[0], pyg_trees(30, down=True, direction="parent_to_child")) == expected
    stated = pyg_trees(30, down=True, direction="child_to_parent")
    assert scores(models[1], stated) != expected
    assert gtree.train("regress", stated, **TINY).encoder.schema.direction == "child_to_parent"


def test_a_pyg_graph_may_lack_an_attribute():
    trees = [data.update({"mass": data.x + 1}) for data in pyg_trees(20)]
    del trees[0].mass, trees[0].x
    trees[0].num_nodes = trees[0].num_edges + 1
    model = gtree.train("regress", trees, dev=trees[:3], features="mass", **TINY)
    flags = [model.encoder.reshape(data).feature_x[0, 1::2].tolist() for data in trees[:2]]
    assert flags == [[1, 1], [0, 0]]


def dense_dag(seed, layers=120):
    draw = random.Random(seed)
    pairs = [
        (6 * (layer - 1) + child, 6 * layer + node)
        for layer in range(1, layers)
        for node in range(6)
        for child in draw.sample(range(6), 4)
    ]
    x = torch.tensor([[draw.random()] for _ in range(6 * layers)])
    return Data(x=x, edge_index=torch.tensor(pairs).T, y=x.mean())


def test_a_dense_dag_trains_and_no_model_answers_with_nan():
    model = gtree.train("regress", [dense_dag(seed) for seed in range(6)], **TINY)
    assert model.encoder.config.layer == "gated-sum-unordered"
    assert torch.tensor(scores(model, [dense_dag(9)])).isfinite().all()
    with torch.no_grad():
        next(model.encoder.layer.parameters()).fill_(torch.nan)
    with pytest.raises(ValueError, match="overflows"):
        model.predict([dense_dag(9, layers=2)])


def ranked(graph):
    nx.set_edge_attributes(graph, {edge: -edge[0] % 9 for edge in graph.edges}, "rank")
    return graph


KINDS = {
    "formulas": (lambda i: gtree.from_text(f"(- {i} 1)", pipeline="s-expression")[0], "gated-sum"),
    "programs": (lambda i: gtree.from_ast(f"print({i} - 1)"), "gated-sum"),
    "ranks": (lambda i: gtree.from_networkx(ranked(as_networkx(plan(i)))), "gated-sum"),
    "no ranks": (lambda i: gtree.from_networkx(as_networkx(plan(i))), "child-sum"),
    "built": (lambda i: make_graph([(0, 2, 1), (1, 2, 0)], [str(i), "1", "-"]), "gated-sum"),
    "sentences": (lambda i: from_heads([2, 2, -1], [str(i), "dogs", "bark"]), "child-sum"),
    "phrases": (lambda i: from_heads([2, 2, -1], [str(i), "dogs", ""]), "n-ary"),
}


@pytest.mark.parametrize(("make", "layer"), KINDS.values(), ids=KINDS)
def test_the_default_layer_follows_the_data(make, layer):
    graphs = [make(i).update({"y": torch.tensor(i / 2)}) for i in range(8)]
    assert gtree.train("regress", graphs, **TINY).encoder.config.layer == layer


@pytest.mark.parametrize(
    ("form", "pipeline"), [("(- {} {})", "s-expression"), ("f({} - {})", "python")]
)
def test_the_sign_of_a_difference_is_learned_by_the_default_layer(form, pipeline):
    pairs = [(a, b) for a in range(6) for b in range(6) if a != b]
    trees = gtree.from_text([form.format(*pair) for pair in pairs], pipeline=pipeline)
    for tree, (a, b) in zip(trees, pairs, strict=True):
        tree.label = str(a > b)
    model = gtree.train("classify", trees * 10, dev=trees, epochs=10, progress=False)
    assert model.record["metrics"]["dev.root_accuracy"] == 1


def test_a_comparison_includes_the_default_layer():
    assert "gated-sum" in usual_rivals("gated-sum", sentences=False)


def test_no_order_is_read_into_graphs_that_have_none(model):
    reversed_list = plan(1)
    reversed_list["edges"].reverse()
    reversed_list["nodes"].reverse()
    graphs = [gtree.from_networkx(as_networkx(record)) for record in (plan(1), reversed_list)]
    first, second = scores(model, graphs)
    assert first == pytest.approx(second, abs=1e-6)


@pytest.mark.parametrize("route", ["networkx", "pyg"])
def test_graphs_that_differ_in_one_number_are_no_repeats(route):
    def graph(size):
        if route == "pyg":
            return from_heads([1, -1], ["a", "b"]).update({"size_": torch.tensor([size, 1.0])})
        shape = nx.DiGraph([(0, 1)])
        shape.add_node(0, op="ab"[size % 2], size=size)
        return gtree.from_networkx(shape)

    graphs = list(map(graph, range(100)))
    assert len(hold_out(graphs, 0.1, 0, stratified=True)[1]) == 10
    assert content_key(graph(3)) == content_key(graphs[3].update({"y": torch.tensor(1)}))


def test_train_counts_the_repeats_of_its_training_data(caplog):
    trees = pyg_trees(20)
    gtree.train("regress", trees[:12], dev=trees[9:16], test=trees[16:], **TINY)
    assert "3 of the 7 dev examples repeat" in caplog.text
    assert "test examples" not in caplog.text


def test_a_model_of_binary_trees_collapses_unary_phrases_itself():
    binary = from_heads([2, 2, -1], ["dogs", "bark", ""])
    unary = from_heads([2, 3, 3, 4, -1], ["dogs", "bark", "", "", ""])
    for trees, size in (([binary], 3), ([binary, unary], 5)):
        graphs = [
            copy.copy(trees[i % len(trees)]).update({"y": torch.tensor(i / 2)}) for i in range(8)
        ]
        model = gtree.train("regress", graphs, dev=graphs, **TINY)
        assert len(ordered_children(model.encoder.reshape(unary))) == size
