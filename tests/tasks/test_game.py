import numpy as np
import pytest
import torch

import gtree
from gtree.datasets import RelationsGame
from gtree.encoders.readouts import GRID_READOUTS
from gtree.io.images import Images
from gtree.tasks import ImageConfig, ImageEncoder, Player

QUICK = {"heads": 2, "relations": 2, "epochs": 1, "progress": False}
FEW = RelationsGame("columns", count=64)


def size(module):
    return sum(weight.numel() for weight in module.parameters())


def test_the_papers_model():
    model = Player(ImageEncoder(ImageConfig()), paper_init=True)
    parts = model.encoder.cnn, model.encoder.readout, model.output
    assert list(map(size, parts)) == [13_856, 871_488, 5_186]
    assert 0.19 < model.encoder.readout.query.weight.max() <= 0.2
    assert model.encoder.cnn.bias.eq(0.1).all()


def test_a_node_has_the_column_and_row_of_its_window():
    image = np.zeros((2, 36, 36, 3), np.uint8)
    image[1, 0, 35] = 255
    x, pos, _, _ = ImageEncoder(ImageConfig()).node_sets(Images(image).batch([0, 1]))
    assert pos[25:][(x[25:] != x[:25]).any(1)].tolist() == [[pytest.approx(0.8), 0]]


@pytest.mark.parametrize("readout", GRID_READOUTS)
def test_every_readout_is_as_wide_and_its_model_is_saved(readout, tmp_path, device):
    assert ImageEncoder(ImageConfig(readout)).out_channels == 640
    model = gtree.train("game", FEW, readout=readout, out=tmp_path, cpu=device == "cpu", **QUICK)
    assert gtree.load(tmp_path, device=device).predict(FEW[:3]) == model.predict(FEW[:3])


def test_predinet_learns_same_and_it_holds_for_new_objects():
    data, dev = RelationsGame("same", count=32_000), RelationsGame("same", count=100, seed=1)
    model = gtree.train("game", data, dev=dev, lr=0.002, **QUICK | {"heads": 8, "relations": 16})
    assert model.evaluate(RelationsGame("same", "hexominoes", count=500))["accuracy"] > 0.75


@pytest.mark.parametrize(("parts", "frozen"), [("all", {"cnn", "readout"}), ("cnn", {"cnn"})])
def test_reused_parts_stay_as_they_were(tmp_path, parts, frozen):
    first = gtree.train("game", FEW, out=tmp_path / "first", **QUICK).encoder.state_dict()
    reuse = {"reuse": tmp_path / "first", "reuse_parts": parts, "paper_init": True}
    second = gtree.train("game", FEW, **reuse, **QUICK).encoder.state_dict()
    assert {name.split(".")[0] for name in first if first[name].equal(second[name])} == frozen


def test_a_reused_readout_must_fit(tmp_path):
    gtree.train("game", FEW, out=tmp_path, **QUICK)
    with pytest.raises(ValueError, match="has readout = predinet, heads = 2"):
        gtree.train("game", FEW, reuse=tmp_path, readout="mlp1", **QUICK)


def test_watching_changes_nothing():
    steps, settings = [], QUICK | {"dev": FEW, "batch_size": 8, "checkpoint_every": 3}

    def watch(model, step):
        steps.append(step)
        model.evaluate(FEW)

    models = gtree.train("game", FEW, watch=watch, **settings), gtree.train("game", FEW, **settings)
    assert steps == [3, 6, -(-len(FEW) // 8)]
    torch.testing.assert_close(*(model.state_dict() for model in models), rtol=0, atol=0)


def test_mistakes_are_named():
    model = gtree.train("game", RelationsGame("same", count=32), **QUICK)
    assert model.predict(FEW[0].image[0].numpy()) == model.predict([FEW[0].image[0]])
    with pytest.raises(ValueError, match=r"task ids \[0\], not 1"):
        model.predict(FEW)
    with pytest.raises(ValueError, match="labels are 0 to 1; the data has 3"):
        model.evaluate(RelationsGame("colour-shape", count=32))
    with pytest.raises(ValueError, match="Give images"):
        model.predict(["A sentence"])
    with pytest.raises(ValueError, match="'hidden' is for classify"):
        gtree.train("game", FEW, hidden=4)
    with pytest.raises(ValueError, match="readouts of images"):
        gtree.train("game", FEW, readout="root")
