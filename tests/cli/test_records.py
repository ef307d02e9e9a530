"""Nested JSON, query plans, programs and circuits, through every command."""

import json
import shutil

import pytest

TINY = "--epochs", 1, "--hidden", 8, "--word-size", 8


def answers(output):
    return [json.loads(line) for line in output.out.splitlines()]


@pytest.mark.parametrize(
    ("task", "name", "count", "word"),
    [
        ("classify", "orders.jsonl", 40, "country: "),
        ("regress", "plans.txt", 12, "Hash Join"),
        ("classify", "programs", 6, "method_declaration"),
        ("classify", "circuits", 6, "output"),
    ],
)
def test_every_command(run, samples, tmp_path, task, name, count, word):
    data, model, shards = samples / name, tmp_path / "model", tmp_path / "shards"
    if name == "circuits":
        data = tmp_path / name
        for number in range(count):
            (folder := data / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
            shutil.copy(samples / "adder.aag", folder / f"{number}.aag")
    assert answers(run("check", data, "--json"))[0]["trees"] == count
    assert word in run("show", data, "--limit", 1).out
    run("shard", task, data, "--out", shards)
    run("train", task, shards, "--out", model, *TINY)
    assert answers(run("evaluate", model, data, "--json"))[0]["examples"] == count
    of_file, of_shards = (answers(run("predict", model, x, "--json")) for x in (data, shards))
    key = "score" if task == "regress" else "probabilities"
    assert [answer[key] for answer in of_file] == [answer[key] for answer in of_shards]
    assert len(of_file) == count
    assert "Prediction" in run("show", data, "--model", model, "--limit", 1).out


def test_psql_can_be_piped_in(run, samples, tmp_path, monkeypatch):
    run("train", "regress", samples / "plans.txt", "--out", tmp_path / "model", *TINY)
    of_file = answers(run("predict", tmp_path / "model", samples / "plans.txt", "--json"))
    with open(samples / "plans.txt") as stream:
        monkeypatch.setattr("sys.stdin", stream)
        piped = answers(run("predict", tmp_path / "model", "--json"))
    assert [a["score"] for a in piped] == pytest.approx([a["score"] for a in of_file], rel=1e-4)
    refused = run("predict", tmp_path / "model", samples / "orders.jsonl", status=1)
    assert "orders.jsonl:1: this is no query plan" in refused.out
