"""Which tokens each node covers."""

from torch_geometric.data import Data

from gtree.graph.schedule import Schedule


def upward_edges(data: Data) -> list[list[int]]:
    """Each ``[child, parent]``, after all the edges below that child."""
    return data.edge_index[:, Schedule(data.edge_index, data.num_nodes).edge_order].t().tolist()


def token_spans(data: Data) -> list[tuple[int, int]]:
    """For each node, the first token in its subtree and the one past the last."""
    start = [node if word else data.num_nodes for node, word in enumerate(data.words)]
    end = [node + 1 if word else 0 for node, word in enumerate(data.words)]
    for child, parent in upward_edges(data):
        start[parent] = min(start[parent], start[child])
        end[parent] = max(end[parent], end[child])
    return list(zip(start, end, strict=True))


def token_counts(data: Data) -> list[int]:
    """For each node of a tree, how many tokens its subtree has."""
    sizes = [int(bool(word)) for word in data.words]
    for child, parent in upward_edges(data):
        sizes[parent] += sizes[child]
    return sizes


def is_projective(data: Data) -> bool:
    """Whether the words of every subtree stand together, so that no arcs cross."""
    spans = zip(token_spans(data), token_counts(data), strict=True)
    return all(end - start <= size for (start, end), size in spans)
