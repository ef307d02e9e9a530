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
    benchmark_module.report(kind(300, 150, leaves_only=leaves_only), trees, {2: 1}, 1, 1e9)
    assert "| Inference | Batch 2, ms | Batch 2, peak MB |" in capsys.readouterr().out


def test_other_weights_stop_the_benchmark(benchmark_module, trees, monkeypatch):
    field = benchmark_module.contenders(ChildSumTreeLSTM(300, 150))
    field["level loop"].weights[3].data.mul_(1.1)
    monkeypatch.setattr(benchmark_module, "contenders", lambda _: field)
    with pytest.raises(SystemExit, match="level loop does not compute"):
        benchmark_module.report(ChildSumTreeLSTM(300, 150), trees, {2: 1}, 1, 1e9)


def test_the_other_benchmarks_print_their_rows(benchmark_module, trees, capsys):
    import_module("scaling").report("chain", 3, rounds=1)
    import_module("share_subtrees").report(trees, 6, rounds=1)
    chain, shared = capsys.readouterr().out.splitlines()
    assert chain.startswith("| A chain of 3 -> 30 nodes |")
    assert shared.startswith("| 6 | 12% |")  # Of 40 nodes, "the", "it", "good" and two "is" repeat.


def test_the_benchmarks_of_cells_print_their_rows(benchmark_module, trees, capsys, monkeypatch):
    monkeypatch.setattr("corpora.load", lambda _: ("Samples", trees))
    monkeypatch.setattr("sys.argv", ["", "--rounds", "1", "--only", "Ordered", "--batch", "50"])
    import_module("own_cells").main()
    import_module("crowded").report(trees, repeats=1)
    printed = capsys.readouterr().out
    assert "\n| Ordered children | " in printed
    assert "\n| Beside a busy process | " in printed


def test_the_epoch_has_a_peer_with_the_same_loss(benchmark_module, capsys, monkeypatch):
    pytest.importorskip("dgl")
    epoch, trees = import_module("epoch"), import_module("corpora").random_trees(30, binary=True)
    epoch.report(trees, 10, "cpu", rounds=1)
    assert capsys.readouterr().out.startswith("| 10 | ")
    monkeypatch.setattr(epoch, "cross_entropy", lambda logits, *_, **__: logits.sum())
    with pytest.raises(SystemExit, match="DGL does not compute"):
        epoch.report(trees, 10, "cpu", rounds=1)


def test_training_from_shards_is_measured_apart(benchmark_module, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    trees = [gtree.graph.from_heads([1, -1], ["it", word]) for word in ("works", "fails")]
    import_module("shards").report(trees, [40], dev=10)
    assert capsys.readouterr().out.splitlines()[-1].startswith("| 40 | 0 | ")
    assert not list(tmp_path.iterdir())


def test_the_chart_gives_each_peer_as_a_ratio(benchmark_module, tmp_path):
    times = {25: {"gtree": 2.0, "DGL": 15.0, "floor": 1.0}}
    import_module("chart").draw(times, "A title", tmp_path / "chart.svg")
    assert "7.5x" in (tmp_path / "chart.svg").read_text()


@pytest.mark.parametrize(
    ("script", "task", "data", "flags", "expected"),
    [
        ("parsing", "parse", "treebank.ptb", ["--words", "8"], "x fewer nodes"),
        ("solving", "solve", "problems.csv", [], "problems a second"),
    ],
)
def test_the_benchmarks_of_trained_models_run(
    benchmark_module,
    repository,
    samples,
    nlp,
    monkeypatch,
    capsys,
    script,
    task,
    data,
    flags,
    expected,
):
    model = repository / "tests" / "training" / "stored" / f"v1-{task}"
    arguments = [script, model, "--data", samples / data, "--rounds", 1, *flags]
    monkeypatch.setattr("sys.argv", list(map(str, arguments)))
    import_module(script).main()
    assert expected in capsys.readouterr().out


def test_problems_that_need_a_two_are_counted(benchmark_module, nlp, monkeypatch, capsys, tmp_path):
    known = "text,equation\nWhat is 5 plus 3?,5 + 3\n"
    (tmp_path / "train.csv").write_text(known)
    (tmp_path / "test.csv").write_text(known + "Halve 8.,8 / 2\nDays in 3 weeks?,3 * 7\n")
    monkeypatch.setattr("sys.argv", ["", "--data", str(tmp_path)])
    import_module("expressible").main()
    rows = capsys.readouterr().out.splitlines()[1:]
    assert rows == ["| train | 1 | 1 | 1 |", "| test | 3 | 1 | 2 |"]


def test_a_sentiment_model_is_scored_on_a_parsers_trees(
    benchmark_module, repository, samples, trees, monkeypatch, capsys, tmp_path
):
    model = gtree.train("classify", samples / "phrases.txt", out=tmp_path, epochs=2, progress=False)
    module, parser = (
        import_module("sentiment_from_text"),
        repository / "tests/training/stored/v1-parse",
    )
    dataset = type("Samples", (list,), {"labels": list("01234")})(trees)
    monkeypatch.setattr(module, "SST", lambda _: dataset)
    monkeypatch.setattr("sys.argv", ["", str(tmp_path), "--parsers", str(parser)])
    module.main()
    given, parsed = capsys.readouterr().out.splitlines()
    assert given == f"| The given trees | {100 * model.evaluate(trees)['root_accuracy']:.1f} |"
    assert parsed.startswith(f"| {parser} | ")


@pytest.mark.parametrize(
    ("script", "flags", "expected"),
    [
        ("relations_game", "--models mlp1 --games same", "| same | stripes | "),
        ("transfer", "--sources same --chart chart.svg", "same, From scratch: "),
    ],
)
def test_the_experiments_on_images_run_and_carry_on_from_their_log(
    benchmark_module, monkeypatch, capsys, tmp_path, script, flags, expected
):
    module, few = import_module(script), gtree.datasets.RelationsGame("same", count=8)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(getattr(module, "games", module), "game_split", lambda *_: few)
    monkeypatch.setattr("sys.argv", [script, "--images", "512", "--seeds", "0", *flags.split()])
    module.main()
    module.main()
    assert capsys.readouterr().out.count(expected) == 2
    assert len((tmp_path / "runs.jsonl").read_text().splitlines()) == 1


def test_a_circuit_is_read_and_raced(benchmark_module, write, capsys):
    """Gate 71 is 1 and not 70; gate 72 is 71 and 1. A difference of 139 takes two bytes."""
    circuits = import_module("circuits")
    data = circuits.read_aiger(write("a.aig", b"aig 72 70 0 1 2\n144\n\x01\x8b\x01\x02\x8c\x01"))
    assert data.edge_index.tolist() == [[70, 1, 71, 1], [71, 71, 72, 72]]
    circuits.report("a", data, "cpu", rounds=1)
    assert capsys.readouterr().out.startswith("| `a` | 73 | 3 | ")
