import json

import pytest

import gtree
from gtree.io.problems import read_problems
from gtree.training.data import NAMED


@pytest.fixture
def stored(repository):
    return repository / "tests" / "training" / "stored"


def test_predicted_trees_line_up_with_the_input_and_read_back(run, stored, write, nlp):
    lines = run(
        "predict", stored / "v1-parse", write("a.txt", "It rained (a lot).\n\nWe left.")
    ).out
    first, blank, last = lines.splitlines()
    trees = list(gtree.read_brackets(write("a.ptb", first + last)))
    assert (blank, trees[0].words[2], trees[1].words[1]) == ("-", "(", "left")


def test_a_trace_has_a_line_for_each_symbol(run, stored, nlp):
    arguments = "predict", stored / "v1-solve", "Add 2 and 3.", "--trace"
    answer, (first, *steps) = (
        json.loads(run(*arguments, "--json").out),
        run(*arguments).out.splitlines(),
    )
    assert first.startswith(f"{answer['equation']} = ")
    assert [step.split("\t")[1] for step in steps] == answer["prefix"].split()
    assert "task solve" in run("predict", stored / "v1-parse", "a", "--trace", status=1).err


@pytest.mark.parametrize(
    ("recipe", "data", "sample", "expected"),
    [
        (
            "craft-cvg",
            "craft",
            "treebank.ptb",
            {"test.f1", "test.tied_f1", "test.unlabelled.beam_f1"},
        ),
        ("math23k-decoders", "math23k", "problems.csv", {"stack.test.answer_accuracy"}),
    ],
)
def test_the_experiments_run(run, samples, monkeypatch, nlp, recipe, data, sample, expected):
    task = NAMED[data][0]
    examples = list((gtree.read_brackets if task == "parse" else read_problems)(samples / sample))
    monkeypatch.setitem(NAMED, data, (task, lambda *_: examples))
    monkeypatch.setattr("gtree.training.run.NAMED_DEFAULTS", {})
    assert expected <= set(
        json.loads(run("reproduce", recipe, "--epochs", 1, "--json").out)["metrics"]
    )
