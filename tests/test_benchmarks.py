"""The benchmark runs, and notices a contender that is wrong. Nothing here looks at a time."""

from importlib import import_module

import pytest

import gtree
from gtree.nn import ChildSumTreeLSTM, NaryTreeLSTM


@pytest.fixture
def benchmark_module(repository, monkeypatch):
    monkeypatch.syspath_prepend(repository / "benchmarks")
    return import_module("tree_lstm")


@pytest.fixture
def trees(samples):
    return list(gtree.read_brackets(samples / "phrases.txt"))


@pytest.mark.parametrize(("kind", "leaves_only"), [(ChildSumTreeLSTM, False), (NaryTreeLSTM, True)])
def test_all_installed_contenders_agree(benchmark_module, trees, capsys, kind, leaves_only):
    benchmark_module.report(kind(300, 150, leaves_only=leaves_only), trees, {2: 1}, rounds=1)
    assert "Inference, batch 2, peak MB" in capsys.readouterr().out


def test_other_weights_stop_the_benchmark(benchmark_module, trees, monkeypatch):
    field = benchmark_module.contenders(ChildSumTreeLSTM(300, 150))
    field["propagate"].weights[3].data.mul_(1.1)
    monkeypatch.setattr(benchmark_module, "contenders", lambda _: field)
    with pytest.raises(SystemExit, match="propagate does not compute"):
        benchmark_module.report(ChildSumTreeLSTM(300, 150), trees, {2: 1}, rounds=1)


def test_the_other_benchmarks_print_their_rows(benchmark_module, trees, capsys):
    import_module("scaling").report("chain", 3, rounds=1)
    import_module("share_subtrees").report(trees, 6, rounds=1)
    chain, shared = capsys.readouterr().out.splitlines()
    assert chain.startswith("| A chain of 3 -> 30 nodes |")
    assert shared.startswith("| 6 | 12% |")  # Of 40 nodes, "the", "it", "good" and two "is" repeat.
