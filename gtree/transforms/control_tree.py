"""Trees that keep the words and their order, but ignore syntax."""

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
    """Replaces the tree by one that ignores syntax, to test whether syntax helps a model.

    One word of the sentence becomes the root. The words on its left and those on its right form
    its two subtrees, which are built in the same way. Phrase nodes, ``node_y`` and edge attributes
    are removed, and each tree of a forest is replaced separately. Follow this with
    :class:`Binarize` for a phrase tree of the same shape.

    Args:
        shape: Which word of a span becomes its head: the last (``"chain"``), the middle one
            (``"balanced"``) or a random one (``"random"``).
        seed: The seed for ``"random"``. With one seed, a sentence always gets the same tree.

    Example::

        tree = gtree.graph.from_heads([1, 2, -1], ["The", "dog", "barks"])
        balanced = gtree.transforms.ControlTree("balanced")(tree)
        print(gtree.graph.ordered_children(balanced))  # [[], [0, 2], []]
    """

    def __init__(self, shape: str, *, seed: int = 0) -> None:
        if shape not in SHAPES:
            raise ValueError(f"The shapes are {', '.join(SHAPES)}; got {shape!r}.")
        self.shape, self.seed = shape, seed

    def forward(self, data: Data) -> Data:
        require(self, data, "words")
        root_of = list(range(data.num_nodes))
        for child, parent in reversed(upward_edges(data)):
            root_of[child] = root_of[parent]
        sentences = groupby(root_of[node] for node, word in enumerate(data.words) if word)
        ends = list(accumulate(len(list(tokens)) for _, tokens in sentences))
        data = Chain()(data)
        draw = random.Random(ascii([self.seed, data.words]))
        spans = [(start, end, -1) for start, end in zip([0, *ends], ends, strict=False)]
        heads = [-1] * data.num_nodes
        for start, end, above in spans:  # The loop appends to the list.
            if start < end:
                head = end - 1 if self.shape == "chain" else (start + end) // 2
                head = draw.randrange(start, end) if self.shape == "random" else head
                heads[head] = above
                spans += (start, head, head), (head + 1, end, head)
        tree = from_heads(heads, data.words).to(data.edge_index.device)
        return data.update({key: tree[key] for key in ("edge_index", "edge_rank", "root_mask")})

    def __repr__(self) -> str:
        return f"ControlTree({self.shape!r}, seed={self.seed})"
