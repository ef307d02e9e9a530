"""The runs that wrote the stored folders of version 2, and the inputs of their stored answers."""

from pathlib import Path

import torch
from torch_geometric.data import Data

import gtree

SAMPLES = Path(__file__).parents[2] / "datasets" / "samples"
TINY = {"hidden": 2, "word_size": 2, "epochs": 2, "cpu": True, "progress": False}


def graphs(count=24):
    """Trees with numbers and categories on their nodes, and numbers on their edges."""
    draw, made = torch.Generator().manual_seed(0), []
    for number in range(count):
        parents = (torch.rand(4, generator=draw) * torch.arange(1, 5)).long()
        data = Data(
            x=10 * torch.rand(5, 2, generator=draw),
            edge_index=torch.stack([torch.arange(1, 5), parents]),
            edge_attr=torch.rand(4, 1, generator=draw),
            y=torch.tensor(number % 2),
        )
        made.append(data.update({"kind": ["abc"[(number + node) % 3] for node in range(5)]}))
    return made


def treebank():
    return list(gtree.read_conllu(SAMPLES / "sentences.conllu"))


def one_relation():
    """The parser has 17 kB of weights for each relation."""
    return [tree.update({"relations": ["dep"] * tree.num_nodes}) for tree in treebank()]


STOPPED = {
    "v2-depend-checkpoint": (
        "depend",
        one_relation,
        {"bilstm": 2, "batch_size": 4, "optimizer": "sgd", "average": 0.0},
    ),
    "v2-graphs-checkpoint": (
        "classify",
        graphs,
        {"features": ["kind"], "feature_size": 2, "batch_size": 4, "average": 0.9},
    ),
    "v2-bilstm-checkpoint": (
        "tag",
        treebank,
        {"trees": "gold", "bilstm": 2, "batch_size": 4, "optimizer": "adam", "dropout": 0.1},
    ),
}
"""Task, data and settings of the runs that were stopped after their first epoch."""
