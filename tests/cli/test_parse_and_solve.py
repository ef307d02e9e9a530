import json

import pytest

import gtree
from gtree.io.tables.problems import read_problems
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


def test_a_table_to_predict_is_read_as_one_to_train_on(run, stored, write, nlp):
    table = write("a.csv", "Body,Question,Numbers\nAda has number0 figs.,How many?,7.0")
    answer = json.loads(run("predict", stored / "v1-solve", table, "--json").out)
    assert answer["text"] == "Ada has 7 figs. How many?"
    long = write("a.txt", "Add 1 and 2.\n" + "7, " * 101)
    assert "a.txt:2: a problem may" in run("predict", stored / "v1-solve", long, status=1).err


def test_check_lists_every_faulty_problem(run, write, nlp):
    table = write("a.csv", "question,equation\na,5 +* 3\nb,1+1\nc,1/0")
    found = json.loads(run("check", table, "--json", status=1).out)
    assert ([fault["line"] for fault in found["faults"]], found["trees"]) == ([2, 4], 1)
