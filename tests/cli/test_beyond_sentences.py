"""Every command on formulas, programs and files of graphs. None of it may need spaCy."""

import json
import re

import pytest

import gtree
from gtree.io.text import spacy


@pytest.fixture(autouse=True)
def _without_spacy(monkeypatch, tmp_path):
    monkeypatch.setattr(spacy, "load_pipeline", lambda *_: pytest.fail("spaCy was loaded"))
    monkeypatch.chdir(tmp_path)


def answers(run, *arguments):
    return list(map(json.loads, run("predict", *arguments, "--json").out.splitlines()))


def test_a_file_of_graphs(run, samples, tmp_path):
    file = samples / "circuits.jsonl"
    count = len(file.read_text().splitlines())
    assert re.search(rf"\b{count}\b", run("check", file).out)
    run("shard", "regress", file, "--out", "shards")
    run("train", "regress", "shards", "--out", "model", "--layer", "dagnn", "--epochs", 2)
    assert {e["name"] for e in gtree.load("model").encoder.config.node_features} == {"delay"}
    direct, sharded = answers(run, "model", file), answers(run, "model", "shards")
    assert [a["score"] for a in direct] == [a["score"] for a in sharded]
    assert (len(direct), direct[0]["id"]) == (count, "circuit-1")
    assert "pearson" in run("evaluate", "model", file).out
    run("show", file, "--model", "model", "--limit", 1, "--out", "dag.svg")
    assert ">input<" in (tmp_path / "dag.svg").read_text()
    assert "takes graphs, not raw text" in run("predict", "model", "a b", status=1).err


def test_labels_on_the_nodes_of_graphs_are_learned_and_are_no_feature(run, samples):
    file = samples / "circuits.jsonl"
    run("train", "tag", file, "--label-column", "op", "--out", "model", "--epochs", 1)
    model = gtree.load("model")
    assert model.labels == ["and", "input", "not", "or"]
    assert not model.encoder.config.reads_words


def test_formulas_in_a_table(run, samples):
    run("train", "classify", samples / "formulas.tsv", "--out", "model", "--epochs", 1)
    (answer,) = answers(run, "model", "(and T (not F))")
    assert (answer["text"], set(answer["probabilities"])) == ("(and T (not F))", {"true", "false"})
    assert "stays open" in run("predict", "model", "(and T (not F)", status=1).err


def test_a_folder_of_programs(run, tmp_path):
    for number in range(12):
        for label, code in (("loops", "for a in b{}: pass"), ("calls", "f({})")):
            (tmp_path / "code" / label).mkdir(parents=True, exist_ok=True)
            (tmp_path / "code" / label / f"{number}.py").write_text(code.format(number))
    run("train", "classify", "code", "--out", "model", "--epochs", 5, "--hidden", 10)
    assert {answer["label"] for answer in answers(run, "model", "code/loops")} == {"loops"}
    assert answers(run, "model", "g(x)")[0]["label"] == "calls"


def test_a_comparison_has_sequence_models_and_gnns_and_plots_by_size(run, samples, tmp_path):
    quick = "--epochs", 1, "--seeds", 1, "--hidden", 12, "--word-size", 8
    run("compare", samples / "formulas.tsv", "--out", "report", *quick)
    results = json.loads((tmp_path / "report" / "report.json").read_text())
    assert {"bilstm", "transformer", "gcn", "gin", "child-sum"} <= results["models"].keys()
    assert "Symbols" in (tmp_path / "report" / "report.html").read_text()


@pytest.mark.parametrize("layer", ["bilstm", "transformer"])
def test_a_sequence_model_sees_brackets_unless_told_not_to(samples, layer):
    same_symbols = ["(and (or T F) T)", "(and (or T F T))"]
    for brackets in (True, False):
        settings = {"layer": layer, "brackets": brackets, "epochs": 1, "hidden": 8}
        model = gtree.train("classify", samples / "formulas.tsv", **settings)
        first, second = (a["probabilities"]["true"] for a in model.predict(same_symbols))
        assert (abs(first - second) > 1e-6) == brackets
