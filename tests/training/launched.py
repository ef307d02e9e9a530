"""A training run for a launcher to start. Each process writes what it ends up with."""

import os
import sys
from contextlib import suppress
from itertools import pairwise
from unittest.mock import patch

import torch

import gtree
from gtree.datasets import load_reviews
from gtree.graph import join_pair
from gtree.training.processes import Processes
from gtree.training.trainer import Trainer

RUNS = {
    # 49 examples leave a last batch of one, and so one process with nothing.
    "classify": {"batch_size": 8, "average": 0.9},
    "relate": {"max_nodes": 150, "layer": "mvrnn", "word_optimizer": "sgd"},
}


def train(task, **options):
    examples = load_reviews()["train"]
    if task == "relate":
        pairs = pairwise(examples)
        examples = [join_pair(a, b).update({"y": 1.0 + (a.label == b.label)}) for a, b in pairs]
    options |= {"dev": examples[49:340], "test": examples[340:350], "epochs": 2, "cpu": True}
    options |= {"hidden": 8, "word_size": 8, "input_dropout": 0}
    model = gtree.train(task, examples[:49], **options | RUNS[task])
    return model.state_dict(), model.record | {"seconds": None}


def stopped_and_resumed(folder):
    """The weights of an unbroken run with dropout, and of one that went on from a checkpoint."""
    examples = load_reviews()["train"][:40]
    options = {"hidden": 8, "word_size": 8, "batch_size": 8, "progress": False, "cpu": True}
    options |= {"epochs": 1, "checkpoint_every": 2}
    unbroken = gtree.train("classify", examples, **options)
    with (
        patch.object(Processes, "score", side_effect=KeyboardInterrupt),
        suppress(KeyboardInterrupt),
    ):
        gtree.train("classify", examples, out=folder, **options)
    with patch.object(Trainer, "_step", autospec=True, side_effect=Trainer._step) as step:
        resumed = gtree.train("classify", examples, out=folder, resume=True, **options)
    return unbroken.state_dict(), resumed.state_dict(), step.call_count


if __name__ == "__main__":
    outcome = stopped_and_resumed(f"{sys.argv[1]}/stopped")
    torch.save(outcome, f"{sys.argv[1]}/resumed-{os.environ['RANK']}.pt")
    for task in RUNS:
        result = train(task, out=f"{sys.argv[1]}/{task}")
        gtree.load(f"{sys.argv[1]}/{task}")
        torch.save(result, f"{sys.argv[1]}/{task}-{os.environ['RANK']}.pt")
