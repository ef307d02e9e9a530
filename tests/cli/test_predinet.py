import json

import pytest

import gtree
from gtree.datasets import RelationsGame
from gtree.datasets.relations_game import games
from gtree.training import RECIPES


@pytest.fixture
def model(repository):
    return repository / "tests" / "training" / "stored" / "v1-game"


def test_images_from_a_file_or_a_name(run, model, tmp_path):
    RelationsGame("between", count=3).save(file := tmp_path / "images.npz")
    assert len(run("predict", model, file).out.splitlines()) == 3
    assert json.loads(run("evaluate", model, file, "--json").out)["examples"] == 3
    lines = run("facts", model, "relations-same", "--limit", 2, "--json").out.splitlines()
    assert [len(json.loads(line)["facts"]) for line in lines] == [4, 4]
    assert run("facts", model, file).out.count("\nr0(") == 3 * 4
    assert run("show", file, "--model", model, "--masks").out.count("head 3:") == 3
    assert "--out" in run("show", file, status=1).err
    assert ".npz" in run("predict", model, "A sentence", "Another", status=1).err
    assert "task game" in run("train", "classify", file, "--out", tmp_path / "m", status=1).err


def test_labelled_pairs_are_told_from_scored_ones(run, samples, nlp, tmp_path):
    flags = "--models", "bag,predinet", "--seeds", 1, "--epochs", 1, "--hidden", 8, "--json"
    file = samples / "entailment.tsv"
    assert json.loads(run("compare", file, "--out", tmp_path, *flags).out)["task"] == "entail"
    assert len(json.loads(run("check", file, "--json").out)["labels"]) == 3


def test_images_are_checked_and_kept_from_text_tasks(run, tmp_path):
    images = RelationsGame("same", count=7)
    images.save(file := tmp_path / "images.npz")
    found = json.loads(run("check", file, "--json").out)
    assert (found["images"], found["labels"]["1"]) == (7, images.y.sum())
    run("shard", "game", file, "--out", shards := tmp_path / "shards")
    for data in (file, shards):
        assert "task game" in run("train", "entail", data, "--out", tmp_path / "m", status=1).err


def test_snli_tables(run, nlp, tmp_path):
    file = tmp_path / "pairs.csv"
    file.write_text("premise,hypothesis,label\nA dog runs,It moves,0\nA dog runs,It sits,2\n")
    assert json.loads(run("check", file, "--json").out)["labels"] == {"0": 1, "2": 1}
    rows = "".join(f"{label},A dog runs,It moves\n" for label in "a-bab-")
    for column, labels in (("gold_label", ["a", "b"]), ("label", ["-", "a", "b"])):
        file.write_text(f"{column},sentence1,sentence2\n{rows}")
        notes = run("train", "entail", file, "--epochs", 1, "--out", tmp_path / column).err
        assert sorted(gtree.load(tmp_path / column).labels) == labels
        assert (f"left out: 2, from {file}:3 on" in notes) == (column == "gold_label")


def test_facts_quote_the_text_as_it_was_given(run, model, nlp):
    texts = ["Don't stop, Bob.", "It's fine."]
    lines = run("facts", model.with_name("v1-entail"), *texts, "--json").out.splitlines()
    assert [json.loads(line)["text"] for line in lines] == texts


@pytest.mark.parametrize("name", ["relations-between", "relations-between-sgd"])
def test_the_recipes_score_the_official_files(real_data, monkeypatch, name):
    read, reader = [], games.read_images
    monkeypatch.setattr(games, "read_images", lambda path: read.append(path.name) or reader(path))
    metrics = RECIPES[name].run(count=40, heads=1, epochs=1, progress=False)
    assert list(metrics) == ["dev.accuracy", "hexominoes.accuracy", "stripes.accuracy"]
    assert read == ["mini_between_hexos.npz", "mini_between_stripes.npz"]
