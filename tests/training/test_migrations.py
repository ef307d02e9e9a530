import json
import shutil
from pathlib import Path

import pytest
import torch

import gtree
from gtree.graph import from_heads
from gtree.storage.saving import save
from tests.training.stored_runs import SAMPLES, STOPPED, TINY, graphs

STORED = Path(__file__).with_name("stored")
RELEASED = json.loads((STORED / "answers-v2.json").read_text())


def given(described):
    if not isinstance(described, dict):
        return described
    if "file" in described:
        return next(iter(gtree.read_graphs(SAMPLES / described["file"])))
    return graphs(1)[0] if "graph" in described else torch.arange(3888).view(36, 36, 3) % 256


@pytest.mark.parametrize("name", sorted(RELEASED.keys() - STOPPED.keys()))
def test_a_folder_of_version_2_answers_as_it_did_and_survives_saving(name, nlp, tmp_path):
    if name == "v2-encoder":
        pytest.importorskip("transformers")
    old = gtree.load(STORED / name)
    save(old, tmp_path / "new")
    for model in (old, gtree.load(tmp_path / "new")):
        (answer,) = model.predict([given(RELEASED[name]["input"])])
        for key, expected in RELEASED[name]["answer"].items():
            assert answer[key] == pytest.approx(expected, abs=1e-4), key


@pytest.mark.parametrize("name", STOPPED)
def test_a_stopped_run_of_version_2_goes_on_as_if_unbroken(name, nlp, tmp_path):
    task, data, settings = STOPPED[name]
    out, epochs = shutil.copytree(STORED / name, tmp_path / name), []
    model = gtree.train(
        task, data(), out=out, resume=True, on_epoch=epochs.append, **TINY | settings
    )
    assert [line["epoch"] for line in epochs] == [2]
    losses = [line["loss"] for line in model.record["history"]]
    assert losses == pytest.approx(RELEASED[name]["losses"], rel=1e-5)


def scored():
    """Today these scores would get a log scale, and their best epoch by its error."""
    trees = (from_heads([1, -1], [f"w{n % 5}", f"v{n}"]) for n in range(16))
    return [tree.update({"y": torch.tensor(2.0**n)}) for n, tree in enumerate(trees)]


def test_a_stopped_run_on_scores_keeps_its_scale_and_its_metric(tmp_path):
    out = shutil.copytree(STORED / "v2-regress-checkpoint", tmp_path / "model")
    for _ in range(2):  # The second time it has finished.
        model = gtree.train("regress", scored(), out=out, resume=True, **TINY | {"epochs": 3})
        losses = [line["loss"] for line in model.record["history"]]
        assert losses == pytest.approx([0.860531, 0.849158, 0.838164], rel=1e-5)
        assert model.record["settings"]["select"] == "pearson"


def test_a_stored_comparison_of_scores_is_not_trained_again(tmp_path, monkeypatch):
    out = shutil.copytree(STORED / "v1-score-comparison", tmp_path / "out")
    stored = json.loads((out / "report.json").read_text())
    monkeypatch.setattr(
        "gtree.training.comparison.run.train", lambda *_, **__: pytest.fail("Runs.")
    )
    options = TINY | {"epochs": 3, "seeds": 1, "models": ["bag", "child-sum"]}
    for _ in range(2):
        assert gtree.compare(scored(), out=out, **options)["models"] == stored["models"]
