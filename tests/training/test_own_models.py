"""A user's layers, tasks and data sets, and the options that shape a model."""

import json
import sys
from functools import partial

import pytest
from torch_geometric.nn import GCNConv

import gtree
from gtree.datasets.named import NAMED
from gtree.support.registry import Registry
from gtree.tasks import LAYERS, TASKS, EncoderConfig
from gtree.training import Settings
from gtree.training.settings import choose_settings
from tests.cli.conftest import run  # noqa: F401
from tests.training import own
from tests.training.own import Flat, MaxGRU

SMALL = {"hidden": 8, "word_size": 8, "epochs": 2, "progress": False}


@pytest.fixture(scope="module")
def reviews():
    return gtree.datasets.load_reviews()["train"][:60]


@pytest.fixture(autouse=True)
def _registries_as_before(monkeypatch):
    for registry in (TASKS, LAYERS, NAMED):
        monkeypatch.setattr(registry, "_entries", dict(registry))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("own_task", None)


def test_a_folder_names_its_layer_and_opens_only_with_it(reviews, tmp_path):
    model = gtree.train("classify", reviews, layer=MaxGRU, out=tmp_path, **SMALL)
    with pytest.raises(ValueError, match="trained with your layer MaxGRU") as refused:
        gtree.load(tmp_path)
    with pytest.raises(ValueError, match="do not fit this layer") as wrong:
        gtree.load(tmp_path, layer=Flat)
    assert "damaged" not in f"{refused.value} {wrong.value}"
    assert gtree.load(tmp_path, layer=MaxGRU).predict(reviews[:3]) == model.predict(reviews[:3])
    again = gtree.train("classify", reviews, layer=MaxGRU, out=tmp_path, resume=True, **SMALL)
    assert again.record == json.loads(json.dumps(model.record))


def test_a_folder_imports_nothing_that_it_names(reviews, tmp_path):
    gtree.train("classify", reviews, layer=MaxGRU, out=tmp_path / "model", **SMALL)
    (tmp_path / "cells.py").write_text("raise SystemExit")
    file = tmp_path / "model" / "model.json"
    for is_own in (True, False):
        described = json.loads(file.read_text())
        described["encoder"] |= {"layer": f"{tmp_path}/cells.py:Cell", "own_layer": is_own}
        described.pop("checksums", None)  # They would refuse the edit first.
        file.write_text(json.dumps(described))
        with pytest.raises(ValueError, match="Cell"):
            gtree.load(file.parent)


def test_a_layer_that_the_folder_does_not_need_is_refused(reviews, tmp_path):
    gtree.train("classify", reviews, out=tmp_path, **SMALL)
    with pytest.raises(ValueError, match="pass none"):
        gtree.load(tmp_path, layer=MaxGRU)


@pytest.mark.parametrize(
    "layer",
    [
        gtree.nn.TreeGRU,
        gtree.nn.GatedRecursiveNet,
        partial(gtree.nn.AttentiveTreeLSTM, heads=2),
        lambda i, o, num_relations: gtree.nn.DAGConv(i, o, num_relations=num_relations),
        GCNConv,
        Flat,
    ],
)
def test_any_factory_trains_and_opens_again(reviews, layer, tmp_path):
    model = gtree.train("classify", reviews, layer=layer, out=tmp_path, optimizer="adam", **SMALL)
    assert model.record["history"][1]["loss"] < model.record["history"][0]["loss"]
    is_gtrees = layer in (gtree.nn.TreeGRU, gtree.nn.GatedRecursiveNet)
    loaded = gtree.load(tmp_path, layer=None if is_gtrees else layer)
    assert loaded.predict(reviews[:3]) == model.predict(reviews[:3])


def test_an_instance_is_no_layer(reviews):
    with pytest.raises(ValueError, match="got an instance of MaxGRU"):
        gtree.train("classify", reviews, layer=MaxGRU(8, 8), **SMALL)


def test_an_own_baseline_is_not_counted_as_a_tree_model(reviews, tmp_path):
    results = gtree.compare(reviews, models=[Flat], layer=MaxGRU, seeds=1, out=tmp_path, **SMALL)
    assert (results["baseline"], results["best_tree"]) == ("Flat", "MaxGRU")
    assert set(results["models"]["Flat"]["by_class"]) == {"negative", "positive"}
    assert "F1 by class" in (tmp_path / "report.html").read_text()
    with pytest.raises(ValueError, match="needs a model without trees"):
        gtree.compare(reviews, models=[MaxGRU], **SMALL)


@pytest.mark.parametrize("layer", ["child-sum", "n-ary", "gcn"])
@pytest.mark.parametrize(
    "shape",
    [{"bilstm": 4}, {"layers": 2}, *({"readout": name} for name in ("max", "mean", "attention"))],
    ids=str,
)
def test_every_weight_of_a_larger_model_learns_and_is_saved(reviews, layer, shape, tmp_path):
    model = gtree.train("classify", reviews, layer=layer, out=tmp_path, **shape, **SMALL)
    plain = gtree.train("classify", reviews, layer=layer, **SMALL)
    assert model.predict(reviews[:3]) != plain.predict(reviews[:3])
    together = gtree.load(tmp_path).predict(reviews[:3])
    alone = model.predict(reviews[1:2])[0]
    assert together[1]["probabilities"] == pytest.approx(alone["probabilities"], abs=1e-5)
    (batch,) = gtree.TreeLoader(model.encode_examples(reviews), 60)
    model.train().loss(model(batch)).backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


