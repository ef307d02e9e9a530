"""The loop over the levels of a batch, in ONNX.

ONNX changes no tensor in place, so a loop that carried all nodes' states would copy them at each
level. Here the nodes are ordered by their depth below the roots. In a tree a state is then read by
the very next pass, and the loop carries only the states that are still to be read.
"""

from gtree.shipping.onnx_cell import Cell, Level, new_states
from gtree.shipping.onnx_graph import FLOAT, INT, Graph, Pass, Port

_NEVER = 2**62


def depths(g: Graph, child: str, parent: str, size: str) -> str:
    """Return the length of the longest path from each node to a root. A cycle fails the run.

    ``child``, ``parent`` and ``size`` name the edges' two ends and the number of nodes.
    """
    num_parents, num_children = g.count(child, size), g.count(parent, size)
    children = g("Gather", child, g.argsort(parent))
    first_child = g("CumSum", num_children, 0, exclusive=1)

    def descend(g: Graph, depth: str, nodes: str, waiting: str, parents_seen: str) -> Pass:
        """A child waits until all of its parents have their depth."""
        places = _ranges(g, g("Gather", first_child, nodes), g("Gather", num_children, nodes))
        reached = g("Gather", children, places)
        waiting, rows = g.unique(g("Concat", waiting, reached, axis=0))
        votes = g("Concat", parents_seen, g("Expand", 1, g.length(reached)), axis=0)
        seen = g("ScatterElements", g("Expand", 0, g.length(waiting)), rows, votes, reduction="add")
        is_ready = g("Equal", seen, g("Gather", num_parents, waiting))
        ready, rest = g.true_places(is_ready), g.true_places(g("Not", is_ready))
        depth, nodes = g("Add", depth, 1), g("Gather", waiting, ready)
        carried = [depth, nodes, g("Gather", waiting, rest), g("Gather", seen, rest)]
        return Pass(g("Greater", g("Size", nodes), 0), carried, _with_depth(g, nodes, depth))

    roots, zero = g.true_places(g("Equal", num_parents, 0)), g.constant([0])
    none = g("Slice", roots, zero, zero)
    carried = [Port(name, INT, [None]) for name in (zero, roots, none, none)]
    first_rows = Port(_with_depth(g, roots, zero), INT, [None, 2])
    found = g.repeat(descend, g.constant(True), carried, first_rows)
    nodes, depth = (g("Gather", found, column, axis=1) for column in (0, 1))
    last = g("Gather", depth, g("Sub", size, 1))  # Out of bounds if a cycle's nodes are missing.
    return g("ScatterElements", g("Expand", last, size), nodes, depth)


def sweep(g: Graph, cell: Cell, child: str, parent: str, depth: str, *, upward: bool) -> str:
    """Add a layer's loop, and return the name of the nodes' first state, h.

    ``depth`` is the result of :func:`depths` for the same edges.
    """
    size, last_turn = g.length(depth), g("ReduceMax", depth)
    sender, receiver = (child, parent) if upward else (parent, child)
    num_senders = g.count(receiver, size)
    turn = g("Sub", last_turn, depth) if upward else depth
    turn = g("Where", g("Equal", num_senders, 0), 0, turn)  # All leaves come before the loop.

    # From here on a node is known by its place in this order, in which each turn is one slice.
    order = g.argsort(turn)
    place = g("ScatterElements", order, order, g.arange(size))
    edge_order = g.argsort(g("Gather", place, receiver))
    senders, receivers = (g("Gather", end, edge_order) for end in (sender, receiver))
    sender_places, receiver_places = g("Gather", place, senders), g("Gather", place, receivers)
    edge_turn, turns = g("Gather", turn, receivers), g("Add", last_turn, 1)
    node_ends, edge_ends = (g("CumSum", g.count(of, turns), 0) for of in (turn, edge_turn))
    last_read = g("Expand", 0, size)
    last_read = g("ScatterElements", last_read, sender_places, edge_turn, reduction="max")

    num_leaves, none = g("Gather", node_ends, [0]), g("Slice", order, [0], [0])
    leaves = Level(g("Slice", order, [0], num_leaves), none, none, none, [])
    leaf_states = new_states(g, cell, cell.program.leaf, leaves)
    last_leaf = g("Sub", num_leaves, 1)

    def climb(g: Graph, before: str, kept_places: str, kept_until: str, *kept: str) -> Pass:
        """Row 0 of the kept states stands for all leaves, whose states are read from outside."""
        now = g("Add", before, 1)
        start, end = g("Gather", node_ends, before), g("Gather", node_ends, now)
        edges = g("Gather", edge_ends, before), g("Gather", edge_ends, now)
        places = g("Slice", sender_places, *edges)
        _, rows = g.unique(g("Concat", kept_places, g("Max", places, last_leaf), axis=0))
        rows = g("Slice", rows, g.length(kept_places), [_NEVER])
        is_leaf = g("Unsqueeze", g("Equal", rows, 0), [1])
        leaf_rows = g("Min", places, last_leaf)
        sent = [
            g("Where", is_leaf, g("Gather", of_leaves, leaf_rows), g("Gather", of_others, rows))
            for of_leaves, of_others in zip(leaf_states, kept, strict=True)
        ]
        level = Level(
            nodes=g("Slice", order, start, end),
            edges=g("Slice", edge_order, *edges),
            child=g("Slice", senders, *edges),
            parent=g("Sub", g("Slice", receiver_places, *edges), start),
            states=sent,
        )
        states = new_states(g, cell, cell.program.inner, level)

        still_needed = g.true_places(g("Greater", kept_until, now))
        new_places = g("Add", g.arange(g.length(level.nodes)), start)
        added = new_places, g("Slice", last_read, start, end), *states
        carried = [
            g("Concat", g("Gather", old, still_needed), new, axis=0)
            for old, new in zip((kept_places, kept_until, *kept), added, strict=True)
        ]
        return Pass(g("Squeeze", g("Less", now, last_turn)), [now, *carried], states[0])

    widths = cell.program.sizes
    carried = [
        Port(name, INT, [None]) for name in (g.constant([0]), last_leaf, g.constant([_NEVER]))
    ]
    carried += [Port(g.constant([[0.0] * width]), FLOAT, [None, width]) for width in widths]
    has_edges = g("Squeeze", g("Greater", last_turn, 0))
    h = g.repeat(climb, has_edges, carried, Port(leaf_states[0], FLOAT, [None, widths[0]]))
    return g("Gather", h, place)


def _ranges(g: Graph, starts: str, lengths: str) -> str:
    """Ranges of integers, end to end: ``[5, 6, 2]`` for the starts 5 and 2 and lengths 2 and 1."""
    ends, total = g("CumSum", lengths, 0), g("ReduceSum", lengths)
    owner = g("Slice", g("CumSum", g.count(ends, g("Add", total, 1)), 0), [0], total)
    shift = g("Sub", g("Add", starts, lengths), ends)
    return g("Add", g.arange(total), g("Gather", shift, owner))


def _with_depth(g: Graph, nodes: str, depth: str) -> str:
    columns = nodes, g("Expand", depth, g.length(nodes))
    return g("Concat", *(g("Unsqueeze", column, [1]) for column in columns), axis=1)
