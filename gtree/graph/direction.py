"""Which way a graph's edges run, and whether its siblings have an order.

A graph that gtree did not build itself has the attribute ``direction``. It is ``"unstated"`` until
a model's schema has decided, and ``"turned"`` if a reader has reversed the edges on a guess. Such a
graph also has ``ordered``, which says whether its ranks were given or made up.
"""

from torch_geometric.data import Data

from gtree.graph.notation import GRAPH

UP, DOWN, UNSTATED, TURNED = "child_to_parent", "parent_to_child", "unstated", "turned"

DAG, CHAIN = "dag", "chain"


def check_direction(direction: object) -> None:
    """Refuse anything but the two directions that a user may state."""
    if direction not in (UP, DOWN):
        raise ValueError(f"direction is '{UP}' or '{DOWN}', got {direction!r}.")


def direction_of(data: Data) -> str:
    """The graph's ``direction``. gtree's own graphs have none, and run from child to parent."""
    direction = data.get("direction")
    return direction if isinstance(direction, str) and direction in (DOWN, UNSTATED, TURNED) else UP


def shape_of(data: Data) -> str:
    """What the edges show, as they were given.

    ``UP`` and ``DOWN`` are trees or forests whose edges point to and from the root. A ``CHAIN`` is
    a tree either way, and a ``DAG`` neither way.
    """
    sources, targets = data.edge_index.tolist()
    if direction_of(data) == TURNED:
        sources, targets = targets, sources
    fans_out, fans_in = (len(set(ends)) < len(ends) for ends in (sources, targets))
    if fans_out:
        return DAG if fans_in else DOWN
    return UP if fans_in else CHAIN


def is_ordered(data: Data) -> bool:
    """Whether the order of siblings carries meaning, as in a formula or with given ranks."""
    ordered = data.get("ordered")
    return ordered if isinstance(ordered, bool) else data.get("notation") not in (None, GRAPH)
