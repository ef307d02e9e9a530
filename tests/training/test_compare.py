import copy
import json
import random
import shutil
from pathlib import Path

import pytest
import torch

import gtree
from gtree.graph import from_heads
from gtree.tasks import Classifier
from gtree.training import Settings
from gtree.training.comparison import run
from gtree.training.comparison.splits import fixed_splits, folded_splits, guess_task, overlap
from gtree.training.comparison.summary import bootstrap, margin
from gtree.viz.report import verdict

SMALL = {"hidden": 16, "word_size": 16, "epochs": 6, "lr": 0.02, "seeds": 2, "progress": False}
MODELS = ["bag", "cnn", "child-sum", "random"]


@pytest.fixture(scope="module")
def examples():
    """The label is the root's word, which may stand anywhere: only the tree tells."""
    draw, graphs = random.Random(0), []
    for _ in range(240):
        words = draw.sample(["<b>", "好", "c", "d"], 4) + ["pad"] * draw.randrange(4)
        root = draw.randrange(4)
        heads = [-1 if node == root else root for node in range(len(words))]
        graphs.append(from_heads(heads, words).update({"label": words[root]}))
    return graphs


@pytest.fixture(scope="module")
def folder(examples, tmp_path_factory):
    out = tmp_path_factory.mktemp("comparison")
    gtree.compare(examples, out=out, models=MODELS, **SMALL)
    return out


def test_trees_win_where_only_they_tell(folder):
    results = json.loads((folder / "report.json").read_text())
    tree, goal = results["models"]["child-sum"], results["models"]["child-sum"]["parameters"]
    assert tree["test"] > 0.9 > 0.5 > results["models"]["random"]["test"]
    assert 0.3 < tree["interval"][0] < tree["gain"] < tree["interval"][1]
    assert verdict(results).count("child-sum beats") == 2
    assert all(abs(m["parameters"] / goal - 1) < 0.06 for m in results["models"].values())
    for key, groups in results["groups"].items():
        for model in results["models"].values():
            right = sum(g["examples"] * x for g, x in zip(groups, model[f"by_{key}"], strict=True))
            assert right / results["examples"]["test"] == pytest.approx(model["test"])


def test_the_report_shows_in_a_browser(folder, browser):
    page = browser(folder / "report.html")
    assert page.count("<svg") >= 2 + 3
    assert "&lt;b&gt;" in page
    assert "</b>" not in page
    assert "Where child-sum is right" in page


def test_an_interrupted_comparison_carries_on(examples, folder, tmp_path, monkeypatch):
    calls, train = [], run.train

    def counted(*arguments, **options):
        calls.append(options["seed"])
        if len(calls) == 4:
            raise KeyboardInterrupt
        return train(*arguments, **options)

    monkeypatch.setattr(run, "train", counted)
    with pytest.raises(KeyboardInterrupt):
        gtree.compare(examples, out=tmp_path, models=MODELS, **SMALL)
    found = gtree.compare(examples, out=tmp_path, models=MODELS, **SMALL)["models"]
    assert len(calls) == 8 + 1
    for name, model in json.loads((folder / "report.json").read_text())["models"].items():
        assert model | {"epoch_seconds": 0} == found[name] | {"epoch_seconds": 0}
    with pytest.raises(ValueError, match="other data or settings"):
        gtree.compare(examples[1:], out=tmp_path, models=MODELS, **SMALL)


def test_the_bootstrap_is_paired_and_has_the_textbook_width():
    right = (torch.arange(400) % 2).double()
    rows = {"a": right, "b": right.clone()}
    rows["b"][0:80:2] = 1
    found = bootstrap(
        Classifier, {k: torch.stack([r, r * 0 + 1], 1)[None] for k, r in rows.items()}
    )
    assert float(found["a"].std()) == pytest.approx((0.5 * 0.5 / 400) ** 0.5, rel=0.1)
    assert float((found["b"] - found["a"]).std()) == pytest.approx(
        (0.1 * 0.9 / 400) ** 0.5, rel=0.1
    )


