import json
import subprocess
import sys

import numpy as np
import pytest
import spacy
import torch
from torch_geometric.data import Batch

import gtree
import gtree.shipping.component
from gtree.nn import TreeConv
from gtree.training.splitting import hold_out
from tests.training.own import MaxGRU, critical_paths

TEXTS = ["The soup was wonderful.", "It rained. We left the dull zebra.", "No"]
SMALL = {"epochs": 1, "hidden": 8, "progress": False}


@pytest.fixture(scope="module")
def folder(nlp, samples, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole") / "model"
    vectors = out.with_name("vectors.txt")
    rows = np.random.default_rng(0).normal(size=(3000, 20)).round(3)
    words = ["the", "zebra", *(f"word{n}" for n in range(2997)), "yak"]
    vectors.write_text(
        "".join(f"{w} {' '.join(map(str, r))}\n" for w, r in zip(words, rows, strict=True))
    )
    gtree.train(
        "classify", samples / "reviews.csv", vectors=vectors, lowercase=True, out=out, **SMALL
    )
    return out


def shares(model, texts):
    return np.array([list(answer["probabilities"].values()) for answer in model.predict(texts)])


def test_a_small_folder_keeps_the_commonest_vectors_and_reports_its_cost(folder, samples, tmp_path):
    model = gtree.load(folder)
    before = shares(model, TEXTS)
    report = gtree.export(model, tmp_path / "small", vectors=10)
    small = gtree.load(tmp_path / "small")
    assert report["bytes"] < sum(file.stat().st_size for file in folder.iterdir()) / 3
    assert report["before"]["macro_f1"] == model.record["metrics"]["dev.macro_f1"]
    assert small.encoder.words.vectors.words[0] == "zebra"
    assert small.encoder.words.number(["yak"]) == [1]
    np.testing.assert_allclose(shares(small, TEXTS), before, atol=2e-3)
    np.testing.assert_array_equal(shares(model, TEXTS), before)
    assert str(samples) not in (tmp_path / "small" / "model.json").read_text()
    with pytest.raises(ValueError, match="already holds a model"):
        gtree.export(model, tmp_path / "small")


@pytest.mark.parametrize(("task", "name"), [("classify", "reviews.csv"), ("solve", "problems.csv")])
def test_the_cost_is_measured_on_the_examples_that_the_run_held_out(
    nlp, samples, tmp_path, monkeypatch, task, name
):
    held_out, scored = [], []

    def spy(*args, **kwargs):
        training, dev = hold_out(*args, **kwargs)
        held_out.extend(data.source for data in dev)
        return training, dev

    monkeypatch.setattr("gtree.training.run.hold_out", spy)
    model = gtree.train(task, samples / name, word_size=8, **SMALL)
    monkeypatch.setattr(type(model), "evaluate", lambda _, dev: scored.append(dev))
    gtree.export(model, tmp_path / "small")
    assert [data.source for data in scored[0]] == held_out


def test_training_data_that_cannot_be_read_again_does_not_stop_an_export(
    nlp, samples, write, tmp_path, capsys
):
    file = write("mine.csv", (samples / "reviews.csv").read_text().replace("text", "body", 1))
    model = gtree.train("classify", gtree.File(file, columns={"text": ["body"]}), **SMALL)
    assert list(gtree.export(model, tmp_path / "small")) == ["bytes"]
    assert "dev data is not at hand" in capsys.readouterr().err


class Prepared(TreeConv):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels, aggr="mean")
        self.W = torch.nn.Linear(in_channels, out_channels)

    def prepare(self, x, schedule, **kwargs):
        return {"own": self.W(x)}

    def message(self, h_j, own_j):
        return h_j * own_j.sigmoid()

    def update(self, inputs, own):
        return (inputs + own).tanh()


class Doubling(MaxGRU):
    def forward(self, *args, **kwargs):
        return 2 * super().forward(*args, **kwargs)


def in_onnxruntime(file, model, graphs):
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(file)
    batch = Batch.from_data_list([model.encoder.encode(g, targets=False) for g in graphs])
    return session.run(
        None, {port.name: batch[port.name].numpy() for port in session.get_inputs()}
    )[0]


@pytest.mark.parametrize(
    "settings",
    [
        *({"layer": name} for name in ("child-sum-typed", "attentive", "gru", "gated", "dag")),
        *({"layer": name} for name in ("trnn", "rntn", MaxGRU, Prepared)),
        {"layer": "n-ary", "bidirectional": True, "layers": 2, "readout": "max"},
        {"features": "tag,relation", "readout": "mean"},
    ],
    ids=str,
)
def test_onnx_answers_as_gtree_does(nlp, samples, tmp_path, settings):
    pytest.importorskip("onnx")
    model = gtree.train("classify", samples / "reviews.csv", word_size=8, **SMALL | settings)
    gtree.export(model, tmp_path / "model.onnx", form="onnx")
    for texts in (TEXTS, TEXTS[-1:]):
        found = in_onnxruntime(tmp_path / "model.onnx", model, gtree.from_text(texts))
        np.testing.assert_allclose(found, shares(model, texts), atol=1e-3)


