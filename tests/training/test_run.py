import pytest
import torch
from torch.testing import assert_close

import gtree
from gtree.datasets import load_reviews
from gtree.graph import from_heads
from gtree.nn import TreeConv
from gtree.tasks import LAYERS, TASKS, Classifier
from gtree.training import RECIPES, Settings
from gtree.training.data import hold_out, tasks_of
from gtree.training.settings import choose_settings
from gtree.training.trainer import Trainer

SMALL = {"hidden": 16, "word_size": 16, "progress": False}


@pytest.fixture(scope="module")
def reviews():
    return load_reviews()


def train(reviews, **settings):
    return gtree.train("classify", reviews["train"][:100], dev=reviews["dev"], **SMALL | settings)


@pytest.mark.parametrize("layer", LAYERS)
def test_every_layer_learns(reviews, layer, device):
    model = train(reviews, layer=layer, epochs=8, word_lr=0.2, lr=0.02, cpu=device == "cpu")
    losses = [epoch["loss"] for epoch in model.record["history"]]
    assert next(model.parameters()).device.type == device
    assert losses[-1] < 0.8 * losses[0]


def test_any_layer_can_be_bidirectional_and_is_saved_so(reviews, tmp_path):
    model = train(reviews, layer="mvrnn", bidirectional=True, epochs=1, out=tmp_path, cpu=True)
    assert model.output.in_features == 2 * SMALL["hidden"]
    assert gtree.load(tmp_path).predict(reviews["new"]) == model.predict(reviews["new"])


def test_training_uses_the_fused_sweep(reviews, monkeypatch):
    monkeypatch.setattr(TreeConv, "propagate_levels", None)
    assert train(reviews, epochs=1).record["best_epoch"] == 1


def test_the_seed_decides_the_weights(reviews):
    a, b, c = (train(reviews, epochs=1, seed=seed, cpu=True).output.weight for seed in (1, 1, 2))
    assert torch.equal(a, b)
    assert not torch.equal(a, c)


@pytest.mark.parametrize("average", [0, 0.9])
def test_the_best_dev_epoch_is_kept(reviews, monkeypatch, average):
    scores = iter([0.5, 0.9, 0.7, 0.5, 0.9])
    monkeypatch.setattr(Classifier, "metrics", lambda *_: {"root_accuracy": next(scores)})
    longer, shorter = (train(reviews, epochs=n, average=average, cpu=True) for n in (3, 2))
    assert longer.record["best_epoch"] == 2
    assert longer.record["metrics"] == {"dev.root_accuracy": 0.9}
    assert_close(longer.state_dict(), shorter.state_dict())


def test_an_interrupted_run_saves_its_best_epoch(reviews, monkeypatch, tmp_path):
    def score_once(model, _):
        if model.record["history"]:
            raise KeyboardInterrupt
        return {"root_accuracy": 0.5}

    monkeypatch.setattr(Classifier, "metrics", score_once)
    with pytest.raises(KeyboardInterrupt):
        train(reviews, epochs=3, out=tmp_path / "model", cpu=True)
    monkeypatch.undo()
    expected = train(reviews, epochs=1, cpu=True).state_dict()
    assert_close(gtree.load(tmp_path / "model").state_dict(), expected)


def test_the_dev_share_is_seeded_and_loses_nothing():
    kept, held = hold_out(range(50), 0.1, seed=0)
    assert (len(held), sorted(kept + held)) == (5, list(range(50)))
    assert held == hold_out(range(50), 0.1, seed=0)[1] != hold_out(range(50), 0.1, seed=1)[1]


def test_a_folder_of_splits(tmp_path, samples):
    for name in ("my_train.txt", "Valid.txt", "test.txt"):
        (tmp_path / name).write_bytes((samples / "phrases.txt").read_bytes())
    metrics = gtree.train("classify", tmp_path, epochs=1, **SMALL).record["metrics"]
    assert metrics["dev.node_accuracy"] == metrics["test.node_accuracy"]


def test_labels_that_differ_in_letter_case_are_one_class(capsys):
    labels = ("yes", "yes", "YES", "ｙｅｓ", "no", "no", "no.")
    graphs = [from_heads([-1], ["a"]).update({"label": label}) for label in labels]
    assert gtree.train("classify", graphs, epochs=1, **SMALL).labels == ["no", "no.", "yes"]
    assert "perhaps mistyped: 'no.'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"epochs": 0}, "positive"), ({"dropout": 1}, "below 1"), ({"layer": "rnn"}, "child-sum")],
)
def test_bad_settings_are_named(reviews, settings, message):
    with pytest.raises(ValueError, match=message):
        train(reviews, **settings)


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_a_recipe_fits_its_data_and_has_valid_settings(recipe):
    generated = recipe.data in ("svo", "orders")
    assert generated or recipe.task in tasks_of(recipe.data)
    assert choose_settings(TASKS[recipe.task], recipe.settings).layer in ("auto", *LAYERS)


def test_the_rate_decays_after_the_steady_epochs_and_gradients_are_clipped(samples):
    def step_sizes(epochs, **options):
        settings = {"optimizer": "sgd", "lr": 1.0, "weight_decay": 0.0, "hidden": 4} | options
        graphs = list(gtree.read_brackets(samples / "phrases.txt"))
        model = gtree.train("classify", graphs, epochs=1, lr=1e-30, hidden=4, progress=False)
        trainer = Trainer(model, list(model.encode_all(graphs)), Settings(**settings))
        for _ in range(epochs):
            before = torch.cat([weight.detach().flatten() for weight in trainer.dense])
            trainer.epoch()
            yield float((torch.cat([w.detach().flatten() for w in trainer.dense]) - before).norm())

    steps = list(step_sizes(4, clip=0.01, steady_epochs=2, lr_decay=0.5))
    assert steps == pytest.approx([0.01, 0.01, 0.005, 0.0025], rel=1e-3)


def test_the_backend_reaches_every_tree_layer_and_changes_no_score(samples):
    options = {"epochs": 1, "hidden": 4, "bidirectional": True, "progress": False}
    named = gtree.train("classify", samples / "phrases.txt", backend="propagate", **options)
    usual = gtree.train("classify", samples / "phrases.txt", **options)
    layers = named.encoder.layer
    assert (layers.up.backend, layers.down.backend) == ("propagate", "propagate")
    torch.testing.assert_close(named.state_dict(), usual.state_dict(), rtol=1e-3, atol=1e-4)
    with pytest.raises(ValueError, match="is for tree layers"):
        gtree.train("classify", samples / "phrases.txt", layer="cnn", backend="torch")
