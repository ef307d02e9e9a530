"""The trees that the benchmarks run on."""

import random
import sys
from collections.abc import Sequence

import torch
from torch_geometric.data import Data

from gtree.graph import from_heads
from gtree.transforms import Binarize


def load(name: str) -> tuple[str, Sequence[Data]]:
    """``"EWT"`` or ``"SST"``, with its title; or random trees, on a host that cannot get it."""
    try:
        from gtree.datasets import SST, UD

        return name, UD("train") if name == "EWT" else SST("train")
    except (ImportError, ValueError) as error:
        print(f"Random trees stand in for {name}: {error}", file=sys.stderr)
        return "random trees", random_trees(8544, binary=name == "SST")


def random_trees(count: int, *, binary: bool) -> list[Data]:
    """Sentences of 2 to 36 words, with a random class at each node."""
    draw, trees = random.Random(0), []
    for _ in range(count):
        heads = [draw.randrange(node) if node else -1 for node in range(draw.randint(2, 36))]
        tree = from_heads(heads, [f"w{int(20_000 ** draw.random())}" for _ in heads])
        tree = Binarize()(tree) if binary else tree
        tree.node_y = torch.tensor(draw.choices(range(5), k=tree.num_nodes))
        trees.append(tree.update({"y": tree.node_y[tree.root_mask][0]}))
    return trees
