"""Which tokens each node covers."""

from torch_geometric.data import Data

from gtree.graph.schedule import Schedule


def token_spans(data: Data) -> list[tuple[int, int]]:
    """For each node, the first token in its subtree and the one past the last."""
    start = [node if word else data.num_nodes for node, word in enumerate(data.words)]
    end = [node + 1 if word else 0 for node, word in enumerate(data.words)]
    upward = Schedule(data.edge_index, data.num_nodes).edge_order
    for child, parent in data.edge_index[:, upward].t().tolist():
        start[parent] = min(start[parent], start[child])
        end[parent] = max(end[parent], end[child])
    return list(zip(start, end, strict=True))
