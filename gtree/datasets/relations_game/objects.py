"""The three sets of objects. An object is a form and a colour, each a number."""

from functools import cache
from itertools import product

import numpy as np

from gtree.io.images import Pixels

OBJECT_SETS = ("pentominoes", "hexominoes", "stripes")

_SHAPES = {
    "pentominoes": ".##/##./.#. ##/##/#. ###/.#./.#. #.#/### #../#../### #../##./.## .#./###/.#. "
    "##./.#./.##",
    "hexominoes": "###/.#./##. ###/#.#/#.. ##./###/..# ###/##./.#. ###/##./#.. ###/### ##./.##/##. "
    "##./###/.#.",
}


@cache
def tiles(objects: str) -> Pixels:
    """Paint every object of a set, as ``[forms, colours, 12, 12, 3]``.

    Stripes all have one shape, so the colour of the middle bar serves as their form.
    """
    levels = (0, 128, 255) if objects == "pentominoes" else (64, 144, 192)
    palette = np.array(list(product(levels, repeat=3))[1:-1], np.uint8)
    if objects == "stripes":
        middle = (np.arange(3) == 1)[:, None]
        bars = np.where(middle, palette[:, None, None], palette[None, :, None])
        blocks = bars[:, :, None].repeat(3, axis=2)
    else:
        blocks = _placed(_SHAPES[objects])[:, None, :, :, None] * palette[:, None, None]
    return np.pad(
        blocks.repeat(3, axis=2).repeat(3, axis=3), [(0, 0)] * 2 + [(1, 2)] * 2 + [(0, 0)]
    )


def _placed(shapes: str) -> Pixels:
    """Every way to lay each shape on a 3 x 3 board."""
    placements = set()
    for shape in shapes.split():
        mask = np.array([[sign == "#" for sign in row] for row in shape.split("/")], np.uint8)
        board = np.pad(mask, [(0, 3 - size) for size in mask.shape])
        for turns, side in product(range(4), (board, board.T)):
            placements.add(tuple(np.rot90(side, turns).ravel().tolist()))
    return np.array(sorted(placements), np.uint8).reshape(-1, 3, 3)
