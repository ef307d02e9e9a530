import json

import pytest

import gtree
from gtree.graph import from_heads
from gtree.io import FORMATS


class Chains(gtree.io.Format):
    suffixes, tasks = (".chains",), ("classify",)

    def examples(self, path, reading):
        for line, text in gtree.io.read_lines(path):
            label, *words = text.split()
            if not words:
                reading.refuse(path, line, "a chain needs a word.")
                continue
            yield line, from_heads([*range(1, len(words)), -1], words).update({"label": label})


def test_a_format_of_your_own_serves_every_command(run, write, tmp_path, monkeypatch):
    monkeypatch.setattr(FORMATS, "_entries", dict(FORMATS))
    gtree.io.register_format("chains", Chains)
    file = write("train.chains", "up 1 2 3\ndown 3 2 1\nup 2 3\ndown 2 1\n")
    assert json.loads(run("check", tmp_path, "--json").out)["labels"] == {"up": 2, "down": 2}
    run("train", "classify", tmp_path, "--out", tmp_path / "model", "--epochs", 1, "--hidden", 4)
    assert "4 examples" in run("shard", "classify", file, "--out", tmp_path / "shards").out
    assert "3" in run("show", file, "--limit", 1).out
    faulty = write("new.chains", "up 1\nup\nup 2\n")
    lines = run("predict", tmp_path / "model", faulty, status=1).out.splitlines()
    assert [line.endswith("new.chains:2: a chain needs a word.") for line in lines] == [0, 1, 0]
    assert "learns from CoNLL-U" in run("check", file, "--task", "depend", status=1).out
    with pytest.raises(ValueError, match="subclass of gtree\\.io\\.Format"):
        gtree.io.register_format("other", print)
