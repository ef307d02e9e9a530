import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import gtree
from gtree.datasets import load_reviews
from gtree.storage import journal
from gtree.tasks import Classifier
from gtree.training import run
from gtree.training.data import hold_out

SMALL = {"hidden": 8, "word_size": 8, "epochs": 3, "checkpoint_every": 2, "progress": False}


@pytest.fixture(scope="module")
def train():
    examples = load_reviews()["train"][:80]
    return lambda out, n=80, **more: gtree.train("classify", examples[:n], out=out, **SMALL | more)


@pytest.fixture
def steps(monkeypatch):
    """Counts the steps. At step ``stop``, Ctrl-C is pressed, or the loss becomes ``then``."""
    loss, seen = Classifier.loss, {"count": 0, "stop": None, "then": None}

    def counted(model, outputs):
        if not model.training:
            return loss(model, outputs)
        seen["count"] += 1
        if seen["count"] == seen["stop"] and seen["then"] is None:
            raise KeyboardInterrupt
        return loss(model, outputs) * (seen["then"] if seen["count"] == seen["stop"] else 1)

    monkeypatch.setattr(Classifier, "loss", counted)
    return seen


@pytest.fixture
def stopped(train, steps, tmp_path):
    steps["stop"] = 6
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_run_killed_at_random_moments_ends_as_an_unbroken_one(tmp_path):
    script = Path(__file__).with_name("killed.py")
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert [(r["killed"], r["same"]) for r in results] == [(True, True)] * 21
    assert sum(r["midway"] for r in results) >= 14


@pytest.mark.parametrize("optimizer", ["adagrad", "adam"])
def test_after_ctrl_c_only_the_missing_steps_are_taken(train, steps, tmp_path, optimizer, device):
    options = {"optimizer": optimizer, "average": 0.9, "cpu": device == "cpu"}
    steps["stop"] = 6
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, **options)
    assert gtree.load(tmp_path).record["best_epoch"] == 1
    resumed = train(tmp_path, resume=True, **options)
    assert steps["count"] == 6 + 4
    unbroken, slack = train(None, **options), 0 if device == "cpu" else 1e-3
    assert_close(resumed.state_dict(), unbroken.state_dict(), atol=slack, rtol=0)
    assert_close(resumed.record["history"], unbroken.record["history"], atol=slack, rtol=0)


def test_a_finished_run_is_not_trained_again(train, steps, tmp_path):
    first, again = train(tmp_path, resume=True), train(tmp_path, resume=True)
    assert steps["count"] == 9
    assert_close(again.state_dict(), first.state_dict())
    *epochs, last = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    assert epochs == again.record["history"]
    assert last == {"best_epoch": first.record["best_epoch"], **first.record["metrics"]}
    with pytest.raises(ValueError, match=r"finished run.*epochs = 3, not 4"):
        train(tmp_path, resume=True, epochs=4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "stopped early.*--resume"),
        ({"resume": True, "lr": 0.1}, r"lr = 0\.05, not 0\.1"),
        ({"resume": True, "n": 79}, "other data"),
    ],
)
def test_another_run_leaves_a_stopped_one_alone(train, stopped, options, message):
    before = {file: file.read_bytes() for file in stopped.iterdir()}
    with pytest.raises(ValueError, match=message):
        train(stopped, **options)
    assert {file: file.read_bytes() for file in stopped.iterdir()} == before
    assert train(stopped, overwrite=True, **options).record["finished"]


def test_resuming_spares_files_of_the_same_names(train, write, tmp_path):
    theirs = write("model.safetensors", "Mine")
    with pytest.raises(ValueError, match="--overwrite"):
        train(tmp_path, resume=True)
    assert theirs.read_text() == "Mine"


def test_a_damaged_or_newer_checkpoint_is_refused(train, stopped, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="Upgrade"):  # noqa: PT012
        patch.setattr(journal, "VERSION", 0)
        train(stopped, resume=True)
    file = stopped / "checkpoint.safetensors"
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    with pytest.raises(ValueError, match="damaged"):
        train(stopped, resume=True)


def test_a_stored_checkpoint_still_resumes(train, steps, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("stored") / "v1-checkpoint", tmp_path / "model")
    options = {"n": 11, "batch_size": 3, "hidden": 2, "word_size": 2, "average": 0.9, "cpu": True}
    resumed = train(tmp_path / "model", resume=True, **options)
    assert steps["count"] == 4
    monkeypatch.setattr(run, "hold_out", lambda *given, **_: hold_out(*given))  # Its split.
    assert_close(resumed.state_dict(), train(None, **options).state_dict(), atol=1e-4, rtol=0)


def test_a_stored_solver_resumes_without_the_constant_2(samples, nlp, tmp_path):
    out = shutil.copytree(
        Path(__file__).with_name("stored") / "v1-solve-checkpoint", tmp_path / "m"
    )
    options = {"hidden": 2, "word_size": 2, "epochs": 2, "batch_size": 8, "cpu": True}
    resumed = gtree.train("solve", samples / "problems.csv", out=out, resume=True, **options)
    assert resumed.head["constants"] == ["1"]
    losses = [epoch["loss"] for epoch in resumed.record["history"]]
    assert losses == pytest.approx([7.6792, 7.6472], abs=1e-3)  # The first release's, unbroken.


@pytest.mark.parametrize("step", [4, 6])
def test_a_loss_that_is_not_finite_keeps_the_best_model(train, steps, tmp_path, step):
    steps.update(stop=step, then=torch.nan)
    with pytest.raises(ValueError, match="not finite in epoch 2"):
        train(tmp_path, cpu=True)
    assert_close(gtree.load(tmp_path).state_dict(), train(None, epochs=1, cpu=True).state_dict())


def test_tensorboard_gets_each_epoch(train, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train(tmp_path, tensorboard=tmp_path / "board")
    history = train(tmp_path, resume=True).record["history"]
    losses = events.EventAccumulator(str(tmp_path / "board")).Reload().Scalars("loss")
    assert {x.step: x.value for x in losses} == pytest.approx(
        {h["epoch"]: h["loss"] for h in history}
    )


def test_a_finished_model_stays_until_the_run_that_replaces_it_has_finished(train, steps, tmp_path):
    train(tmp_path, hidden=4)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for flag, more_steps in (("overwrite", 5), ("resume", 3)):
        steps["stop"] = steps["count"] + more_steps
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path, **{flag: True})
        assert {file: file.read_bytes() for file in before} == before
    train(tmp_path, resume=True)
    assert set(tmp_path.iterdir()) == set(before)
    assert_close(gtree.load(tmp_path).state_dict(), train(None).state_dict())


def test_a_run_that_stops_twice_saves_its_best_epoch_each_time(train, steps, stopped):
    steps["stop"] = steps["count"] + 4
    with pytest.raises(KeyboardInterrupt):
        train(stopped, resume=True)
    assert len(gtree.load(stopped).record["history"]) == 2
