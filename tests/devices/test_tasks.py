"""Every registered task and layer trains and predicts on a card."""

import pytest
import torch

import gtree
from gtree.datasets import RelationsGame
from gtree.graph import from_heads
from gtree.support.registry import TASKS
from gtree.tasks import LAYERS

QUICK = {"epochs": 1, "progress": False}
SMALL = QUICK | {"hidden": 8, "word_size": 8}
SENTENCE = "The dog sees a cat."
PAIR = SENTENCE, "A cat sleeps."


def trees():
    words = [["good", "soup", "here"], ["bad", "soup", "there"], ["good", "tea", "now"]] * 2
    words = [[*own[:2], own[2] * (1 + i)] for i, own in enumerate(words)]
    graphs = [from_heads([1, -1, 1], own, relations=["amod", "root", "advmod"]) for own in words]
    return [graph.update({"label": graph.words[0]}) for graph in graphs]


RUNS = {  # For each task: its data or the name of a sample, its settings, and inputs to predict.
    "classify": ("phrases.txt", SMALL, trees()[:1]),
    "regress": (lambda: [t.update({"y": i / 2}) for i, t in enumerate(trees())], SMALL, None),
    "relate": ("pairs.tsv", SMALL, [PAIR]),
    "entail": ("entailment.tsv", SMALL, [PAIR]),
    "tag": ("sentences.conllu", SMALL, [SENTENCE]),
    "spans": ("relations.txt", SMALL, ["The <e1>dog</e1> sees a <e2>cat</e2>."]),
    "depend": ("sentences.conllu", SMALL, [SENTENCE]),
    "slots": ("sentences.conllu", QUICK | {"hidden": 8}, [SENTENCE]),
    "parse": ("treebank.ptb", QUICK, [SENTENCE]),
    "greedy": ("treebank.ptb", QUICK | {"hidden": 8}, [SENTENCE]),
    "bracket": ("treebank.ptb", QUICK, [SENTENCE]),
    "solve": ("problems.csv", SMALL, ["Add 2 and 3."]),
    "game": (lambda: RelationsGame("same", count=8), QUICK | {"heads": 2, "relations": 2}, None),
}


@pytest.mark.parametrize("task", TASKS.references)
def test_a_task_trains_and_predicts(task, samples, tmp_path, card, request):
    source, settings, inputs = RUNS[task]
    data = source() if callable(source) else samples / source
    inputs = inputs or data[:1]
    if isinstance(inputs, list) and isinstance(inputs[0], str | tuple):
        request.getfixturevalue("nlp")
    model = gtree.train(task, data, dev=data, out=tmp_path, **settings)
    assert {weight.device for weight in model.parameters()} == {card}
    assert len(answers := model.predict(inputs)) == 1
    assert gtree.load(tmp_path, device=card).predict(inputs) == answers


@pytest.mark.parametrize("layer", list(LAYERS))
def test_a_registered_layer_trains_and_predicts(layer, card):
    model = gtree.train("classify", trees(), dev=trees(), layer=layer, **SMALL)
    assert all(weight.device == card and weight.isfinite().all() for weight in model.parameters())
    assert model.predict(trees()[:1])[0]["label"] in ("good", "bad")


def test_the_default_comparison(card, monkeypatch):
    devices, step = set(), torch.Tensor.backward

    def backward(loss, **options):
        devices.add(loss.is_cuda)
        step(loss, **options)

    monkeypatch.setattr(torch.Tensor, "backward", backward)
    data = trees()
    found = gtree.compare(data[:2], dev=data[2:4], test=data[4:], seeds=1, **SMALL)
    assert "child-sum-typed" in str(found)
    assert True in devices
