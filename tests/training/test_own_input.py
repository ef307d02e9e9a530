"""Features, plain graphs and transforms."""

import copy

import pytest
import torch
from torch_geometric.data import Data, InMemoryDataset

import gtree
from gtree.graph import from_heads, validate
from gtree.graph.plain import completed
from gtree.transforms import Binarize, Chain, ControlTree
from tests.training.own import Weighted, critical_paths

SMALL = {"hidden": 16, "word_size": 8, "epochs": 2, "progress": False}
LEARNS = SMALL | {"epochs": 8, "optimizer": "adam", "lr": 0.02}


@pytest.fixture(scope="module")
def reviews():
    return gtree.datasets.load_reviews()["train"][:60]


def test_the_critical_path_is_learned_from_x(tmp_path):
    train, test = critical_paths(600), critical_paths(100, seed=1)
    options = {"hidden": 32, "epochs": 10, "progress": False}
    model = gtree.train("regress", train, test=test, out=tmp_path, **options)
    assert model.record["metrics"]["test.pearson"] > 0.9
    assert gtree.load(tmp_path).predict(test[:2]) == model.predict(test[:2])
    assert "words" not in train[0]
    with pytest.raises(ValueError, match="trained on graphs without words"):
        model.predict(["Some text."])
    with pytest.raises(ValueError, match="'x' has 2 columns, not 1"):
        model.predict([Data(x=torch.ones(2, 2), edge_index=torch.tensor([[0], [1]]))])
    assert "Prediction" in gtree.draw(test[0], model=model)


def pair(label, **attributes):
    """Two words, with nothing to tell the label by but these attributes."""
    return from_heads([1, -1], ["a", "b"]).update({"y": torch.tensor(label), **attributes})


HIDING_PLACES = {
    "x": (lambda y: {"x": torch.full((2, 1), 100.0 + y)}, {}),
    "edge_attr": (lambda y: {"edge_attr": torch.tensor([[y * 1.0, 0.5]])}, {}),
    "tag": (lambda y: {"tags": ["AB"[y], "C"]}, {"features": ["tag"]}),
    "relation": (lambda y: {"relations": ["AB"[y], "root"]}, {"features": "relation"}),
    "strings": (lambda y: {"colour": ["AB"[y], "C"]}, {"features": ["colour"]}),
    "ids": (lambda y: {"kind": torch.tensor([70 * y, 3])}, {"features": ["kind"]}),
    "numbers": (lambda y: {"mass": torch.tensor([y / 2, 0.1])}, {"features": ["mass"]}),
}