def test_the_command_line_takes_a_file_with_a_layer(run, samples, nlp, tmp_path):  # noqa: F811
    data, layer = samples / "reviews.csv", ["--layer", f"{own.__file__}:MaxGRU"]
    run("train", "classify", data, "--out", tmp_path / "m", "--epochs", 1, *layer)
    assert "--layer FILE.py:MaxGRU" in run("predict", tmp_path / "m", "Good.", status=1).err
    assert run("predict", tmp_path / "m", "Good.", *layer).out.endswith("Good.\n")
    assert "macro_f1" in run("evaluate", tmp_path / "m", data, *layer).out
    assert "Prediction" in run("show", "Good soup.", "--model", tmp_path / "m", *layer).out
    quick = "--epochs", 1, "--seeds", 1, "--out", tmp_path / "c"
    assert "MaxGRU  " in run("compare", data, "--models", "bag", *layer, *quick).out


def test_a_plugin_gets_all_that_gtrees_tasks_have(run, repository, tmp_path):  # noqa: F811
    file = repository / "examples" / "own_task.py"
    assert len(file.read_text().splitlines()) < 80
    plugin, model = ("--plugin", file), tmp_path / "model"
    assert "--sharpness" in run(*plugin, "train", "point", "--help").out
    train = "train", "point", "weighted-trees", "--layer", "sum-down", "--out", model, "--resume"
    first = run(*plugin, *train, "--sharpness", 5, "--epochs", 3, "--json")
    assert "finished already" in run(*plugin, *train, "--sharpness", 5, "--epochs", 3).err
    scored = json.loads(run(*plugin, "evaluate", model, "weighted-trees", "--json").out)
    assert scored["metrics"]["accuracy"] == json.loads(first.out)["metrics"]["test.accuracy"] > 0.8
    (graph,) = sys.modules["own_task"].weighted_trees("dev")[:1]
    assert gtree.load(model).predict([graph])[0]["node"] in range(8)
    quick = "--epochs", 3, "--seeds", 1, "--hidden", 8, "--lr", 0.02, "--out", tmp_path / "c"
    compared = run(*plugin, "compare", "weighted-trees", "--models", "bag,sum-down", *quick)
    assert "sum-down beats bag" in compared.out
    with pytest.raises(ValueError, match="'sharpness' is for point, not for classify"):
        gtree.train("classify", [], sharpness=1)
    del TASKS["point"]
    with pytest.raises(ValueError, match="task 'point', which is not registered"):
        gtree.load(model)


def test_a_name_is_taken_once():
    with pytest.raises(ValueError, match="already"):
        gtree.register_layer("gru", MaxGRU)
    gtree.register_layer("gru", MaxGRU, replace=True)
    assert LAYERS["gru"].factory is MaxGRU


def test_an_installed_package_adds_entries_and_a_broken_one_is_noted(tmp_path, monkeypatch, capsys):
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    points = "[gtree.layers]\nmine = tests.training.own:MaxGRU\nlost = no_such_module:Cell\n"
    (tmp_path / "mine-1.dist-info" / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    assert dict(Registry("layers", lambda _, value: value)) == {"mine": MaxGRU}
    assert "no_such_module:Cell" in capsys.readouterr().err


def test_help_shows_the_flags_of_one_task(run, monkeypatch):  # noqa: F811
    monkeypatch.setenv("COLUMNS", "200")
    shown = run("train", "classify", "--help").out
    assert all(word in shown for word in ("--sentence-weight", "--layer", "--lr", "Optimiser"))
    assert not any(flag in shown for flag in ("--kappa", "--decoder", "--kernel", "--reuse"))
    assert "--layer " not in run("train", "solve", "--help").out


def test_debug_shows_the_traceback(run, tmp_path):  # noqa: F811
    with pytest.raises(ValueError, match="not a model folder"):
        run("predict", tmp_path, "Good.", "--debug")


def test_a_misspelt_setting_gets_a_hint(reviews):
    with pytest.raises(TypeError, match="Did you mean 'hidden'"):
        gtree.train("classify", reviews, hiden=3)


def test_a_run_has_the_settings_of_its_own_task_only():
    parse, classify = (choose_settings(TASKS[name], {}) for name in ("parse", "classify"))
    assert (parse.kappa, parse.hidden) == (1.0, 25)
    assert not hasattr(classify, "kappa")
    with pytest.raises(ValueError, match="'kappa' is for parse, bracket, not for classify"):
        choose_settings(TASKS["classify"], {"kappa": 2.0})


def test_an_encoders_configuration_has_the_defaults_of_the_settings():
    config, settings = vars(EncoderConfig()), vars(Settings())
    assert {"hidden", "input_dropout", "rank"} <= (shared := config.keys() & settings.keys())
    assert all(config[name] == settings[name] for name in shared)
    assert EncoderConfig("gru", 3, 4) == EncoderConfig(layer="gru", word_size=3, hidden=4)
