import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

import gtree
from gtree.graph import from_heads, make_graph
from gtree.nn import GatedSum, TreeConv
from tests.shipping.conftest import SMALL, TEXTS, shares
from tests.training.own import MaxGRU, critical_paths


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


class ByRank(TreeConv):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels, aggr="max")
        self.W, self.gate = (
            torch.nn.Linear(in_channels, out_channels),
            torch.nn.Embedding(9, out_channels),
        )

    def message(self, h_j, edge_rank):
        return h_j * self.gate(edge_rank.clamp(max=2) * 2 + edge_rank % 2 + (edge_rank // 3 > 0))

    def update(self, inputs, x):
        return (inputs + self.W(x)).tanh()


class ByRelation(TreeConv):
    def __init__(self, in_channels, out_channels, num_relations):
        super().__init__(in_channels, out_channels)
        self.W = torch.nn.Linear(in_channels, out_channels)
        self.U = torch.nn.Parameter(torch.randn(num_relations, out_channels, out_channels))

    def message(self, h_j, edge_type):
        return torch.bmm(self.U[edge_type], h_j.unsqueeze(2)).squeeze(2)

    def update(self, inputs, x):
        return torch.maximum(inputs, self.W(x)).tanh()


class Doubling(MaxGRU):
    def forward(self, *args, **kwargs):
        return 2 * super().forward(*args, **kwargs)


def in_onnxruntime(file, model, graphs):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    session = onnxruntime.InferenceSession(file, options)
    batch = Batch.from_data_list([model.encoder.encode(g, targets=False) for g in graphs])
    return session.run(
        None, {port.name: batch[port.name].numpy() for port in session.get_inputs()}
    )[0]


@pytest.fixture(scope="module")
def reviews(nlp):
    return [data.update({"label": str(n % 2)}) for n, data in enumerate(gtree.from_text(TEXTS * 4))]


@pytest.mark.parametrize(
    "settings",
    [
        *({"layer": name} for name in ("child-sum-typed", "attentive", "gru", "gated", "dag")),
        *(
            {"layer": name}
            for name in ("trnn", "rntn", MaxGRU, Prepared, ByRank, ByRelation, GatedSum)
        ),
        {"layer": "n-ary", "bidirectional": True, "layers": 2, "readout": "max"},
        {"features": "tag,relation", "readout": "mean"},
    ],
    ids=str,
)
def test_onnx_answers_as_gtree_does(reviews, tmp_path, settings):
    pytest.importorskip("onnx")
    model = gtree.train("classify", reviews, dev=reviews, word_size=8, **SMALL | settings)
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
    gtree.export(model, tmp_path / "small")  # It lacks the same rare words.
    expected = shares(gtree.load(tmp_path / "small"), TEXTS).max(1)
    np.testing.assert_allclose(found, expected, atol=2e-3, err_msg=done.stderr)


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


@pytest.mark.parametrize("layer", ["child-sum", GatedSum])
def test_onnx_takes_deep_trees_wide_trees_and_dags_with_long_edges(reviews, tmp_path, layer):
    onnx = pytest.importorskip("onnx")
    settings = {"layer": layer, "bidirectional": True, "readout": "mean", "word_size": 8}
    model = gtree.train("classify", reviews, dev=reviews, **SMALL | settings)
    gtree.export(model, file := tmp_path / "model.onnx", form="onnx")
    draw, words = np.random.default_rng(0), [word for data in reviews for word in data.words] * 60
    edges = [
        (c, p, r) for p in range(1, 90) for r, c in enumerate({*draw.integers(p, size=3).tolist()})
    ]
    graphs = [
        from_heads([*range(1, 200), -1], words[:200]),
        from_heads([-1, *(int(draw.integers(n // 50 + 1)) for n in range(2849))], words[:2850]),
        make_graph(edges, words[:90]),
    ]
    found = in_onnxruntime(file, model, graphs)
    np.testing.assert_allclose(found, shares(model, graphs), atol=1e-3)
    assert "ScatterND" not in str(onnx.load(file).graph.node)  # Its threads race.

    graphs[0].edge_index[1, -1] = 0
    with pytest.raises(Exception, match="Gather node"):
        in_onnxruntime(file, model, graphs[:1])


def test_a_stored_file_of_version_1_has_the_inputs_and_metadata_of_a_new_one(reviews, tmp_path):
    pytest.importorskip("onnx")
    onnxruntime = pytest.importorskip("onnxruntime")
    gtree.export(
        gtree.train("classify", reviews, dev=reviews, **SMALL), tmp_path / "new", form="onnx"
    )
    old, new = map(
        onnxruntime.InferenceSession,
        (Path(__file__).with_name("stored") / "v1.onnx", tmp_path / "new"),
    )
    about = [json.loads(s.get_modelmeta().custom_metadata_map["gtree"]) for s in (old, new)]
    assert about[0].keys() <= about[1].keys()
    assert list(map(str, old.get_inputs())) == list(map(str, new.get_inputs()))
    inputs = {"word_id": [2, 3], "batch": [0, 0], "edge_index": [[0], [1]]}
    (found,) = old.run(None, {key: np.array(value) for key, value in inputs.items()})
    np.testing.assert_allclose(found, [[0.507448, 0.492552]], atol=1e-5)
