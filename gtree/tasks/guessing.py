"""Guesses the task from the data, for when the user names none."""

import torch
from torch_geometric.data import Data

from gtree.io.code.python import holds_classes
from gtree.io.formats import file_format
from gtree.io.graphs.files import read_graphs
from gtree.io.shards import holds_shards
from gtree.io.tables.columns import has_columns
from gtree.io.tables.examples import LABEL, PAIR, SCORE, TEXT, pair_target
from gtree.io.text.marked import holds_spans
from gtree.support.files import File
from gtree.support.progress import quietly


def task_of_file(file: File) -> str:
    if holds_classes(file):
        return "classify"
    if not holds_shards(file) and file_format(file) == "graphs":
        with quietly():
            first = next(read_graphs(file), Data())
        return task_of_graph(first) if "y" in first or "label" in first else "tag"
    if holds_spans(file):
        return "spans"
    if holds_shards(file) or file_format(file) != "table":
        return "classify"
    if has_columns(file, PAIR):
        return "relate" if pair_target(file) is SCORE else "entail"
    labelled, scored = (has_columns(file, {**TEXT, **target}) for target in (LABEL, SCORE))
    return "regress" if scored and not labelled else "classify"


def task_of_graph(data: Data) -> str:
    if isinstance(data, Data) and "span_mask" in data:
        return "spans"
    if not isinstance(data, Data) or "label" in data:
        return "classify"
    if "y" not in data:
        return "tag" if "node_y" in data else "classify"
    if torch.as_tensor(data.y).is_floating_point():
        return "relate" if "side" in data else "regress"
    return "classify"
