import json
import shutil
from pathlib import Path

import pytest
import torch

import gtree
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
