"""Trees that keep the words and their order, and owe nothing to syntax."""

import random

from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gtree.graph import from_heads
from gtree.transforms.chain import Chain

SHAPES = ("chain", "balanced", "random")


class ControlTree(BaseTransform):
    """Replaces the tree by one in which each span of words picks a head, which splits it in two.

    As with :class:`Chain`, only the tokens stay, and the sides of a pair stay apart. Follow it with
    :class:`Binarize` for a phrase tree of the same shape.

    Args:
        shape: The head is a span's last word (``"chain"``), its middle one (``"balanced"``) or any
            (``"random"``).
        seed: With the words, it decides a random tree, so a sentence always gets the same one.
    """

    def __init__(self, shape: str, *, seed: int = 0) -> None:
        if shape not in SHAPES:
            raise ValueError(f"The shapes are {', '.join(SHAPES)}; got {shape!r}.")
        self.shape, self.seed = shape, seed

    def forward(self, data: Data) -> Data:
        data = Chain()(data)
        draw = random.Random(ascii([self.seed, data.words]))
        ends = [node + 1 for node in data.root_mask.nonzero().flatten().tolist()]
        spans = [(start, end, -1) for start, end in zip([0, *ends], ends, strict=False)]
        heads = [-1] * data.num_nodes
        for start, end, above in spans:  # It grows.
            if start < end:
                head = end - 1 if self.shape == "chain" else (start + end) // 2
                head = draw.randrange(start, end) if self.shape == "random" else head
                heads[head] = above
                spans += (start, head, head), (head + 1, end, head)
        tree = from_heads(heads, data.words).to(data.edge_index.device)
        return data.update({key: tree[key] for key in ("edge_index", "edge_rank", "root_mask")})

    def __repr__(self) -> str:
        return f"ControlTree({self.shape!r}, seed={self.seed})"
