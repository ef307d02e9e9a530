"""The labels are checked from the pixels alone."""

import numpy as np
import pytest

from gtree.datasets import RelationsGame, official_relations_game
from gtree.datasets.relations_game import GAMES, game_split, held_out_sets
from gtree.datasets.relations_game.objects import tiles


def scenes(images):
    """For each image, the tile in each filled cell, row by row."""
    cells = images.pixels(np.arange(len(images))).reshape(-1, 3, 12, 3, 12, 3).swapaxes(2, 3)
    return [{at: own[at] for at in np.ndindex(3, 3) if own[at].any()} for own in cells]


def pattern(scene):
    names = {}
    return "".join(names.setdefault(t.tobytes(), "ABCD"[len(names)]) for t in scene.values())


def between(scene, _):
    first, middle, last = map(np.array, scene)
    return (first + last == 2 * middle).all() and pattern(scene)[2] == "A"


def colour_shape(scene, _):
    a, b = scene.values()
    return (a.max((0, 1)) != b.max((0, 1))).any() + 2 * (a.any(2) != b.any(2)).any()


RULES = {
    "same": lambda scene, _: pattern(scene) == "AA",
    "between": between,
    "between-hard": between,
    "occurs": lambda scene, _: "A" in pattern(scene)[1:],
    "xoccurs": lambda scene, _: sorted(pattern(scene)[1:]) == list("ABC"),
    "colour-shape": colour_shape,
    "columns": lambda scene, task: pattern(scene) == ("ABA", "AAB", "ABB")[task],
}


def labels_by_rule(game, images):
    return [int(RULES[game](*own)) for own in zip(scenes(images), images.tasks, strict=True)]


@pytest.mark.parametrize(
    ("game", "objects"), [(g, o) for g in GAMES for o in ("pentominoes", *held_out_sets(g))]
)
def test_labels_follow_the_rules_and_are_balanced(game, objects):
    images = RelationsGame(game, objects, count=600)
    assert images.y.tolist() == labels_by_rule(game, images)
    assert np.bincount(images.y).min() > 0.8 * 600 / (4 if game == "colour-shape" else 2)


@pytest.mark.parametrize(("game", "expected"), [("between", 1.0), ("between-hard", 0.5)])
def test_only_the_hard_version_defeats_the_shortcut(game, expected):
    images = RelationsGame(game, count=1000)
    any_two_alike = [pattern(scene) != "ABC" for scene in scenes(images)]
    assert (any_two_alike == images.y).mean() == pytest.approx(expected, abs=0.04)


def test_the_object_sets_share_nothing():
    sets = {name: tiles(name) for name in ("pentominoes", "hexominoes", "stripes")}
    assert [own.shape[:2] for own in sets.values()] == [(37, 25), (48, 25), (25, 25)]
    assert [set(own.any(4).sum((2, 3)).flat) for own in sets.values()] == [{45}, {54}, {81}]
    assert set(sets["pentominoes"].flat) & set(sets["hexominoes"].flat) == {0}


def test_the_seed_decides_the_images():
    first, again, other = (RelationsGame("occurs", count=50, seed=seed) for seed in (1, 1, 2))
    assert first.digest() == again.digest() != other.digest()
    assert first[3].image.equal(first.batch([2, 3]).image[1:])


def test_unknown_names_are_refused():
    with pytest.raises(ValueError, match="The games are same, between"):
        RelationsGame("chess")
    with pytest.raises(ValueError, match="pentominoes, hexominoes; got 'stripes'"):
        RelationsGame("colour-shape", "stripes")
    with pytest.raises(ValueError, match="test, hexominoes, stripes"):
        game_split("same", "squares")
    with pytest.raises(ValueError, match="of between and columns"):
        official_relations_game("same", "stripes")


@pytest.mark.parametrize("objects", ["hexominoes", "stripes"])
@pytest.mark.parametrize("game", ["between", "columns"])
def test_official_files_have_the_same_objects_and_rules(real_data, game, objects):
    images = official_relations_game(game, objects)
    assert len(images) == 5000
    assert images.y.tolist() == labels_by_rule(game, images)
    found = {tile.tobytes() for scene in scenes(images) for tile in scene.values()}
    ours = {tile.tobytes() for tile in tiles(objects).reshape(-1, 12, 12, 3)}
    assert found <= ours
    assert len(found) > 0.98 * len(ours)
