import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gtree
from gtree.graph import from_heads
from gtree.shipping.component import Component
from gtree.training.splitting import hold_out
from tests.nn.test_pretrained import tiny  # noqa: F401
from tests.shipping.conftest import SMALL, TEXTS, shares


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


def test_predict_answers_each_line_of_a_pipe_as_it_comes(folder):
    command = [sys.executable, "-m", "gtree", "predict", folder, "--json"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        for text in TEXTS:
            print(text, file=server.stdin, flush=True)
            assert json.loads(server.stdout.readline())["text"] == text
    assert server.returncode == 0


def contents(path):
    files = [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))
    return b"".join(file.read_bytes() for file in files)


@pytest.fixture
def letters():
    """Each has an address and a name of its own. Two share a word, and one is there twice."""
    graphs = []
    for n in [*range(20), 3]:
        words = [
            "good" if n % 2 else "bad",
            f"user{n}@mail.test",
            f"Name{'q' * n}z",
            "zebra" * (n == 5) or "it",
        ]
        data = from_heads([-1, 0, 0, 0], words)
        graphs.append(data.update({"label": words[0], "sender": [f"sender{n}x"] * 4}))
    return graphs


@pytest.mark.parametrize("form", ["folder", "onnx"])
def test_an_export_has_no_path_and_no_word_of_a_single_text(folder, letters, tmp_path, form):
    pytest.importorskip("onnx")
    settings = {"vectors": folder.with_name("vectors.txt"), "features": ["sender"], **SMALL}
    gtree.train("classify", letters, dev=letters[:2], out=tmp_path / "model", **settings)
    gtree.export(tmp_path / "model", tmp_path / "export", form=form)
    for private in (b"@mail.test", b"Nameqq", b"sender3x", os.fsencode(folder.parent)):
        assert private in contents(tmp_path / "model")
        assert private not in contents(tmp_path / "export")
    assert all(word in contents(tmp_path / "export") for word in (b'"good"', b'"zebra"'))


def test_an_export_has_no_field_of_a_single_graph(write, tmp_path):
    def graph(n):
        nodes = [{"id": 0, "type": "mail", "to": f"user{n}@mail.test" if n < 3 else "everyone"}]
        nodes.append({"id": 1, "type": f"part{n % 20}", "to": "everyone"})
        return json.dumps({"nodes": nodes, "edges": [{"source": 1, "target": 0}], "label": n % 2})

    file = write("graphs.jsonl", "\n".join(map(graph, range(40))))
    gtree.train("classify", file, dev=file, out=tmp_path / "model", **SMALL)
    gtree.export(tmp_path / "model", tmp_path / "small")
    assert b"@mail.test" in contents(tmp_path / "model")
    assert b"@mail.test" not in contents(tmp_path / "small")
    assert b"everyone" in contents(tmp_path / "small")


def test_a_parsers_export_has_no_rare_word_in_its_grammar(nlp, write, tmp_path):
    trees = (f"(S (NP (NNP Secret{'q' * n}name)) (VP (VBZ sleeps)))\n" for n in range(12))
    model = gtree.train("parse", write("trees.txt", "".join(trees)), word_size=4, **SMALL)
    gtree.export(model, tmp_path / "small")
    assert b"ecretq" not in contents(tmp_path / "small")
    lexicons = (each.grammar.lexicon for each in (model, gtree.load(tmp_path / "small")))
    np.testing.assert_allclose(*(lexicon.log_probs("Surname") for lexicon in lexicons))


@pytest.mark.parametrize("has_data", [True, False])
def test_a_model_without_a_record_of_rare_words_loses_them_too(nlp, write, tmp_path, has_data):
    rows = (f"Mail user{n}@mail.test or Name{'q' * n}z,{n % 2}\n" for n in range(20))
    file = write("mails.csv", "text,label\n" + "".join(rows))
    model = gtree.train("classify", file, **SMALL)
    del model.record["rare_words"]
    if not has_data:
        file.unlink()
    gtree.export(model, tmp_path / "small")
    words = (tmp_path / "small" / "vocabulary.json").read_text()
    assert ('"mail"' in words, "@" in words, "nameq" in words) == (True, False, not has_data)


def test_a_spacy_pipeline_in_a_folder_goes_with_the_export(nlp, samples, tmp_path):
    nlp.to_disk(tmp_path / "mine")
    file, pipeline = samples / "sentences.conllu", str(tmp_path / "mine")
    model = gtree.train("tag", file, pipeline=pipeline, **SMALL)
    gtree.export(model, tmp_path / "small")
    shutil.rmtree(pipeline)
    assert os.fsencode(tmp_path) not in contents(tmp_path / "small")
    assert len(gtree.load(tmp_path / "small").predict(TEXTS)) == 3


def test_an_export_replaces_neither_its_source_nor_a_running_trainers_folder(letters, tmp_path):
    def export_during_training(_):
        with pytest.raises(ValueError, match="Another run is writing"):
            gtree.export(model, tmp_path / "other", overwrite=True)

    model = gtree.train("classify", letters, out=tmp_path / "model", **SMALL)
    before = contents(tmp_path / "model")
    (tmp_path / "link").symlink_to(tmp_path / "model")
    places = {"model": "folder", "link": "folder", "model/model.safetensors": "onnx"}
    for source in (model, gtree.load(tmp_path / "model"), tmp_path / "link"):
        for place, form in places.items():
            with pytest.raises(ValueError, match="replace the model itself"):
                gtree.export(source, tmp_path / place, form=form, overwrite=True)
    assert contents(tmp_path / "model") == before
    gtree.train(
        "classify", letters, out=tmp_path / "other", on_epoch=export_during_training, **SMALL
    )


def test_a_model_with_an_encoder_travels_without_its_path(tiny, letters, tmp_path):  # noqa: F811
    model = gtree.train("classify", letters, dev=letters, encoder=tiny, fine_tune=True, **SMALL)
    for form in ("folder", "encoder", "encoder"):
        gtree.export(model, tmp_path / form, form=form, overwrite=True)
        assert os.fsencode(tiny) not in contents(tmp_path / form)
    with pytest.raises(ValueError, match="replace the model itself"):
        gtree.export(model, tiny, form="encoder", overwrite=True)
    component = Component(str(tmp_path / "folder"))
    expected = component.model.predict(letters[:2])
    assert pickle.loads(pickle.dumps(component)).model.predict(letters[:2]) == expected


def test_a_parser_in_an_export_is_made_small_too(nlp, samples, tmp_path):
    file, parser = samples / "sentences.conllu", tmp_path / "mine"
    gtree.train("depend", file, dev=file, out=parser, bilstm=4, word_size=4, **SMALL)
    model = gtree.train("tag", file, dev=file, pipeline=parser, word_size=4, **SMALL)
    assert "after" in gtree.export(model, tmp_path / "small")
    assert os.fsencode(tmp_path) not in contents(tmp_path / "small")
    assert b"\\u0000" in (tmp_path / "small" / "parser" / "vocabulary.json").read_bytes()
    assert len(gtree.load(tmp_path / "small").predict(TEXTS)) == 3
