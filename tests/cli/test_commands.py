import json
import subprocess
import sys
import warnings
from dataclasses import replace

import pytest

import gtree
from gtree.training import RECIPES

SMALL = ("--epochs", 2, "--hidden", 8)


@pytest.fixture(scope="module")
def model(nlp, samples, tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "model"
    gtree.train("classify", samples / "reviews.csv", out=path, epochs=2, hidden=8)
    return path


def test_train_then_evaluate_gives_the_same_score(run, nlp, samples, tmp_path):
    data, test = samples / "reviews.csv", samples / "reviews.jsonl"
    trained = run("train", "classify", data, "--test", test, "--out", tmp_path, "--json", *SMALL)
    scored = json.loads(run("evaluate", tmp_path, test, "--json").out)
    assert "Epoch 2/2" in trained.err
    kept = json.loads(trained.out)["metrics"]
    assert scored["metrics"] == {key: kept[f"test.{key}"] for key in ("root_accuracy", "macro_f1")}
    assert scored["examples"] == sum(map(sum, scored["confusion"]["counts"])) == 4


def test_predict_takes_arguments_a_file_or_standard_input(run, model, write):
    texts = ["A fine film.", "", "Dull, dull, dull."]
    expected = run("predict", model, *texts).out
    assert [line.split("\t")[2] for line in expected.splitlines()] == texts
    assert run("predict", model, write("new.txt", "\r\n".join(texts))).out == expected

    command = [sys.executable, "-W", "error::UserWarning", "-m", "gtree", "predict", str(model)]
    piped = subprocess.run(command, input="\n".join(texts), text=True, capture_output=True)
    assert (piped.stdout, piped.stderr) == (expected, "")


def test_names_of_files_are_not_labelled_as_texts(run, model, samples):
    files = samples / "reviews.csv", samples / "reviews.jsonl"
    assert "either one file or texts" in run("predict", model, *files, status=1).err
    assert "cannot be read" in run("predict", model, samples, status=1).err


def test_terminal_codes_in_a_text_are_spelt_out(run, model):
    assert run("predict", model, "[red]a\x1b[2J\nb").out.endswith("\t[red]a\\x1b[2J\\nb\n")


def test_every_phrase_of_a_raw_sentence_gets_a_label(run, nlp, samples, tmp_path):
    run("train", "classify", samples / "phrases.txt", "--out", tmp_path, *SMALL)
    answer = json.loads(run("predict", tmp_path, "The film is dull", "--phrases", "--json").out)
    assert {phrase["text"] for phrase in answer["phrases"]} == {
        *("The", "film", "is", "dull", "The film", "is dull", "The film is dull")
    }


def test_defaults_follow_the_layer_unless_a_flag_is_given(run, samples, tmp_path):
    flags = "--layer", "rntn", "--epochs", 1, "--lr", 0.05, "--bidirectional"
    run("train", "classify", samples / "phrases.txt", "--out", tmp_path, *flags)
    settings = gtree.load(tmp_path).record["settings"]
    expected = {"hidden": 25, "optimizer": "adam", "lr": 0.05, "bidirectional": True}
    assert expected.items() <= settings.items()


def test_pairs(run, nlp, samples, tmp_path):
    run("train", "relate", samples / "pairs.tsv", "--out", tmp_path, *SMALL)
    answer = json.loads(run("predict", tmp_path, "A dog runs", "A cat sleeps", "--json").out)
    assert 1 < answer["score"] < 5
    assert "2 texts" in run("predict", tmp_path, "Only one", status=1).err


def test_reproduce_prints_the_recipe_the_seed_and_the_metrics(run, monkeypatch, samples, tmp_path):
    (tmp_path / "sst").mkdir()
    for split in ("train", "dev", "test"):
        (tmp_path / "sst" / f"{split}.txt").write_bytes((samples / "phrases.txt").read_bytes())
    monkeypatch.setenv("GTREE_DATA", str(tmp_path))
    recipe = RECIPES["sst-treelstm"]
    settings = {**recipe.settings, "vectors": samples / "vectors.txt"}
    monkeypatch.setitem(RECIPES, "sst-treelstm", replace(recipe, settings=settings))
    result = json.loads(run("reproduce", "sst-treelstm", "--seed", 3, "--epochs", 1, "--json").out)
    assert "test.root_accuracy" in result.pop("metrics")
    assert result == {"recipe": "sst-treelstm", "seed": 3}
    assert "sick-treelstm" in run("reproduce").out


@pytest.mark.parametrize("pipeline", ["en_core_web_sm", "xx_absent"])
def test_the_demo_learns_with_or_without_a_pipeline(run, pipeline):
    output = run("demo", "--pipeline", pipeline)
    lines = output.out.splitlines()
    assert float(lines[0].split()[2]) > 0.75
    assert [line.split()[0] for line in lines[2:]] == ["positive", "negative"] * 2
    if pipeline == "xx_absent":
        assert "python -m spacy download xx_absent" in output.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "translate", "sst", "--out", "m"], "classify, regress"),
        (["train", "classify", "absent.csv", "--out", "m"], "absent.csv"),
        (["train", "relate", "sst", "--out", "m"], "task classify"),
        (["train", "classify", "sst", "--out", "m", "--epochs", 0], "epochs must be"),
        (["predict", "absent", "text"], "not a model folder"),
        (["reproduce", "absent"], "sst-treelstm"),
    ],
)
def test_bad_input_gives_one_line(run, monkeypatch, tmp_path, arguments, message):
    monkeypatch.chdir(tmp_path)
    output = run(*arguments, status=1)
    (line,) = output.err.splitlines()
    assert message in line
    assert not output.out
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("task", "file"), [("classify", "reviews.csv"), ("relate", "pairs.tsv")])
def test_shards_stand_in_for_their_file(run, nlp, samples, tmp_path, task, file):
    pipeline, shards = str(nlp.path), tmp_path / "shards"
    made = run("shard", task, samples / file, "--out", shards, "--pipeline", pipeline)
    assert made.out.endswith(f" examples in {shards}\n")
    run("train", task, shards, "--out", tmp_path / "model", *SMALL)
    assert gtree.load(tmp_path / "model").encoder.config.pipeline == pipeline
    scores = [run("evaluate", tmp_path / "model", data).out for data in (shards, samples / file)]
    assert scores[0] == scores[1]
    assert "--overwrite" in run("shard", task, samples / file, "--out", shards, status=1).err


def test_a_command_hides_the_warning_of_pygs_import_and_no_other(run, monkeypatch):
    def command(prog_name):
        warnings.warn("`torch.jit.script` is deprecated. Switch.", FutureWarning, stacklevel=1)
        warnings.warn("Another", FutureWarning, stacklevel=1)
        sys.exit(0)

    monkeypatch.setattr("gtree.cli.app", command)
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        run()
    assert [str(warning.message) for warning in shown] == ["Another"]
