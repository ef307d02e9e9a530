import copy
import json
import random

import pytest
import torch
from sklearn.metrics import f1_score

import gtree
from gtree.graph import from_heads, mark_spans
from gtree.tasks.spans import semeval_f1
from gtree.training import comparison
from gtree.transforms import PruneToPath

SMALL = {"hidden": 16, "bilstm": 8, "word_size": 8, "feature_size": 8, "progress": False}
SMALL |= {"epochs": 1, "cpu": True}
QUICK = SMALL | {"epochs": 10, "lr": 0.02, "input_dropout": 0, "dropout": 0, "word_dropout": 0}


def clauses(count, seed, spans=1):
    """Two nouns, each with an adjective that may stand anywhere: only the tree tells."""
    draw, graphs = random.Random(seed), []
    for _ in range(count):
        good, bad, first, second, verb = order = draw.sample(range(5), 5)
        words, heads = [""] * 5, [-1] * 5
        for node, word in zip(order, ("good", "bad", "tea", "tea", "is"), strict=True):
            words[node] = word
        heads[good], heads[bad], heads[first], heads[second] = first, second, verb, verb
        for noun, label in ((first, "pos"), (second, "neg")):
            marks = [(noun, noun + 1), (verb, verb + 1)][:spans]
            graphs.append(mark_spans(from_heads(heads, words), *marks).update({"label": label}))
    return graphs


@pytest.mark.parametrize("spans", [1, 2])
def test_only_the_tree_model_learns_what_only_the_tree_tells(spans):
    data, test = clauses(150, 0, spans), clauses(50, 1, spans)
    models = ["bilstm", "child-sum", "random"]
    found = gtree.compare(data, dev=test, test=test, models=models, seeds=1, **QUICK)
    scores = {name: model["test"] for name, model in found["models"].items()}
    assert found["task"] == "spans"
    assert scores["child-sum"] > 0.95 > 0.7 > max(scores["bilstm"], scores["random"])


@pytest.mark.parametrize("layer", ["bag", "lstm", "bilstm", "cnn"])
def test_a_baseline_learns_nothing_from_the_parse(layer):
    data = clauses(10, 0, 2)
    model = gtree.train("spans", data, layer=layer, **SMALL)
    other = from_heads([-1, 0, 1, 2, 3], data[0].words, relations=list("abcde"))
    other.span_mask = data[0].span_mask
    assert model.predict([data[0]]) == model.predict([other])
    assert [feature["name"] for feature in model.encoder.config.node_features] == ["tag"]


@pytest.mark.parametrize(
    "settings",
    [
        {"layer": "gcn"},
        {"layer": "n-ary", "prune": "subtree"},
        {"layer": "child-sum-typed", "reroot": True, "readout": "root"},
        {"readout": "attention", "prune": "none"},
        {"readout": "predinet", "heads": 2},
        {"transform": PruneToPath(1)},
    ],
    ids=str,
)
def test_a_saved_model_answers_raw_text(nlp, samples, tmp_path, settings):
    model = gtree.train("spans", samples / "relations.txt", out=tmp_path, **SMALL | settings)
    texts = ["The <e2>storm</e2> ended. A <e1>big flood</e1> came.", "", "[[a]]<<b>>"]
    first, blank, _ = answers = gtree.load(tmp_path).predict(texts)
    assert answers == model.predict(texts)
    assert first["text"] == "The storm ended. A big flood came."
    assert first["spans"] == ["big flood", "storm"]
    assert (first["label"] in model.labels, blank["label"]) == (True, None)
    with pytest.raises(ValueError, match="takes two spans"):
        model.predict("One [[span]]")


def test_pruned_words_reach_the_answer():
    tree = mark_spans(
        from_heads([1, -1, 1, 2, 3], ["tea", "is", "tea", "good", "bad"]), (0, 1), (1, 2)
    )
    other = copy.copy(tree).update({"words": ["tea", "is", "tea", "good", "good"]})
    for settings, same in (
        ({"bilstm": 0, "whole_sentence": False}, True),
        ({"bilstm": 0}, False),
        ({"whole_sentence": False}, False),
        ({"bilstm": 0, "prune": "none"}, False),
    ):
        model = gtree.train("spans", clauses(10, 0, 2), **SMALL | settings)
        first, second = (model.predict(graph)[0]["probabilities"] for graph in (tree, other))
        assert (first == second) == same


def test_the_picture_shows_spans_path_and_what_matters():
    model = gtree.train("spans", clauses(150, 0, 2), **QUICK)
    data, other = clauses(1, 5, 2)
    falls = torch.tensor([model.explain(graph).labels for graph in (data, other)])
    assert falls.max() > 0.2
    assert data.words[int(falls.amax(0).argmax())] in ("good", "bad")
    picture = gtree.draw(data, model=model)
    assert (picture.count("#ffe27a"), picture.count('rx="5" fill="none"')) == (1, 2)
    assert "<span 2>" in picture.text


def test_the_commands(nlp, samples, tmp_path, write):
    from typer.testing import CliRunner

    from gtree.cli import app

    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    run("train", "spans", samples / "aspects.csv", "--out", tmp_path / "m", "--epochs", 1)
    table = write("new.csv", "id,text,aspect\n7,Nice tea,tea\n,,\n9,Bad jam,jam")
    answers = map(json.loads, run("predict", tmp_path / "m", table, "--json").splitlines())
    assert [(a["id"], a["spans"]) for a in answers] == [("7", ["tea"]), ("", []), ("9", ["jam"])]
    run("evaluate", tmp_path / "m", samples / "aspects.csv", "--report", tmp_path / "r.html")
    assert "<span 1>" in run("show", samples / "relations.txt")
    assert (
        comparison.splits.guess_task(samples / "aspects.csv", gtree.training.Settings()) == "spans"
    )


@pytest.mark.parametrize(("number", "official"), [(1, 64.09), (2, 6.35), (3, 11.11), (5, 44.44)])
def test_the_official_score(real_data, number, official):
    folder = real_data / "semeval2010_task8" / "scorer"
    gold, found = (
        dict(map(str.split, (folder / f"{name}{number}.txt").read_text().strip().splitlines()))
        for name in ("answer_key", "proposed_answer")
    )
    score = semeval_f1(list(gold.values()), [found.get(key) for key in gold])
    assert round(100 * score, 2) == official


def test_a_wrong_direction_costs_precision_and_recall():
    gold = ["A(e1,e2)", "A(e2,e1)", "B(e1,e2)", "Other"]
    assert semeval_f1(gold, ["A(e1,e2)", "A(e1,e2)", "B(e1,e2)", "Other"]) == (0.5 + 1) / 2


def test_a_model_is_scored_without_the_label_for_no_relation():
    draw, labels = random.Random(0), ["a", "b", "no_relation"]
    data = [d.update({"label": draw.choice(labels)}) for d in clauses(40, 0, 2)]
    model = gtree.train("spans", data, dev=data, **QUICK)
    gold, found = [d.label for d in data], [answer["label"] for answer in model.predict(data)]
    for kind in ("macro", "micro"):
        expected = f1_score(gold, found, labels=labels[:2], average=kind)
        assert 0 < model.evaluate(data)[f"{kind}_f1"] == pytest.approx(expected)
