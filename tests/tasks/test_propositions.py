import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch

import gtree
from gtree.datasets import RelationsGame
from gtree.graph import from_heads
from gtree.tasks.game.propositions import find_objects

STORED = Path(__file__).parents[1] / "training" / "stored"
IMAGES = RelationsGame("between", count=2)


@pytest.fixture(scope="module")
def player():
    return gtree.load(STORED / "v1-game")


@pytest.fixture(scope="module")
def reader():
    return gtree.load(STORED / "v1-entail")


@pytest.fixture
def ask(tmp_path):
    """Loads entries into SWI-Prolog, and gives every ``X`` for which a goal holds."""
    if shutil.which("swipl") is None:
        pytest.skip("no SWI-Prolog on the PATH")

    def ask(entries, goal):
        (tmp_path / "facts.pl").write_text(gtree.to_prolog(entries), encoding="utf-8")
        query = f"findall(X, ({goal}), All), print(All)"
        command = ["swipl", "-q", "-f", "none", "-g", query, "-t", "halt", tmp_path / "facts.pl"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
        assert not done.stderr
        return json.loads(done.stdout)

    return ask


def test_masks_that_lie_together_are_one_object():
    masks = torch.tensor([[0, 0, 1], [1, 0, 0], [0, 0.1, 0.9], [0.5, 0.5, 0]]).T.view(3, 2, 2)
    names, means = find_objects(masks)
    assert names.tolist() == [[2, 0], [2, 1]]
    assert means[2].tolist() == pytest.approx([0, 0.05, 0.95])
    assert [len(find_objects(masks, radius)[1]) for radius in (0.01, 2)] == [4, 1]


def test_the_facts_are_the_layers_output(player):
    rows = player.encoder(IMAGES.batch([0, 1])).view(2, 4, 7)
    for entry, row in zip(gtree.propositions(player, IMAGES, radius=1e-4), rows, strict=True):
        at = {own["name"]: own["position"] for own in entry["objects"]}
        found = [f["values"] + at[f["first"]] + at[f["second"]] for f in entry["facts"]]
        torch.testing.assert_close(torch.tensor(found), row, atol=1e-3, rtol=0)


def test_prolog_answers_a_query(player, ask):
    entries = gtree.propositions(player, IMAGES, radius=0.01)
    cells = {own["name"]: own["cell"] for own in entries[1]["objects"]}
    middle = sorted(fact["values"][2] for fact in entries[1]["facts"])[1]
    expected = [
        [fact["values"][2], *cells[fact["first"]]]
        for fact in entries[1]["facts"]
        if fact["values"][2] > middle
    ]
    goal = f"r2(V, A, _), object(A, 2), V > {middle:.4f}, cell(A, R, C), X = [V, R, C]"
    assert len(expected) == 2
    assert ask(entries, goal) == expected


def test_words_stay_text(reader, ask):
    words = ["it's", "a\\", "'). :- halt(3). %", "猫😀", "<b>&"]
    pair = from_heads([1, 2, 3, 4, -1], words), from_heads([], [])
    entries = gtree.propositions(reader, [pair])
    assert entries[1] == {"text": "", "objects": [], "facts": []}
    codes = ask(entries, "(input(1, W) ; word(_, W)), atom_codes(W, X)")
    expected = [" ".join(words), *(own["word"] for own in entries[0]["objects"])]
    assert ["".join(map(chr, own)) for own in codes] == expected
    picture = ElementTree.fromstring(gtree.draw(pair, model=reader, masks=True))
    assert [text.text for text in picture.findall(".//{*}text")].count("<b>&") == 2 * 2


def test_a_picture_outlines_the_window_that_a_mask_lies_on(player, monkeypatch):
    found = player.encoder.readout.propositions(torch.zeros(25, 32), torch.zeros(25, 2))
    masks = torch.eye(25)[:, 3:11].view(25, 4, 2)
    monkeypatch.setattr(
        player.encoder.readout, "propositions", lambda *_: found._replace(masks=masks)
    )
    picture = gtree.draw(IMAGES[0], model=player, masks=True)
    windows = ElementTree.fromstring(picture).findall(".//{*}g/{*}rect")
    places = [(int(float(w.get("y"))), int(float(w.get("x")))) for w in windows]
    assert places == [(6 * (node // 5), 6 * (node % 5)) for node in range(3, 11)]
    assert picture.text.startswith("head 0: row 0 column 3 (1.00), row 0 column 4 (1.00)")


def test_other_readouts_have_no_facts():
    with pytest.raises(ValueError, match="--readout predinet"):
        gtree.propositions(gtree.load(STORED / "v1-classify"), [from_heads([-1], ["a"])])
