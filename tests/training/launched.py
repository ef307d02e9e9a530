"""A training run for a launcher to start. Each process writes what it ends up with."""

import os
import sys
from itertools import pairwise

import torch

import gtree
from gtree.datasets import load_reviews
from gtree.graph import join_pair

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
    return model.state_dict(), model.record


if __name__ == "__main__":
    for task in RUNS:
        result = train(task, out=f"{sys.argv[1]}/{task}")
        gtree.load(f"{sys.argv[1]}/{task}")
        torch.save(result, f"{sys.argv[1]}/{task}-{os.environ['RANK']}.pt")
