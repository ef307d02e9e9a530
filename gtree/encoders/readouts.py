"""The readouts that a model may choose by name."""

from torch.nn import Linear, Sequential, Tanh
from torch_geometric.nn import aggr

from gtree import nn
from gtree.nn.relational.sets import SetReadout
from gtree.support.options import one_of

SET_READOUTS = ("predinet", "relation-network")
GRID_READOUTS = (*SET_READOUTS, "attention", "mlp1", "mlp2")
POOLINGS = ("max", "mean", "attention")
ANY_READOUT = one_of(("root", "max", "mean", *GRID_READOUTS))


def build_pooling(name: str, channels: int) -> aggr.Aggregation:
    """Build one of ``POOLINGS``. Attention scores each node by one hidden layer."""
    if name == "attention":
        score = Sequential(Linear(channels, channels), Tanh(), Linear(channels, 1, bias=False))
        return aggr.AttentionalAggregation(score)
    return aggr.MaxAggregation() if name == "max" else aggr.MeanAggregation()


def build_readout(
    name: str, in_channels: int, heads: int, relations: int, num_nodes: int | None = None
) -> SetReadout:
    """Build a readout with PrediNet's output size, ``heads * (relations + 4)``.

    At 32 heads and 16 relations, the sizes are those of Shanahan et al. (2020).
    """
    width = heads * (relations + 4)
    if name == "predinet":
        return nn.PrediNet(in_channels, heads=heads, relations=relations, num_nodes=num_nodes)
    if name == "relation-network":
        return nn.RelationNetwork(in_channels, width, hidden=8 * heads)
    if num_nodes is None or name not in GRID_READOUTS:
        known = GRID_READOUTS if num_nodes else ("root", *POOLINGS, *SET_READOUTS)
        what = "images" if num_nodes else "sentences"
        raise ValueError(f"The readouts of {what} are {', '.join(known)}; got {name!r}.")
    if name == "attention":
        return nn.AttentionReadout(
            in_channels, num_nodes=num_nodes, heads=heads, value_size=relations + 4
        )
    hidden = [32 * heads] if name == "mlp2" else []
    return nn.MLPReadout(in_channels, width, num_nodes=num_nodes, hidden=hidden)
