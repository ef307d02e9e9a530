import numpy as np
import pytest

import gtree

TEXTS = ["The soup was wonderful.", "It rained. We left the dull zebra.", "No"]
SMALL = {"epochs": 1, "hidden": 8, "progress": False}


@pytest.fixture(scope="session")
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