@pytest.mark.parametrize("layer", ["child-sum", "n-ary", "bilstm"])
@pytest.mark.parametrize(("hide", "settings"), HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_a_label_that_only_a_feature_tells_is_learned(hide, settings, layer, tmp_path, capsys):
    graphs = [pair(i % 2, **hide(i % 2)) for i in range(100)]
    gtree.train("classify", graphs, layer=layer, out=tmp_path, **settings, **LEARNS)
    assert gtree.load(tmp_path).evaluate(graphs)["root_accuracy"] == 1
    assert "Note" not in capsys.readouterr().err


def test_a_cell_gets_the_attribute_that_it_asks_for():
    graphs = [pair(i % 2, edge_weight=torch.tensor([i % 2 * 2.0])) for i in range(100)]
    model = gtree.train("classify", graphs, layer=Weighted, **LEARNS)
    assert model.evaluate(graphs)["root_accuracy"] == 1
    with pytest.raises(ValueError, match="reads 'edge_weight', which this graph lacks"):
        model.predict([pair(0)])


def test_a_conllu_column_is_a_feature_that_raw_text_lacks(samples, nlp):
    file, options = samples / "sentences.conllu", SMALL | {"trees": "gold"}
    model = gtree.train("tag", file, features=["XPOS", "FEATS:Number"], **options)
    assert [entry["name"] for entry in model.encoder.config.node_features] == [
        "XPOS",
        "FEATS:Number",
    ]
    with pytest.raises(ValueError, match=r"reads 'XPOS'.*Raw text has none"):
        model.predict(["A dog."])
    with pytest.raises(ValueError, match="the very label"):
        gtree.train("tag", file, features=["tag"], **options)


def test_what_goes_unread_is_named(capsys, caplog):
    unread = {"mass": torch.ones(2), "node_y": torch.tensor([0, 1]), "x": torch.ones(2, 1)}
    graphs = [pair(i % 2 * 1.0, **unread) for i in range(9)]
    model = gtree.train("regress", graphs, ignore="x", heads=2, layer="gru", rank=1, **SMALL)
    notes = capsys.readouterr().err
    assert all(f"'{name}'" in notes for name in ("mass", "node_y", "heads", "rank"))
    assert "'x'" not in notes
    assert model.encoder.features is None
    assert {(r.name, r.levelname) for r in caplog.records} == {("gtree", "WARNING")}


class InMemory(InMemoryDataset):
    def __init__(self, graphs):
        super().__init__()
        self.data, self.slices = self.collate(graphs)


def test_a_pyg_data_set_teaches_labels_on_nodes():
    graphs = []
    for data in critical_paths(150):
        node_y = (data.x[:, 0] > 10).long() * 7
        node_y[0] = -100
        graphs.append(Data(x=data.x, edge_index=data.edge_index, node_y=node_y))
    model = gtree.train("tag", InMemory(graphs), **LEARNS)
    assert model.record["metrics"]["dev.accuracy"] > 0.95
    assert len(model.predict(graphs[0])[0]["labels"]) == graphs[0].num_nodes
    assert model.labels == ["0", "7"]
    with pytest.raises(ValueError, match="use the task tag"):
        gtree.train("classify", graphs, **SMALL)


def test_plain_graphs_are_compared_too():
    results = gtree.compare(critical_paths(80), seeds=1, select="mse", **SMALL | {"epochs": 1})
    models, best = results["models"], results["baseline"]
    assert (results["task"], results["metric"], results["overlap"]) == ("regress", "mse", 0)
    assert models[best]["dev"] == min(m["dev"] for m in models.values() if m["kind"] == "no tree")
    assert models["gcn"]["gain"] == pytest.approx(models[best]["test"] - models["gcn"]["test"])


def test_a_plain_graph_is_completed():
    edges = torch.tensor([[1, 0, 0], [2, 2, 1]])
    data = completed(Data(edge_index=edges, edge_type=torch.tensor([5, 6, 7]), num_nodes=3))
    validate(data)
    assert data.edge_rank.tolist() == [1, 0, 0]
    assert [arc.relation for arc in gtree.graph.to_arcs(data)] == ["5", "6", "7"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edge_index": torch.tensor([[0, 1], [1, 0]])}, "Graph 3: .*cycle"),
        ({"edge_index": torch.tensor([[0], [99]])}, "Graph 3: 'edge_index' must hold"),
        ({"x": torch.full((30, 1), torch.nan)}, "Graph 3: 'x' holds a number that is not finite"),
        ({"y": torch.ones(2)}, "Graph 3: .*has length 2, and in other examples 1"),
        ({"y": torch.tensor(torch.nan)}, "Graph 3: .*one finite number"),
    ],
)
def test_a_bad_graph_is_named(change, message):
    graphs = critical_paths(20)
    graphs[2].update(change)
    with pytest.raises(ValueError, match=message):
        gtree.train("regress", graphs, dev=graphs[5:], **SMALL)


def test_gtrees_transforms_are_saved_and_applied_once_to_text(reviews, nlp, tmp_path):
    steps = [ControlTree("random", seed=3), Binarize()]
    model = gtree.train("classify", reviews, transform=steps, out=tmp_path, **SMALL)
    by_hand = [steps[1](steps[0](data)) for data in reviews]
    twin = gtree.train("classify", by_hand, **SMALL)
    (parsed,) = gtree.from_text([text := "The soup was not very good at all."])
    expected = twin.predict([steps[1](steps[0](parsed))])[0]["probabilities"]
    assert gtree.load(tmp_path).predict([text])[0]["probabilities"] == expected
    assert model.evaluate(reviews) == twin.evaluate(by_hand)


def test_an_own_transform_must_be_passed_again(reviews, tmp_path):
    def lengths(data):
        data.x = torch.tensor([[len(word) * 1.0] for word in data.words])
        return data

    model = gtree.train("classify", reviews, transform=lengths, out=tmp_path, **SMALL)
    assert "x" not in reviews[0]
    with pytest.raises(ValueError, match=r"trained with lengths.*transform="):
        gtree.load(tmp_path)
    assert gtree.load(tmp_path, transform=lengths).predict(reviews[:2]) == model.predict(
        reviews[:2]
    )


@pytest.mark.parametrize(
    ("reshape", "layer", "cause"),
    [(Binarize(), "child-sum", "trained on phrase trees"), (Chain(), "auto", "the same head only")],
)
def test_text_is_refused_if_it_cannot_become_such_graphs(
    reviews, nlp, reshape, layer, cause, tmp_path
):
    graphs = [reshape(copy.copy(data)) for data in reviews]
    gtree.train("classify", graphs, layer=layer, out=tmp_path, **SMALL)
    with pytest.raises(ValueError, match=cause):
        gtree.load(tmp_path).predict(["The soup was good."])
    assert gtree.load(tmp_path).predict(graphs[:1])[0]["label"] in ("positive", "negative")


def test_gold_trees_are_near_enough_to_parses(real_data, nlp):
    trees = [
        data.update({"label": str(i % 2)}) for i, data in enumerate(gtree.datasets.UD("dev")[:40])
    ]
    assert gtree.train("classify", trees, **SMALL).encoder.config.no_text is None
