"""What a transform needs of its input."""

from torch_geometric.data import Batch, Data


def require(transform: object, data: Data, *keys: str) -> None:
    """Refuse a batch, whose words are nested lists, and a graph that lacks one of ``keys``."""
    name = type(transform).__name__
    if isinstance(data, Batch):
        raise ValueError(f"{name} takes one graph at a time. Apply it before batching.")
    for key in keys:
        if key not in data:
            raise ValueError(
                f"{name} needs the attribute '{key}'. gtree's readers add it, and so do "
                "gtree.graph.from_heads and make_graph."
            )
