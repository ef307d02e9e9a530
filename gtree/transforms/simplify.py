"""A treebank's phrase tree as parsers are trained and scored on it."""

import re

from torch_geometric.data import Data

from gtree.graph.spans import upward_edges
from gtree.transforms.require import require
from gtree.transforms.resize import Resizing, keep_nodes, prune

WRAPPERS = ("ROOT", "TOP", "S1", "")
_FUNCTIONS = re.compile(r"(?<=[^-])[-=].*")


class SimplifyTreebank(Resizing):
    """Simplifies a Penn-style tree in the way that is usual for training and scoring parsers.

    - Traces, the words tagged ``-NONE-``, are removed, and so are phrases that hold only traces.
    - Function tags and indices are removed: ``NP-SBJ-1`` becomes ``NP``.
    - A top node ``ROOT``, ``TOP`` or ``S1`` is removed if it has only one child.

    Args:
        function_tags: Keep the function tags and indices.
    """

    def __init__(self, *, function_tags: bool = False) -> None:
        self.function_tags = function_tags

    def forward(self, data: Data) -> Data:
        require(self, data, "words", "tags", "edge_rank")
        if "-NONE-" in data.tags:
            data = prune(data, {node for node, tag in enumerate(data.tags) if tag != "-NONE-"})
        parents = [parent for _, parent in upward_edges(data)]
        top = parents[-1] if parents else -1
        bare = top >= 0 and not data.words[top] and data.tags[top].upper() in WRAPPERS
        if bare and parents.count(top) == 1:
            data = keep_nodes(data, [node for node in range(data.num_nodes) if node != top])
        if "wrapped" in data:
            data.wrapped = False
        if not self.function_tags:
            data.tags = [
                tag if word else _FUNCTIONS.sub("", tag)
                for word, tag in zip(data.words, data.tags, strict=True)
            ]
        return data

    def __repr__(self) -> str:
        return f"SimplifyTreebank(function_tags={self.function_tags})"
