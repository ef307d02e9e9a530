import multiprocessing
import pickle
import shutil

import numpy as np
import pytest
import spacy
import torch

import gtree
import gtree.shipping.component
from tests.shipping.conftest import SMALL, TEXTS, shares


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


def cats(docs):
    return [list(doc.cats.values()) for doc in docs]


def test_a_component_that_merges_words_changes_no_answer(folder):
    nlp = spacy.load("en_core_web_sm", exclude=["ner", "lemmatizer"])
    nlp.add_pipe("merge_noun_chunks")
    model = nlp.add_pipe("gtree", config={"model": str(folder)}).model
    np.testing.assert_allclose(cats(nlp.pipe(TEXTS)), shares(model, TEXTS), atol=1e-5)


def test_a_saved_pipeline_holds_its_model(folder, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("gtree", config={"model": str(shutil.copytree(folder, tmp_path / "model"))})
    nlp.to_disk(tmp_path / "nlp")
    shutil.rmtree(tmp_path / "model")
    loaded = spacy.load(tmp_path / "nlp")
    from_bytes = spacy.util.load_model_from_config(nlp.config, meta=nlp.meta).from_bytes(
        nlp.to_bytes()
    )
    for other in (loaded, from_bytes, pickle.loads(pickle.dumps(loaded))):
        assert cats(other.pipe(TEXTS)) == cats(nlp.pipe(TEXTS))
    with pytest.raises(ValueError, match="not a model folder"):
        spacy.blank("en").add_pipe("gtree", config={"model": str(tmp_path / "model")})


@pytest.mark.skipif(multiprocessing.get_start_method() != "fork", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_two_processes_answer_as_one_after_the_parent_has_used_its_threads(folder):
    nlp, threads = spacy.blank("en"), torch.get_num_threads()
    nlp.add_pipe("gtree", config={"model": str(folder)})
    texts = TEXTS * 100
    torch.set_num_threads(2)
    try:
        alone = cats(nlp.pipe(texts))
        np.testing.assert_allclose(
            cats(nlp.pipe(texts, n_process=2, batch_size=150)), alone, atol=1e-5
        )
    finally:
        torch.set_num_threads(threads)