def test_equal_models_are_seldom_told_apart_by_the_luck_of_three_seeds():
    trials = (0.03 * torch.randn(400, 2, 3)).tolist()
    told = sum(abs(sum(a) - sum(b)) / 3 > margin(torch.zeros(9), a, b) for a, b in trials)
    assert 4 <= told <= 32


def test_the_split_loses_nothing_and_keeps_a_rare_label_for_training(examples):
    rare = [from_heads([-1], [f"x{n}"]).update({"label": str(n)}) for n in range(20)]
    splits = fixed_splits(Classifier, examples + rare, None, None, Settings())
    assert sum(map(len, splits.values())) == 260
    assert sum(data.num_nodes == 1 for data in splits["train"]) == 20
    assert overlap(splits["train"], splits["test"]) == 0


def test_the_task_follows_the_columns(samples, write):
    files = samples / "reviews.csv", samples / "pairs.tsv", write("a.csv", "Text;Score\nFine;1")
    tasks = [guess_task(data, Settings()) for data in (*files, "sick", samples / "phrases.txt")]
    assert tasks == ["classify", "relate", "regress", "relate", "classify"]


def test_pairs_get_the_score_of_their_own_model(nlp, samples, tmp_path):
    file, options = samples / "pairs.tsv", SMALL | {"epochs": 1, "seeds": 1, "out": tmp_path}
    results = gtree.compare(file, dev=file, test=file, **options)
    assert results["metric"] == "mse"
    assert "one seed" in verdict(results)
    assert results["overlap"] == results["examples"]["test"]
    assert all(m["test"] == pytest.approx(m["dev"]) != 0 for m in results["models"].values())


@pytest.mark.parametrize("features", [None, "relation"])
def test_no_tagger_without_trees_reads_the_tree(examples, features):
    """A word's tag says whether it is the root, which only the tree and the relations show."""
    tagged = [copy.copy(data) for data in examples]
    for data in tagged:
        data.tags = ["top" if is_root else "below" for is_root in data.root_mask]
        data.relations = ["root" if is_root else "dep" for is_root in data.root_mask]
    options = SMALL | {"seeds": 1, "trees": "gold", "features": features, "select": "macro_f1"}
    results = gtree.compare(tagged, task="tag", models=["bag", "lstm", "child-sum"], **options)
    scores = {name: model["test"] for name, model in results["models"].items()}
    assert scores["child-sum"] > 0.95 > 0.65 > max(scores["bag"], scores["lstm"])
    assert "Always giving the label 'below'" in verdict(results)


def test_a_stored_comparison_is_not_trained_again(tmp_path, monkeypatch):
    out = shutil.copytree(Path(__file__).with_name("stored") / "v1-comparison", tmp_path / "out")
    stored = json.loads((out / "report.json").read_text())
    graphs = [
        from_heads([1, -1, 1], [f"w{n % 7}", "good" if n % 2 else "bad", f"v{n}"]).update(
            {"label": str(n % 2)}
        )
        for n in range(30)
    ]
    monkeypatch.setattr(run, "train", lambda *_, **__: pytest.fail("It trains."))
    sizes = {"seeds": 1, "epochs": 1, "hidden": 2, "word_size": 2, "progress": False}
    results = gtree.compare(graphs, out=out, models=["bag", "child-sum"], **sizes)
    assert results["models"] == stored["models"]


def test_folds_share_out_the_labels_and_keep_repeats_together(examples):
    folds = folded_splits(Classifier, examples + examples[:30], Settings(), 4)
    assert sum(len(fold["test"]) for fold in folds) == len(examples) + 30
    for fold in folds:
        assert sum(map(len, fold.values())) == len(examples) + 30
        assert overlap(fold["train"] + fold["dev"], fold["test"]) == 0
        assert {data.label for data in fold["test"]} == {data.label for data in examples}
