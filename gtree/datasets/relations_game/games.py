"""Sets of images: generated, official, and as the splits of a named data set."""

import hashlib

import numpy as np

from gtree.datasets.relations_game.objects import OBJECT_SETS, tiles
from gtree.datasets.relations_game.rules import GAMES, Dealer
from gtree.datasets.sources import RawFile, fetch, github
from gtree.graph.levels import Ints
from gtree.io.images import SHAPE, Images, Pixels, read_images
from gtree.support.files import PathLike
from gtree.support.limits import MAX_IMAGES

_URL = github(
    "google-deepmind/deepmind-research", "f5de0ede8430809180254ee957abf36ed62579ef", "PrediNet"
)
_OFFICIAL = {
    ("between", "hexominoes"): (
        "mini_between_hexos.npz",
        "784f34e79e848a7926ac89328c8d3c992a3ad820a29b299624c65c704caabdc2",
    ),
    ("between", "stripes"): (
        "mini_between_stripes.npz",
        "ed2a22905f42d6459f9048983bd36b1045acdecf4a11a34a33f5b0913e8252f0",
    ),
    ("columns", "hexominoes"): (
        "mini_3task_col_patts_hexos.npz",
        "10a2d124225640e104a08b951caeba34e353e1698d978574a5c8ff9fad9e9c6a",
    ),
    ("columns", "stripes"): (
        "mini_3task_col_patts_stripes.npz",
        "48d3e252d953ab9b72202457dc9c76f9ada3fdf6e6fc7e299fd184555b290cc6",
    ),
}


class RelationsGame(Images):
    """Generated images of the Relations Game (Shanahan et al. 2020), with their labels.

    Each image shows coloured shapes on a 3 x 3 grid, and its label says whether a relation holds
    between them. An image is stored as nine numbers, and painted when it is accessed.

    Args:
        game: The relation: ``"same"``, ``"between"``, ``"between-hard"``, ``"occurs"``,
            ``"xoccurs"``, ``"colour-shape"`` or ``"columns"``.
        objects: The shapes: ``"pentominoes"`` for training, or ``"hexominoes"`` or ``"stripes"``
            for testing on shapes that the model has not seen.
        count: How many images to generate.
        seed: The random seed. The same arguments always give the same images.

    Attributes:
        scenes: ``[count, 3, 3]``: the number of the object in each cell, or -1 for an empty cell.
    """

    def __init__(
        self, game: str, objects: str = "pentominoes", *, count: int = 250_000, seed: int = 0
    ) -> None:
        if objects not in (known := ("pentominoes", *held_out_sets(game))):
            raise ValueError(f"The objects of {game} are {', '.join(known)}; got {objects!r}.")
        if not 0 < count <= MAX_IMAGES:
            raise ValueError(f"count must be from 1 to {MAX_IMAGES:,}, got {count:,}.")
        self.game, self.objects = game, objects
        draw = np.random.default_rng([seed, OBJECT_SETS.index(objects), *game.encode()])
        drawn = GAMES[game](Dealer(objects, count, draw))
        self._cells = np.full((count, 9), -1, np.int16)
        np.put_along_axis(self._cells, drawn.cells, drawn.objects, axis=1)
        self.scenes = self._cells.reshape(count, 3, 3)
        painted = tiles(objects).reshape(-1, 12, 12, 3)
        self._tiles = np.concatenate([painted, np.zeros_like(painted[:1])])
        self._stored = self._cells.view(np.uint8)
        self._label(drawn.y, drawn.tasks)

    def pixels(self, ids: Ints) -> Pixels:
        return self._tiles[self.scenes[ids]].swapaxes(2, 3).reshape(-1, *SHAPE)

    def digest(self) -> str:
        return hashlib.sha256(f"{self.objects} {super().digest()}".encode()).hexdigest()


def held_out_sets(game: str) -> tuple[str, ...]:
    """Return the names of the sets of objects on which a game is tested."""
    if game not in GAMES:
        raise ValueError(f"The games are {', '.join(GAMES)}; got {game!r}.")
    return ("hexominoes",) if game == "colour-shape" else ("hexominoes", "stripes")


def official_relations_game(game: str, objects: str, *, root: PathLike | None = None) -> Images:
    """Load the 5,000 test images that the authors of the Relations Game published for a game.

    Args:
        game: ``"between"`` or ``"columns"``.
        objects: ``"hexominoes"`` or ``"stripes"``.
        root: A folder to search for the file before it is downloaded. By default, ``GTREE_DATA``.
    """
    if (game, objects) not in _OFFICIAL:
        raise ValueError(
            "The official files are of between and columns, with hexominoes and stripes; "
            f"got {game!r} and {objects!r}."
        )
    name, checksum = _OFFICIAL[game, objects]
    return read_images(fetch(RawFile(f"relations_game/{name}", checksum, f"{_URL}/{name}"), root))


def game_split(game: str, split: str) -> Images:
    """Return one split of a game.

    ``"train"`` and ``"dev"`` show pentominoes. ``"hexominoes"``, or its alias ``"test"``, and
    ``"stripes"`` are the official files where those exist, and are generated otherwise.
    """
    if split in ("train", "dev"):
        return RelationsGame(game) if split == "train" else RelationsGame(game, count=2000, seed=1)
    objects = "hexominoes" if split == "test" else split
    if objects not in held_out_sets(game):
        names = ", ".join(["train", "dev", "test", *held_out_sets(game)])
        raise ValueError(f"The game {game} has the splits {names}; got {split!r}.")
    if (game, objects) in _OFFICIAL:
        return official_relations_game(game, objects)
    return RelationsGame(game, objects, count=5000)
