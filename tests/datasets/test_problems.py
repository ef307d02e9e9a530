import json
from fractions import Fraction

import pytest
import torch

from gtree.datasets import EnglishProblems, Math23K
from gtree.datasets.problems import _dev_ids
from gtree.expressions import evaluate
from gtree.tasks import Solver
from gtree.tasks.solve.task import DECODERS
from gtree.training.build import build_encoder
from gtree.training.settings import choose_settings

SPLITS = ("train", "dev", "test")


def test_math23k_agrees_with_its_card(real_data):
    splits = [list(Math23K(split)) for split in SPLITS]
    assert list(map(len, splits)) == [21162, 1000, 1000]
    every = {int(data.source.split()[1]): data for split in splits for data in split}
    assert sorted(i for i, data in every.items() if not data.equation) == [10431, 17520]
    errors = {i: evaluate(d.equation) - Fraction(d.answer) for i, d in every.items() if d.equation}
    assert sorted(i for i in errors if abs(errors[i]) > 1e-4) == [4303, 9718, 9761, 12495, 22085]


def test_the_dev_ids_are_read_from_either_form_and_checked(real_data, write):
    ids = _dev_ids(real_data / "math23k" / "valid_ids.txt")
    assert _dev_ids(write("a", json.dumps([{"id": i} for i in ids], indent=4))) == ids
    with pytest.raises(ValueError, match="1,000 dev problems"):
        _dev_ids(write("b", "1\n2"))


@pytest.mark.parametrize(
    ("name", "sizes"), [("svamp", (3138, 1000)), ("mawps", (1537, 384)), ("asdiv-a", (979, 238))]
)
def test_english_problems(real_data, name, sizes):
    train, dev, test = ([d.text for d in EnglishProblems(split, name=name)] for split in SPLITS)
    assert (len(train) + len(dev), len(test)) == sizes
    assert dev
    assert not set(train) & set(dev)
    assert not any("number0" in text for text in train + test)


def test_untrained_decoders_write_no_invalid_tree(real_data, nlp):
    parses = list(Solver.prepare(EnglishProblems("test")[:200], {}, "en_core_web_sm"))
    for decoder in DECODERS:
        torch.manual_seed(0)
        settings = choose_settings(Solver, {"hidden": 8, "word_size": 8})
        head = Solver.estimate(parses) | {"decoder": decoder, "beam": 2}
        model = Solver(build_encoder(Solver, parses, settings), **head)
        assert model.score(list(model.encode_all(parses)))["invalid"] == 0
