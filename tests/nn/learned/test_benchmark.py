from importlib import import_module


def test_the_benchmark_prints_its_ratios(repository, monkeypatch, capsys):
    monkeypatch.syspath_prepend(repository / "benchmarks")
    benchmark = import_module("learned_tree")
    benchmark.against_plain([3, 5], rounds=1)
    benchmark.growth(2, rounds=1)
    step, growth = capsys.readouterr().out.splitlines()
    assert "by the plain version" in step
    assert growth.startswith("4 sequences of 2 -> 20 tokens")
