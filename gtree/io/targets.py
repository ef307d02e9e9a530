"""Turns the text that a file gives as an example's target into its label or score."""

from collections.abc import Iterable, Iterator

import torch
from torch_geometric.data import Data

from gtree.io.formats import Reading
from gtree.io.tables.scores import Scores
from gtree.support.files import InputError, PathLike, report


def with_targets(
    path: PathLike, rows: Iterable[tuple[int, Data, str]], reading: Reading
) -> Iterator[tuple[int, Data]]:
    """Give each graph its row's text as ``label``, or as the score ``y`` if the task learns one."""
    if reading.task not in ("regress", "relate"):
        yield from ((line, data.update({"label": cell})) for line, data, cell in rows)
        return
    score = Scores(path)
    for line, data, cell in rows:
        data.pop("node_y", None)
        try:
            data.y = torch.tensor(score(line, cell))
        except InputError as error:
            report(error, reading.faults)
        else:
            yield line, data
    score.finish()
