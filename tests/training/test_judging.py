"""Scores by class, errors, and what steers a run."""

import csv
import json

import pytest
import torch
from sklearn import metrics

import gtree
from gtree.graph import from_heads
from gtree.tasks import Classifier
from gtree.training.trainer import Trainer
from tests.training.own import critical_paths

SMALL = {"hidden": 8, "word_size": 8, "progress": False}


def example(word, label):
    return from_heads([-1], [word]).update({"label": label})


@pytest.fixture(scope="module")
def noisy():
    draw = torch.Generator().manual_seed(0)
    words, noise = torch.randint(6, (2, 90), generator=draw).tolist()
    return [
        example(f"={w}<b>", "abc"[(w + (n == 0)) % 3]) for w, n in zip(words, noise, strict=True)
    ]


def test_scores_by_class_equal_scikit_learns(noisy, tmp_path):
    model = gtree.train("classify", noisy, epochs=3, **SMALL)
    found = gtree.evaluate(model, noisy, errors=tmp_path / "e.csv", report=tmp_path / "r.html")
    gold, answers = [data.label for data in noisy], model.predict(noisy)
    said = [answer["label"] for answer in answers]
    assert found["confusion"]["counts"] == metrics.confusion_matrix(gold, said).tolist()
    assert found["metrics"]["macro_f1"] == pytest.approx(
        metrics.f1_score(gold, said, average="macro")
    )
    expected = metrics.precision_recall_fscore_support(gold, said, zero_division=0)
    for own, *theirs in zip(found["classes"].values(), *expected, strict=True):
        assert list(own.values()) == pytest.approx(theirs)
    always = [max("abc", key=gold.count)] * len(gold)
    assert found["always"]["accuracy"] == metrics.accuracy_score(gold, always)
    assert found["always"]["macro_f1"] == pytest.approx(
        metrics.f1_score(gold, always, average="macro")
    )

    rows = list(csv.DictReader((tmp_path / "e.csv").read_text().splitlines()))
    assert {int(row["example"]) for row in rows} == {i for i in range(90) if gold[i] != said[i]}
    sure = [float(row["confidence"]) for row in rows]
    assert sure == sorted(sure, reverse=True)
    assert sure[0] == pytest.approx(max(answers[int(rows[0]["example"])]["probabilities"].values()))
    assert all(row["text"].startswith("'=") for row in rows)
    page = (tmp_path / "r.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    with pytest.raises(ValueError, match="exists"):
        gtree.evaluate(model, noisy, errors=tmp_path / "e.csv")


def test_a_taggers_errors_name_their_words(samples):
    file = samples / "sentences.conllu"
    model = gtree.train("tag", file, trees="gold", epochs=1, **SMALL)
    trees, found = list(gtree.read_conllu(file)), gtree.evaluate(model, file)
    words = sum(tree.num_nodes for tree in trees)
    assert len(found["errors"]) == round(words * (1 - found["metrics"]["accuracy"])) > 0
    for error in found["errors"]:
        tree, node = trees[error["example"]], error["node"]
        assert (tree.words[node], tree.tags[node]) == (error["word"], error["label"])


def test_a_regressors_errors_begin_with_the_furthest_off(tmp_path):
    graphs = critical_paths(20)
    model = gtree.train("regress", graphs, epochs=3, select="mse", **SMALL)
    assert model.record["metrics"]["dev.mse"] == min(e["dev.mse"] for e in model.record["history"])
    gtree.evaluate(model, graphs, errors=tmp_path / "e.jsonl", report=tmp_path / "r.html")
    rows = map(json.loads, (tmp_path / "e.jsonl").read_text().splitlines())
    off = [abs(row["label"] - row["predicted"]) for row in rows]
    assert (len(off), off) == (20, sorted(off, reverse=True))


@pytest.fixture
def scripted(monkeypatch):
    """Macro-F1 peaks in the third epoch that is scored, and accuracy in the first."""
    f1 = iter([0.0, 0.1, 0.2, 0.9, *[0.3] * 9])
    monkeypatch.setattr(
        Classifier, "metrics", lambda *_: {"root_accuracy": 1, "macro_f1": next(f1)}
    )


def test_select_and_patience(noisy, scripted):
    record = gtree.train("classify", noisy, select="macro_f1", patience=2, **SMALL).record
    assert (record["best_epoch"], len(record["history"])) == (3, 5)


def test_an_unknown_metric_is_refused_before_training(noisy, monkeypatch):
    monkeypatch.setattr(Trainer, "epoch", None)
    with pytest.raises(ValueError, match="one of root_accuracy, macro_f1; got 'f1'"):
        gtree.train("classify", noisy, select="f1", **SMALL)


def test_on_epoch_sees_the_scores_and_ends_the_run(noisy, tmp_path):
    seen = []
    stop = lambda epoch: seen.append(epoch) or epoch["epoch"] == 2  # noqa: E731
    model = gtree.train("classify", noisy, test=noisy, on_epoch=stop, out=tmp_path, **SMALL)
    assert seen == model.record["history"]
    assert len(seen) == 2
    assert "test.macro_f1" in gtree.load(tmp_path).record["metrics"]


@pytest.mark.parametrize(
    ("weights", "answer"),
    [(None, "common"), ("balanced", "rare"), ("rare=9", "rare"), ({"common": 0.1}, "rare")],
)
def test_class_weights_decide_a_doubtful_word(weights, answer, tmp_path):
    graphs = [example("sure", "common")] * 80 + [example("doubt", "common")] * 15
    graphs += [example("doubt", "rare")] * 5
    options = {"class_weights": weights, "select": "macro_f1", "batch_size": 100, "epochs": 40}
    options |= {"input_dropout": 0.0, "out": tmp_path, "checkpoint_every": 10**6}
    gtree.train("classify", graphs, dev=[graphs[0], example("doubt", answer)], **options, **SMALL)
    assert gtree.load(tmp_path).predict(graphs[-1:])[0]["label"] == answer


def test_a_weight_for_no_label_is_refused(noisy):
    with pytest.raises(ValueError, match="class_weights needs labels of"):
        gtree.train("classify", noisy, class_weights={"d": 2}, **SMALL)


def test_warm_up_spans_epochs_and_a_resumed_run(noisy, monkeypatch, tmp_path):
    rates, step = [], Trainer._step

    def noting(trainer, batch):
        rates.append([optimizer.param_groups[0]["lr"] for optimizer in trainer.optimizers])
        return step(trainer, batch)

    def fail(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "_step", noting)
    options = SMALL | {"warmup": 4, "lr": 0.4, "word_lr": 0.04, "batch_size": 30, "epochs": 2}
    options["dev"] = noisy  # So that all 90 examples are trained on, in three steps.
    with pytest.raises(KeyboardInterrupt):
        gtree.train("classify", noisy, out=tmp_path, on_epoch=fail, **options)
    gtree.train("classify", noisy, out=tmp_path, resume=True, **options)
    assert rates == [pytest.approx([n / 10, n / 100]) for n in (1, 2, 3, 4, 4, 4)]


def test_tensorboard_gets_the_settings_and_every_dev_metric(noisy, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    gtree.train("classify", noisy, epochs=2, tensorboard=tmp_path, **SMALL)
    log = events.EventAccumulator(str(tmp_path)).Reload()
    assert {"dev/root_accuracy", "dev/macro_f1", "best/dev.macro_f1"} <= set(log.Tags()["scalars"])
    assert b"hidden = 8" in log.Tensors("settings/text_summary")[0].tensor_proto.string_val[0]
