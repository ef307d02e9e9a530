"""A pair of sentences as one plain graph, so that the stock loader batches it."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from gtree.graph.convention import STRING_KEYS, make_graph

_OF_BOTH = "notation", "ordered"


def join_pair(left: Data, right: Data) -> Data:
    """Put two sentences into one graph, a *pair*, with no edges between them.

    The nodes of ``left`` come first. The new node attribute ``side`` is 0 at those, and 1 at the
    nodes of ``right``. Edges, words, tags, relations and ``x`` are kept; labels are not.

    Example::

        left = gtree.graph.from_heads([1, -1], ["Dogs", "bark"])
        right = gtree.graph.from_heads([-1], ["Quiet"])
        print(gtree.graph.join_pair(left, right).side)  # tensor([0, 0, 1])
    """
    sizes = torch.tensor([left.num_nodes, right.num_nodes])
    pair = Data(
        edge_index=torch.cat([left.edge_index, right.edge_index + left.num_nodes], dim=1),
        edge_rank=torch.cat([left.edge_rank, right.edge_rank]),
        num_nodes=left.num_nodes + right.num_nodes,
        root_mask=torch.cat([left.root_mask, right.root_mask]),
        side=torch.repeat_interleave(sizes),
        **{key: left[key] + right[key] for key in STRING_KEYS},
    )
    pair.update({key: left[key] for key in _OF_BOTH if key in left})
    if "x" in left and "x" in right:
        pair.x = torch.cat([left.x, right.x])
    if "edge_relation" in left or "edge_relation" in right:
        pair.edge_relation = torch.cat(
            [getattr(g, "edge_relation", torch.zeros_like(g.edge_rank)) for g in (left, right)]
        )
    return pair


def text_of_nodes(batch: Data, *, sides: bool) -> Tensor:
    """To which graph, or with ``sides`` to which side of which pair, each node belongs."""
    return 2 * batch.batch + batch.side if sides else batch.batch


def split_pair(pair: Data) -> tuple[Data, Data]:
    """The two graphs of a pair, with their words, tags, relations and ``x``."""
    edges = list(zip(*pair.edge_index.tolist(), pair.edge_rank.tolist(), strict=True))
    cut, sides = int((pair.side == 0).sum()), []
    for start, end in ((0, cut), (cut, pair.num_nodes)):
        side_edges = [(a - start, b - start, rank) for a, b, rank in edges if start <= a < end]
        sides.append(make_graph(side_edges, *(pair[key][start:end] for key in STRING_KEYS)))
        sides[-1].update({key: pair[key] for key in _OF_BOTH if key in pair})
        if "x" in pair:
            sides[-1].x = pair.x[start:end]
    return sides[0], sides[1]
