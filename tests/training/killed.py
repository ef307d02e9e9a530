"""Kills a run at random moments, resumes it each time, and prints what came of it.

A moment is the n-th line of gtree's training code, or of the code that writes files, so the same
seed gives the same moments on any machine. Forking spares each run the import of torch.
"""

import json
import os
import random
import signal
import sys
from pathlib import Path

import torch

import gtree
from gtree.datasets import load_reviews

SETTINGS = {"hidden": 8, "word_size": 8, "epochs": 3, "batch_size": 10, "checkpoint_every": 3}
SETTINGS |= {"average": 0.9, "dropout": 0.2, "word_dropout": 0.1, "progress": False, "cpu": True}
PLACES = {
    "step": ("training/trainer.py", "training/loop.py", "training/average.py"),
    "checkpoint": ("support/files.py",),
    "save": ("storage/saving.py", "support/folders.py"),
}


def train(out):
    gtree.train("classify", EXAMPLES[:50], test=EXAMPLES[50:70], out=out, resume=True, **SETTINGS)


def traced(out, place, last=None):
    lines = 0

    def count(frame, event, _):
        nonlocal lines
        if not frame.f_code.co_filename.endswith(PLACES[place]):
            return None
        lines += event == "line"
        if lines == last:
            os.kill(os.getpid(), signal.SIGKILL)
        return count

    sys.settrace(count)
    train(out)
    sys.settrace(None)
    return lines


def outcome(out):
    record = gtree.load(out).record
    files = (out / "model.safetensors").read_bytes(), (out / "log.jsonl").read_bytes()
    return files, record["history"], record["metrics"], sorted(os.listdir(out))


torch.set_num_threads(1)
EXAMPLES, folder, draw = load_reviews()["train"], Path(sys.argv[1]), random.Random(0)
train(folder / "first")
lengths = {place: traced(folder / place, place) for place in PLACES}
results = []
for number in range(21):
    out, place = folder / str(number), list(PLACES)[number % 3]
    last = draw.randint(1, lengths[place])
    if (child := os.fork()) == 0:
        traced(out, place, last)
        os._exit(0)
    killed = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    midway = (out / "checkpoint.safetensors").exists()
    train(out)
    same = outcome(out) == outcome(folder / "first")
    results.append({"killed": killed, "midway": midway, "same": same})
print(json.dumps(results))
