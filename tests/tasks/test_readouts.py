"""PrediNet and the Relation Network as readouts of sentences, and the task entail."""

import itertools

import pytest

import gtree
from gtree.encoders.readouts import SET_READOUTS
from gtree.graph import from_heads, join_pair
from gtree.training.comparison.models import choose_models

SMALL = {"hidden": 16, "word_size": 8, "optimizer": "adam", "lr": 0.02, "progress": False}


def sentence(*words):
    return from_heads([*range(1, len(words)), -1], list(words))


def pairs():
    """The label is whether either side has a negation."""
    texts = [(*no, noun, "run") for no in ((), ("no",)) for noun in ("dogs", "cats", "men")]
    for a, b in itertools.product(texts, repeat=2):
        label = f"{'no' in a} {'no' in b}"
        yield join_pair(sentence(*a), sentence(*b)).update({"label": label})


@pytest.mark.parametrize("readout", ["root", *SET_READOUTS])
def test_entailment_tells_the_two_sides_apart(readout, tmp_path):
    data = list(pairs())
    gtree.train("entail", data, dev=data, readout=readout, epochs=25, out=tmp_path, **SMALL)
    yes, no, model = sentence("dogs", "run"), sentence("no", "men", "run"), gtree.load(tmp_path)
    answers = model.predict([(yes, no), (no, yes), (yes, from_heads([], []))])
    assert [answer["label"] for answer in answers] == ["False True", "True False", None]


@pytest.mark.parametrize("layer", ["n-ary", "bilstm", "gcn"])
@pytest.mark.parametrize("readout", SET_READOUTS)
def test_the_readout_decides_and_a_batch_changes_nothing(samples, readout, layer):
    trees = list(gtree.read_brackets(samples / "phrases.txt"))
    model = gtree.train("classify", trees, readout=readout, layer=layer, epochs=1, **SMALL)
    alone = model.predict(trees[2])[0]["probabilities"]
    assert model.predict(trees)[2]["probabilities"] == pytest.approx(alone, abs=1e-5)
    for weight in model.encoder.readout.parameters():
        weight.data *= 3
    assert model.predict(trees[2])[0]["probabilities"] != pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize("readout", SET_READOUTS)
def test_the_default_settings_learn(readout):
    splits = gtree.datasets.load_reviews()
    model = gtree.train("classify", splits["train"], dev=splits["dev"], readout=readout, epochs=4)
    assert model.record["metrics"]["dev.root_accuracy"] > 0.75


def test_readouts_are_compared_at_one_size():
    names = ["bag", "child-sum", *SET_READOUTS]
    settings = {"hidden": 40, "word_size": 8, "heads": 2, "epochs": 1, "progress": False}
    data = list(pairs())
    found = gtree.compare(
        data, task="entail", dev=data, test=data, models=names, seeds=1, **settings
    )
    counts = [found["models"][name]["parameters"] for name in names]
    assert max(counts) < 1.05 * min(counts)
    assert len(set(counts[1:])) == 3
    assert choose_models(["bag"], "n-ary", readout="predinet")["bag"]["readout"] == "root"


def test_readouts_that_do_not_fit_are_refused():
    with pytest.raises(
        ValueError, match="readouts of sentences are root, max, mean, attention, predinet"
    ):
        gtree.train("entail", list(pairs()), readout="mlp1")
    with pytest.raises(ValueError, match=r"'readout' is for classify.*not for tag"):
        gtree.train("tag", list(pairs()), readout="predinet")


def test_coordinates_are_place_and_depth():
    add = gtree.transforms.AddCoordinates()
    tree = from_heads([1, -1, 3, 1], ["She", "fed", "the", "cat"])
    expected = [0, 1 / 3, 1 / 4, 0, 2 / 4, 2 / 3, 3 / 4, 1 / 3]
    assert add(tree).pos.flatten().tolist() == pytest.approx(expected)
    pair = add(join_pair(sentence("a", "b"), tree))
    assert pair.pos.flatten().tolist() == pytest.approx([0, 1 / 2, 1 / 2, 0, *expected])
    assert add(gtree.transforms.Binarize()(sentence("a", "b"))).pos[2].tolist() == [0.25, 0]