def test_onnx_scores_dags_of_numbers(tmp_path):
    pytest.importorskip("onnx")
    model, graphs = gtree.train("regress", critical_paths(30), **SMALL), critical_paths(9, seed=1)
    gtree.export(model, tmp_path / "model.onnx", form="onnx")
    found = in_onnxruntime(tmp_path / "model.onnx", model, model.parse(graphs))
    np.testing.assert_allclose(found, [own["score"] for own in model.predict(graphs)], rtol=1e-4)


@pytest.mark.parametrize("layer", ["child-sum", "n-ary"])
def test_the_example_reads_raw_text_in_a_process_without_torch(
    folder, layer, samples, repository, tmp_path
):
    pytest.importorskip("onnx")
    settings = {"layer": layer, "vectors": folder.with_name("vectors.txt")}
    model = gtree.train("classify", samples / "reviews.csv", **SMALL | settings)
    gtree.export(model, file := tmp_path / "model.onnx", form="onnx")
    script = repository / "examples" / "onnx_from_text.py"
    code = f"import runpy, sys; sys.modules['torch'] = None; runpy.run_path({str(script)!r})"
    done = subprocess.run(
        [sys.executable, "-c", code, file, *TEXTS], capture_output=True, text=True
    )
    found = [float(line.split("\t")[1]) for line in done.stdout.splitlines()]
    np.testing.assert_allclose(found, shares(model, TEXTS).max(1), atol=2e-3, err_msg=done.stderr)


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("classify", {"layer": "bilstm"}, "the layer bilstm"),
        (
            "classify",
            {"layer": "mvrnn"},
            "mvrnn cannot be written as ONNX: its cell does not run as",
        ),
        ("classify", {"readout": "predinet"}, "the readout predinet"),
        (
            "classify",
            {"layer": Doubling},
            "Doubling cannot be written as ONNX: it computes something",
        ),
        ("tag", {}, "not for tag"),
    ],
)
def test_other_models_are_refused_by_name(nlp, samples, tmp_path, task, settings, message):
    pytest.importorskip("onnx")
    model = gtree.train(task, samples / "sentences.conllu", **SMALL | settings)
    with pytest.raises(ValueError, match=message):
        gtree.export(model, tmp_path / "model.onnx", form="onnx")
    assert not (tmp_path / "model.onnx").exists()


@pytest.mark.parametrize("base", ["blank", "en_core_web_sm"])
def test_a_classifier_fills_the_cats_of_a_doc_in_batches(folder, base, monkeypatch):
    nlp = spacy.blank("en") if base == "blank" else spacy.load(base)
    model, sizes = nlp.add_pipe("gtree", config={"model": str(folder)}).model, []
    expected, predict = shares(model, TEXTS), model.predict
    monkeypatch.setattr(model, "predict", lambda texts: sizes.append(len(texts)) or predict(texts))
    docs = list(nlp.pipe(TEXTS, batch_size=2))
    np.testing.assert_allclose([list(doc.cats.values()) for doc in docs], expected, atol=1e-5)
    assert sizes == [2, 1]
    assert docs[0]._.gtree["label"] == max(docs[0].cats, key=docs[0].cats.get)


def test_a_spans_component_passes_over_a_doc_with_other_numbers_of_spans(nlp, samples, tmp_path):
    gtree.train("spans", samples / "relations.txt", out=tmp_path, bilstm=4, **SMALL)
    pipeline = spacy.blank("en")
    patterns = [{"label": "THING", "pattern": word} for word in ("storm", "flood")]
    pipeline.add_pipe("entity_ruler").add_patterns(patterns)
    pipeline.add_pipe("gtree", config={"model": str(tmp_path)})
    texts = ["", "A storm came.", "The storm caused a flood.", "storm, flood and storm"]
    spans = [doc._.gtree and doc._.gtree["spans"] for doc in pipeline.pipe(texts)]
    assert spans == [None, None, ["storm", "flood"], None]
    assert pipeline("It rained.")._.gtree is None


def test_predict_answers_each_line_of_a_pipe_as_it_comes(folder):
    command = [sys.executable, "-m", "gtree", "predict", folder, "--json"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        for text in TEXTS:
            print(text, file=server.stdin, flush=True)
            assert json.loads(server.stdout.readline())["text"] == text
    assert server.returncode == 0
