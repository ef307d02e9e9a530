import json

import pytest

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


@pytest.mark.parametrize("name", ["relations-between", "relations-between-sgd"])
def test_the_recipes_score_the_official_files(real_data, monkeypatch, name):
    read, reader = [], games.read_images
    monkeypatch.setattr(games, "read_images", lambda path: read.append(path.name) or reader(path))
    metrics = RECIPES[name].run(count=40, heads=1, epochs=1, progress=False)
    assert list(metrics) == ["dev.accuracy", "hexominoes.accuracy", "stripes.accuracy"]
    assert read == ["mini_between_hexos.npz", "mini_between_stripes.npz"]
