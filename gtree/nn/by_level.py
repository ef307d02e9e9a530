"""The ``"propagate"`` backend, which calls ``propagate`` once for each level of the schedule."""

from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor

from gtree.graph import Schedule
from gtree.graph.routes import Inboxes
from gtree.nn import level_norms


def offered(
    layer: Any, inputs: dict[str, Any], schedule: Schedule, also: Sequence[str] = ()
) -> Iterator[tuple[str, Any, Any]]:
    """Yield ``(name, rows, value)`` for each argument that the cell's methods can be passed.

    ``value`` covers the whole graph. ``rows`` says which of its rows a level needs: those of its
    nodes (``"node"``), of the edges into them (``"edge"``), or of their children (``"child"``). It
    is ``None`` for a value that is not a tensor, which is passed as it is. ``also`` names node
    tensors to yield even if the cell does not ask for them.
    """
    asked = {*layer._user_args, *also}
    for name, value in inputs.items():
        if not isinstance(value, Tensor):
            yield name, None, value
            yield f"{name}_j", None, value
            continue
        per_edge = name.startswith("edge_")
        rows = schedule.num_edges if per_edge else schedule.num_nodes
        if value.shape[:1] != (rows,):
            raise ValueError(
                f"'{name}' needs one row for each of the {rows} "
                f"{'edges' if per_edge else 'nodes'}, got shape {list(value.shape)}."
            )
        if per_edge:
            yield name, "edge", value
            continue
        if name in asked or f"{name}_i" in asked:
            yield name, "node", value
        if f"{name}_j" in asked:
            yield f"{name}_j", "child", value


def step(
    layer: Any, edges: Tensor, sizes: tuple[Any, Any], arguments: dict[str, Any]
) -> Sequence[Any]:
    """Compute the states of one level. ``sizes`` is its ``(number of edges, number of nodes)``."""
    is_upwards = layer.flow == "source_to_target"
    out = layer.propagate(edges, size=sizes if is_upwards else sizes[::-1], **arguments)
    return out if isinstance(out, tuple) else (out,)


def propagate_levels(
    layer: Any, x: Tensor, inputs: dict[str, Any], schedule: Schedule
) -> tuple[Tensor, ...]:
    """Compute all states, level by level. ``inputs`` is what ``layer.prepare`` returned."""
    routes, shapes, pieces = schedule.routes, layer.state_shapes(), _split(layer, inputs, schedule)
    inboxes = Inboxes(routes, [x.new_zeros(0, *shape) for shape in shapes])
    with level_norms.refused(layer):
        for level, size in enumerate(schedule.level_nodes):
            arguments = {name: per_level[level] for name, per_level in pieces.items()}
            arguments["level"] = level
            for name, arrived in zip(layer.state_names, inboxes.take(level), strict=True):
                arguments[f"{name}_j"] = arrived
            edges = routes.edge_index[level]
            edges = edges if layer.flow == "source_to_target" else edges.flip(0)
            states = step(layer, edges, (schedule.level_edges[level], size), arguments)
            if [state.shape for state in states] != [(size, *shape) for shape in shapes]:
                raise ValueError(
                    f"{type(layer).__name__}.update must return {', '.join(layer.state_names)} "
                    f"with a row of shape {', '.join(str(list(shape)) for shape in shapes)} for "
                    f"each of {size} nodes; got {', '.join(str(list(s.shape)) for s in states)}."
                )
            inboxes.post(level, states)
    return inboxes.states(schedule.position)


def _split(layer: Any, inputs: dict[str, Any], schedule: Schedule) -> dict[str, Any]:
    """Cut what the cell asks for into one piece for each level."""
    if layer.explain:
        if layer._edge_mask is None:
            raise ValueError("'explain' is on, but no explainer has set an edge mask.")
        mask = layer._edge_mask.sigmoid() if layer._apply_sigmoid else layer._edge_mask
        inputs = {**inputs, "edge_mask": mask}

    routes, pieces = schedule.routes, {}
    for name, rows, value in offered(layer, inputs, schedule):
        if rows is None:
            pieces[name] = [value] * schedule.num_levels
        elif rows == "node":
            pieces[name] = value.index_select(0, schedule.order).split(schedule.level_nodes)
        else:
            order = routes.edge_order if rows == "edge" else routes.child
            pieces[name] = value.index_select(0, order).split(schedule.level_edges)
    return pieces
