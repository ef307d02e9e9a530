import json
import shutil
from pathlib import Path

import pytest
import torch

import gtree
from gtree.graph import from_heads
from gtree.storage import folder
from gtree.storage.saving import save
from tests.training.own import MaxGRU

STORED = Path(__file__).with_name("stored")


def word(text):
    return from_heads([-1], [text])


@pytest.fixture
def saved(tmp_path, samples):
    vectors = Path(shutil.copy(samples / "vectors.txt", tmp_path))
    settings = {"vectors": vectors, "hidden": 4, "epochs": 2, "progress": False, "cpu": True}
    model = gtree.train("classify", samples / "phrases.txt", out=tmp_path / "model", **settings)
    vectors.unlink()
    return model, tmp_path / "model"


@pytest.mark.filterwarnings("error")
def test_the_folder_holds_all_that_prediction_needs(saved):
    model, path = saved
    inputs = [word("good"), word("splendid"), word("zzz"), word("yyy")]
    answers = gtree.load(path).predict(inputs)
    assert answers == model.predict(inputs)
    _, pretrained, unknown, other_unknown = (answer["probabilities"] for answer in answers)
    assert unknown == pytest.approx(other_unknown)
    assert unknown != pytest.approx(pretrained)
    assert {file.suffix for file in path.iterdir()} == {".json", ".jsonl", ".safetensors"}


@pytest.mark.parametrize("name", ["v1-classify", "v1-relate", "v1-entail"])
def test_stored_folders_still_give_their_answers(name):
    tree = from_heads([2, 2, -1], ["not", "splendid", "film"])
    model = gtree.load(STORED / name)
    (answer,) = model.predict([tree if model.name == "classify" else (tree, word("good"))])
    expected = json.loads((STORED / "answers.json").read_text())[name]
    assert answer.get("probabilities", answer.get("score")) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["v1-regress", "v1-tag", "v1-slots"])
def test_stored_folders_of_other_tasks_still_give_their_answers(name):
    tree = from_heads([1, -1, 1], ["Ada", "pushed", "Ben"], ["PROPN", "VERB", "PROPN"])
    model = gtree.load(STORED / name)
    expected = json.loads((STORED / "answers.json").read_text())[name]
    assert model.describe(model.predict([tree])[0]) == expected


@pytest.mark.parametrize("name", ["v1-parse", "v1-bracket", "v1-solve"])
def test_stored_parsers_and_solvers_still_give_their_answers(name, nlp):
    model = gtree.load(STORED / name)
    expected = json.loads((STORED / "answers.json").read_text())[name]
    (answer,) = model.predict(["We saw 9 birds with 4 hats."])
    assert {key: answer[key] for key in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["v2-slots", "v2-slots-hints", "v2-greedy", "v2-spans"])
def test_stored_folders_with_a_parser_in_half_precision_and_of_spans(name, nlp):
    model = gtree.load(STORED / name)
    text = "We saw the [[birds]]." if model.name == "spans" else "We saw the birds."
    expected = json.loads((STORED / "answers.json").read_text())[name]
    assert model.describe(model.predict([text])[0]) == expected


def test_a_stored_folder_with_features_a_transform_and_an_own_layer_still_gives_its_answer():
    tree = from_heads([1, -1, 1], ["Ada", "pushed", "Ben"], ["PROPN", "VERB", "PROPN"])
    tree.x = torch.tensor([[3.0], [5.0], [8.0]])
    (answer,) = gtree.load(STORED / "v2-classify", layer=MaxGRU).predict([tree])
    expected = json.loads((STORED / "answers.json").read_text())["v2-classify"]
    assert answer["probabilities"] == pytest.approx(expected, abs=1e-5)


def test_a_stored_model_of_a_game_still_gives_its_answer():
    (answer,) = gtree.load(STORED / "v1-game").predict(torch.arange(3888).view(36, 36, 3) % 256)
    expected = json.loads((STORED / "answers.json").read_text())["v1-game"]
    assert answer["probabilities"] == pytest.approx(expected, abs=1e-5)


def test_a_failed_save_leaves_the_old_model(saved, monkeypatch):
    model, path = saved
    before = {file: file.read_bytes() for file in path.iterdir()}

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(folder, "save_file", full_disk)
    model.record["changed"] = True
    with pytest.raises(OSError, match="No space"):
        save(model, path, overwrite=True)
    assert {file: file.read_bytes() for file in path.iterdir()} == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_destroys_nothing_unasked(saved):
    model, path = saved
    with pytest.raises(ValueError, match="--overwrite"):
        save(model, path)
    save(model, path, overwrite=True)
    (path / "notes.txt").touch()
    with pytest.raises(ValueError, match=r"notes\.txt"):
        save(model, path, overwrite=True)


@pytest.mark.parametrize("name", ["model.json", "model.safetensors", "vectors.safetensors"])
def test_a_cut_file_is_reported(saved, name):
    _, path = saved
    (path / name).write_bytes((path / name).read_bytes()[:50])
    with pytest.raises(ValueError, match="damaged"):
        gtree.load(path)


def test_changed_weights_are_reported(saved):
    file = saved[1] / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    with pytest.raises(ValueError, match=r"damaged: model\.safetensors has changed"):
        gtree.load(saved[1])


def test_a_newer_format_asks_for_an_upgrade(saved):
    _, path = saved
    description = json.loads((path / "model.json").read_text())
    (path / "model.json").write_text(json.dumps(description | {"version": 99}))
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        gtree.load(path)
