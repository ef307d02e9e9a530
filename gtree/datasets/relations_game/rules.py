"""How the scenes of each game are drawn. datasets/relations-game.md gives the proportions."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gtree.datasets.relations_game.objects import tiles
from gtree.graph.levels import Ints

_COLUMNS = [(0, 3, 6), (1, 4, 7), (2, 5, 8)]
_LINES = [(0, 1, 2), (3, 4, 5), (3, 4, 5), (6, 7, 8), *_COLUMNS, (0, 4, 8), (2, 4, 6)]
_OFF_LINE = [cells for cells in combinations(range(9), 3) if cells not in _LINES]
_TOP_AND_BOTTOM = [1, 6, 7, 8]
_PATTERNS = np.array([[0, 1, 0], [0, 0, 1], [0, 1, 1], [0, 0, 0], [0, 1, 2]])
"""ABA, AAB and ABB, which tasks 0 to 2 ask for; then AAA and ABC."""


class Scenes(NamedTuple):
    """``N`` scenes of ``n`` objects each, with their labels ``y`` and any task ids."""

    cells: Ints
    """``[N, n]``: where the objects stand, counted row by row."""
    objects: Ints
    """``[N, n]``: form times the number of colours, plus colour."""
    y: Ints
    tasks: Ints | None = None


class Dealer:
    """Each method draws one value for each of ``count`` scenes."""

    def __init__(self, objects: str, count: int, draw: np.random.Generator) -> None:
        self.forms, self.colours = tiles(objects).shape[:2]
        self.count, self.draw, self.near_misses = count, draw, objects != "stripes"

    def below(self, bound: int) -> Ints:
        return self.draw.integers(bound, size=self.count)

    def one_of(self, rows: list[tuple[int, ...]] | list[tuple[int, int, int]]) -> Ints:
        return np.array(rows)[self.below(len(rows))]

    def cells(self, number: int) -> Ints:
        return self.shuffled(np.tile(np.arange(9), (self.count, 1)))[:, :number]

    def shuffled(self, rows: Ints) -> Ints:
        return self.draw.permuted(rows, axis=1)

    def any(self) -> Ints:
        return self.below(self.forms * self.colours)

    def changed(self, given: Ints, what: Ints) -> Ints:
        """``what`` is 0 for nothing, 1 for the colour, 2 for the form and 3 for both."""
        form, colour = np.divmod(given, self.colours)
        form = (form + (what // 2) * (1 + self.below(self.forms - 1))) % self.forms
        colour = (colour + (what % 2) * (1 + self.below(self.colours - 1))) % self.colours
        return form * self.colours + colour

    def other(self, first: Ints, *rest: Ints, near: bool = True) -> Ints:
        """Draw objects that differ from all the given ones.

        With ``near``, two in three of them share their colour or form with ``first``.
        """
        drawn, again = first, np.ones(self.count, bool)
        while again.any():
            near_miss = near and self.near_misses
            fresh = self.changed(first, 1 + self.below(3)) if near_miss else self.any()
            drawn = np.where(again, fresh, drawn)
            again = (drawn == np.stack([first, *rest])).any(0)
        return drawn


def same(deal: Dealer) -> Scenes:
    y, a = deal.below(2), deal.any()
    return Scenes(deal.cells(2), _rows(a, np.where(y, a, deal.other(a))), y)


def colour_shape(deal: Dealer) -> Scenes:
    y, a = deal.below(4), deal.any()
    return Scenes(deal.cells(2), _rows(a, deal.changed(a, y)), y)


def between(deal: Dealer) -> Scenes:
    y, a = deal.below(2), deal.any()
    astray = (y == 0) & (deal.below(4) == 0)
    end = np.where(y, a, np.where(astray, deal.other(a, near=False), deal.other(a)))
    cells = np.where(astray[:, None], deal.one_of(_OFF_LINE), deal.one_of(_LINES))
    return Scenes(cells, _rows(a, deal.other(a, end, near=False), end), y)


def between_hard(deal: Dealer) -> Scenes:
    """Every scene has A, A and B, so that only their places tell the label."""
    y, a, line = deal.below(2), deal.any(), deal.one_of(_LINES)
    turned = np.where(deal.below(2)[:, None], line[:, [1, 0, 2]], line[:, [0, 2, 1]])
    gapped, free = line.copy(), deal.cells(4)
    gapped[:, 1] = free[np.arange(len(y)), (free[:, :, None] != line[:, None]).all(2).argmax(1)]
    wrong = [turned, turned, gapped, deal.shuffled(deal.one_of(_OFF_LINE))]
    cells = np.where(y[:, None], line, np.choose(deal.below(4)[:, None], wrong))
    return Scenes(cells, _rows(a, deal.other(a), a), y)


def occurs(deal: Dealer) -> Scenes:
    y, top = deal.below(2), deal.any()
    miss = deal.other(top)
    b = deal.other(top, miss, near=False)
    c = np.where(deal.below(4), deal.other(top, miss, near=False), b)
    return _with_row(deal, top, _rows(np.where(y, top, miss), b, c), y)


def xoccurs(deal: Dealer) -> Scenes:
    y, top, fault = deal.below(2), deal.any(), deal.below(3)
    miss = deal.other(top)
    b = deal.other(top, miss, near=False)
    c = deal.other(top, miss, b, near=False)
    wrong = np.choose(fault[:, None], [_rows(miss, b, c), _rows(top, top, b), _rows(top, b, b)])
    return _with_row(deal, top, np.where(y[:, None], _rows(top, b, c), wrong), y)


def columns(deal: Dealer) -> Scenes:
    y, tasks, a = deal.below(2), deal.below(3), deal.any()
    b = deal.other(a)
    pattern = _PATTERNS[np.where(y, tasks, (tasks + 1 + deal.below(4)) % 5)]
    objects = np.take_along_axis(_rows(a, b, deal.other(a, b)), pattern, axis=1)
    return Scenes(deal.one_of(_COLUMNS), objects, y, tasks)


def _with_row(deal: Dealer, top: Ints, row: Ints, y: Ints) -> Scenes:
    objects = np.column_stack([top, deal.shuffled(row)])
    return Scenes(np.tile(_TOP_AND_BOTTOM, (len(y), 1)), objects, y)


def _rows(*each: Ints) -> Ints:
    return np.stack(each, axis=1)


GAMES: dict[str, Callable[[Dealer], Scenes]] = {
    "same": same,
    "between": between,
    "between-hard": between_hard,
    "occurs": occurs,
    "xoccurs": xoccurs,
    "colour-shape": colour_shape,
    "columns": columns,
}
"""For each game's name, the function that draws its scenes."""
