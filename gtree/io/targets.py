"""Turns the text that a file gives as an example's target into its label or score."""

import math
from collections.abc import Iterable, Iterator

import torch
from torch_geometric.data import Data

from gtree.io.formats import Reading
from gtree.io.lists import items_of
from gtree.io.tables.scores import Scores
from gtree.support.files import InputError, PathLike, report


def with_targets(
    path: PathLike, rows: Iterable[tuple[int, Data, str]], reading: Reading
) -> Iterator[tuple[int, Data]]:
    """Give each graph its row's text as ``label``, or as the score ``y`` if the task learns one."""
    if reading.task not in ("regress", "relate"):
        yield from ((line, data.update({"label": cell})) for line, data, cell in rows)
        return
    scores = Scores(path)
    for line, data, cell in rows:
        data.pop("node_y", None)
        try:
            data.y = torch.tensor(score_or_vector(scores, line, cell))
        except InputError as error:
            report(error, reading.faults)
        else:
            yield line, data
    scores.finish()


def with_node_scores(
    path: PathLike, graphs: Iterable[tuple[int, Data]], reading: Reading
) -> Iterator[tuple[int, Data]]:
    """Turn each graph's ``node_labels`` into the scores ``node_y``, with NaN for a blank."""
    scores, blank = Scores(path), torch.tensor(math.nan)
    for line, data in graphs:
        try:
            rows = [score_or_vector(scores, line, c) if c else None for c in data.node_labels]
            given = [torch.tensor(row) for row in rows if row is not None]
            if len({row.shape for row in given}) > 1:
                raise InputError(path, line, "the nodes' scores differ in length.")
        except InputError as error:
            report(error, reading.faults)
            continue
        blank, remaining = torch.full_like([*given, blank][0], math.nan), iter(given)
        data.node_y = torch.stack([blank if row is None else next(remaining) for row in rows])
        del data.node_labels
        yield line, data
    scores.finish()


def score_or_vector(scores: Scores, line: int, cell: str) -> float | list[float]:
    """Read a number, or a list of numbers in square brackets."""
    items = items_of(cell)
    return [scores(line, item) for item in items] if items else scores(line, cell)
