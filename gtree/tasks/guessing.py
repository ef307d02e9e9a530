"""Guesses the task from a graph, for when the user names none."""

import torch
from torch_geometric.data import Data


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
