import copy

import pytest
import torch
from scipy.stats import pearsonr

import gtree
from gtree.datasets import generate_orders, load_reviews
from gtree.graph import from_heads
from gtree.tasks.scored import pearson
from gtree.transforms import Binarize

SMALL = {"hidden": 24, "word_size": 24, "progress": False}


def test_regression_learns_on_any_scale(tmp_path):
    reviews = load_reviews()
    train, dev = (
        [copy.copy(d).update({"y": torch.tensor(5e4 + 1e3 * (d.label == "positive"))}) for d in own]
        for own in (reviews["train"], reviews["dev"])
    )
    gtree.train("regress", train, dev=dev, out=tmp_path, epochs=6, **SMALL)
    model = gtree.load(tmp_path)
    *answers, blank = model.predict([*dev, from_heads([], [])])
    found, gold = [answer["score"] for answer in answers], [float(data.y) for data in dev]
    assert blank["score"] is None
    assert model.record["metrics"]["dev.pearson"] == pytest.approx(
        pearsonr(found, gold)[0], abs=1e-4
    )
    assert model.record["metrics"]["dev.mse"] < 0.8 * torch.tensor(gold).var()


def test_a_weighted_correlation_is_that_of_the_repeated_rows():
    rows, counts = torch.randn(9, 2).double(), torch.tensor([0, 3, 1, 0, 2, 1, 1, 0, 4])
    weights = torch.stack([counts, counts == 4]).double()
    expected = pearsonr(*rows.repeat_interleave(counts, 0).t())[0]
    assert pearson(rows, weights).tolist() == pytest.approx([expected, 0])


@pytest.fixture(scope="module")
def treebank(tmp_path_factory):
    path = tmp_path_factory.mktemp("tag") / "train.conllu"
    gtree.write_conllu([d for d in generate_orders("test") if d.words[0].isascii()][::2], path)
    return path


@pytest.mark.parametrize("layer", ["child-sum", "n-ary", "bilstm"])
def test_a_tagger_learns_a_column_and_scores_its_own_answers(treebank, layer, tmp_path):
    options = {"trees": "gold", "label_column": "deprel", "layer": layer, "epochs": 4}
    gtree.train("tag", treebank, out=tmp_path, **options | SMALL)
    model, trees = gtree.load(tmp_path), list(gtree.read_conllu(treebank))
    answers = model.predict(trees)
    right = [
        x == y
        for a, t in zip(answers, trees, strict=True)
        for x, y in zip(a["labels"], t.relations, strict=True)
    ]
    assert model.evaluate(trees)["accuracy"] == sum(right) / len(right) > 0.7


def test_a_tagger_of_raw_text(nlp, treebank):
    model = gtree.train("tag", treebank, epochs=3, **SMALL)
    answer, blank = model.predict(["Ada pushed the old cart.", ""])
    assert model.describe(answer) == ["Ada/PROPN pushed/VERB the/DET old/ADJ cart/NOUN ./PUNCT"]
    assert blank["labels"] == []
    novel = Binarize()(from_heads([1, -1], ["Ada", "pushed"], ["PROPN", "NEW"]))
    assert model.evaluate([novel]).items() >= {"accuracy": 0.5, "sentence_accuracy": 0.0}.items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_column": "XPOS"}, "XPOS has only"),
        ({"label_column": "DEPREL", "layer": "child-sum-typed"}, "very labels"),
    ],
)
def test_a_tagger_refuses_what_it_cannot_learn_fairly(treebank, options, message):
    with pytest.raises(ValueError, match=message):
        gtree.train("tag", treebank, trees="gold", **options | SMALL)
