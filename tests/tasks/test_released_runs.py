"""Runs of slots and spans that a release began, with its rule for clauses and its readout."""

import shutil
from pathlib import Path

import pytest

import gtree
from gtree.graph import from_heads, mark_spans

STORED = Path(__file__).parents[1] / "training" / "stored"
SMALL = {"hidden": 2, "word_size": 2, "epochs": 2, "cpu": True, "progress": False}
SLOTS = SMALL | {"trees": "gold", "clauses": True, "depth": 1}
SPANS = SMALL | {"bilstm": 2, "feature_size": 2, "prune_distance": 0}


def days():
    """Today's rule finds no object in these, so their targets are not those of the release."""
    tags, relations = ["DET", "NOUN", "PRON", "VERB"], ["det", "root", "nsubj", "acl:relcl"]
    texts = [f"the {noun} {who} left" for noun in ("day", "night") for who in ("she", "he")]
    return [from_heads([1, -1, 3, 1], text.split(), tags, relations) for text in texts]


def marked():
    pairs = zip(days(), "abab", strict=True)
    return [mark_spans(tree, (1, 2), (3, 4)).update({"label": label}) for tree, label in pairs]


def test_a_stopped_run_of_slots_goes_on_with_todays_targets(tmp_path):
    out = shutil.copytree(STORED / "v2-slots-checkpoint", tmp_path / "model")
    model = gtree.train("slots", days(), dev=days(), out=out, resume=True, **SLOTS)
    first, _ = model.record["history"]
    assert first["loss"] == pytest.approx(20.1325, abs=1e-4)
    with pytest.raises(ValueError, match="had other data"):
        gtree.train("slots", days()[1:], dev=days(), out=out, resume=True, **SLOTS)


def test_a_model_of_two_spans_keeps_its_readout_and_resumes_with_it(tmp_path):
    out = shutil.copytree(STORED / "v2-spans-checkpoint", tmp_path / "model")
    (answer,) = gtree.load(out).predict(marked()[:1])
    assert answer["probabilities"]["a"] == pytest.approx(0.485564, abs=1e-5)
    model = gtree.train("spans", marked(), dev=marked(), out=out, resume=True, **SPANS)
    assert (model.encoder.config.whole_sentence, len(model.record["history"])) == (False, 2)
