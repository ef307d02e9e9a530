"""Several processes, and shards, train the model that one process trains in memory."""

import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

import gtree
from gtree.datasets import load_reviews
from gtree.support.cache import cache_folder
from gtree.training.trainer import Trainer
from tests.training import launched

SMALL = {"hidden": 8, "word_size": 8, "epochs": 2, "progress": False, "cpu": True}


def test_two_processes_give_the_weights_and_metrics_of_one(repository, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*torchrun, *local, "-m", "tests.training.launched", tmp_path]
    done = subprocess.run(command, cwd=repository, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("in 2 processes") == done.stderr.count("Saved the model") == 2

    for rank in (0, 1):
        unbroken, resumed, steps = torch.load(tmp_path / f"resumed-{rank}.pt")
        assert_close(resumed, unbroken, rtol=0, atol=0)
        assert steps == 1
    for task in launched.RUNS:
        first, second = (torch.load(tmp_path / f"{task}-{rank}.pt") for rank in (0, 1))
        weights, record = launched.train(task, progress=False)
        assert_close(first[0], second[0], rtol=0, atol=0)
        assert first[1] == second[1]
        assert_close(first[0], weights, rtol=0, atol=2e-5)
        assert_close(gtree.load(tmp_path / task).state_dict(), first[0])
        assert first[1]["metrics"] == pytest.approx(record["metrics"], abs=1e-3)
        assert first[1]["history"][0]["loss"] == pytest.approx(record["history"][0]["loss"], 1e-5)


def test_shards_train_the_model_that_memory_trains(tmp_path):
    reviews = load_reviews()
    for split in ("train", "test"):
        gtree.write_shards(reviews[split], tmp_path / split, shard_size=70)
    ours = gtree.train("classify", tmp_path, **SMALL)
    theirs = gtree.train("classify", reviews["train"], test=reviews["test"], **SMALL)
    assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
    differing = {"seconds": None, "sources": None}
    assert ours.record | differing == theirs.record | differing
    assert not list(cache_folder().glob("encoded-*"))


def test_a_node_budget_replaces_the_batch_size(monkeypatch):
    sizes = []
    monkeypatch.setattr(Trainer, "_step", lambda _, b: sizes.append((len(b), b.num_nodes)) or 0.0)
    gtree.train("classify", load_reviews()["train"], max_nodes=600, **SMALL)
    assert max(graphs for graphs, _ in sizes) > 25
    assert 550 < max(nodes for _, nodes in sizes) <= 600
