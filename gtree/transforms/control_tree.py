"""Trees that keep the words and their order, and owe nothing to syntax."""

import random
from itertools import accumulate, groupby

from torch_geometric.data import Data

from gtree.graph import from_heads
from gtree.graph.spans import upward_edges
from gtree.transforms.chain import Chain
from gtree.transforms.require import require
from gtree.transforms.resize import Resizing

SHAPES = ("chain", "balanced", "random")


class ControlTree(Resizing):
    """Replaces the tree by one in which each span of words picks a head, which splits it in two.

    As with :class:`Chain`, only the tokens stay, but the trees of a forest stay apart. Follow it
    with :class:`Binarize` for a phrase tree of the same shape.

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
        require(self, data, "words")
        top = list(range(data.num_nodes))
        for child, parent in reversed(upward_edges(data)):
            top[child] = top[parent]
        sentences = groupby(top[node] for node, word in enumerate(data.words) if word)
        ends = list(accumulate(len(list(own)) for _, own in sentences))
        data = Chain()(data)
        draw = random.Random(ascii([self.seed, data.words]))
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
