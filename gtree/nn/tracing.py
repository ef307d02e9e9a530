"""Hands a layer's cell to the compiler, and falls back to ``propagate`` if that refuses it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from gtree.compiler import private_torch
from gtree.compiler.executors.job import Job
from gtree.compiler.executors.sweep import without_autocast
from gtree.compiler.program.language import Unsupported
from gtree.compiler.program.program import Program
from gtree.compiler.trace.calls import Given
from gtree.compiler.trace.capture import Cell, capture
from gtree.compiler.trace.observer import Observer
from gtree.compiler.trace.tracer import Refusal, Trace
from gtree.graph import Schedule
from gtree.nn import by_level, fusion
from gtree.nn.readouts.paths import Path, report
from gtree.nn.retracing import remembered

Project = Callable[[dict[str, Any], Any], dict[str, Any]]
"""Takes a step's arguments and its level, and returns the arguments with more added."""


def traced_sweep(
    layer: Any,
    x: Tensor,
    schedule: Schedule,
    backend: str,
    kwargs: dict[str, Any],
    *,
    is_built_in: bool,
) -> tuple[Tensor, ...]:
    """Compile the layer's cell, run it, and return all states.

    If the compiler refuses the cell, it runs by ``propagate``. That is an error only if the cell is
    a user's and the layer names a backend. For a built-in cell, ``_project`` is compiled too.
    """
    project = getattr(layer, "_project", None) if is_built_in else None
    inputs = (layer._inputs if project else layer.prepare)(x, schedule, **kwargs)
    offered = list(by_level.offered(layer, inputs, schedule, also=["x"] if project else []))
    if torch.is_grad_enabled() and not project:
        offered = _copied(offered, (x, *kwargs.values()))

    types = fusion.types_of(layer, x)
    with without_autocast(x):
        offered = fusion.widened(offered, types) if types.products else offered
        job = _job(layer, Given(types.states, x.device), offered, schedule, project)
        if isinstance(job, Job):
            shaped = zip(
                fusion.run_job(layer, job, backend, types), layer.state_shapes(), strict=True
            )
            return tuple(s if len(shape) == 1 else s.view(len(s), *shape) for s, shape in shaped)

    path = Path("propagate", f"the cell {job.reason}", *job[1:])
    has_lazy_weights = any(map(is_lazy, layer.parameters()))
    if has_lazy_weights:
        report(layer, Path("propagate", "some weights get their shape in this call"))
    else:
        report(layer, path)
    inputs = layer.prepare(x, schedule, **kwargs) if project else inputs
    # This comes before the error below, so that a fault in the cell itself is raised first.
    states = by_level.propagate_levels(layer, x, inputs, schedule)
    if layer.backend != "auto" and not (is_built_in or has_lazy_weights):
        raise ValueError(f"The '{backend}' backend cannot run {layer}: {path.cause}. Use 'auto'.")
    return states


@torch.no_grad()
def whole_cell(
    layer: Any, edge_index: Tensor, edge_rank: Tensor, size: int, arguments: dict[str, Tensor]
) -> tuple[Job, dict[int, str]]:
    """Compile the layer's cell together with its ``prepare``, for export to another runtime.

    Also returns a dict for the call's tensor arguments: from each one's slot in the program to the
    argument's name.

    Raises:
        Unsupported: If the cell cannot be compiled.
    """
    calls, backend = [], layer.backend

    def record(x: Tensor, schedule: Schedule, **kwargs: Any) -> tuple[Tensor, ...]:
        calls.append((x, schedule, kwargs))
        return type(layer).propagate_levels(layer, x, schedule, **kwargs)

    layer.backend, layer.propagate_levels = "propagate", record
    try:
        layer(torch.zeros(size, layer.in_channels), edge_index, edge_rank, **arguments)
    finally:
        layer.backend = backend
        del layer.propagate_levels
    if len(calls) != 1 or layer.backends == ("propagate",):
        raise Unsupported("does not run as one compiled sweep")
    ((x, schedule, kwargs),) = calls

    def prepare(step: dict[str, Any], _: Any) -> dict[str, Any]:
        rows = layer.prepare(
            step["x"], None, **{name: step[name] for name in kwargs if name in step}
        )
        of_children = {f"{name}_j" for name in rows} & set(layer._user_args) - step.keys()
        below = layer.prepare(step["x_j"], None) if of_children else {}
        return step | rows | {name: below[name.removesuffix("_j")] for name in of_children}

    passed = {id(value): name for name, value in {"x": x, **kwargs}.items()}
    project = getattr(layer, "_project", None) if fusion.is_built_in(layer) else None
    inputs = (layer._inputs if project else layer.prepare)(x, schedule, **kwargs)
    if not project and any(isinstance(t, Tensor) and id(t) not in passed for t in inputs.values()):
        project, inputs = prepare, {"x": x, **kwargs}
    passed = {id(value): name for name, value in inputs.items()} | passed
    offered = list(by_level.offered(layer, inputs, schedule, also=["x", "x_j"]))
    given = Given(x.dtype, x.device)
    job = _job(layer, given, offered, schedule, project)
    if isinstance(job, Refusal):
        raise Unsupported(job.reason)
    return job, {slot: passed[id(t)] for slot, t in enumerate(given.tensors) if id(t) in passed}


def _copied(offered: list[tuple[str, Any, Any]], passed: Sequence[Any]) -> list[Any]:
    """Replace the tensors that share memory with the caller's arguments by copies.

    The backward pass reads them, and ``x += layer(x, ...)`` must not change them.
    """
    memory_of, copies = private_torch.memory_of, {}
    callers_memory = {memory_of(t) for t in passed if type(t) is Tensor and not t.is_sparse}
    for _, rows, value in offered:
        is_dense = rows and type(value) is Tensor and not value.is_sparse
        if is_dense and id(value) not in copies and value.is_floating_point():
            copies[id(value)] = value.clone() if memory_of(value) in callers_memory else value
    return [(name, rows, copies.get(id(value), value)) for name, rows, value in offered]


def _job(
    layer: Any,
    given: Given,
    offered: list[tuple[str, Any, Any]],
    schedule: Schedule,
    project: Project | None,
) -> Job | Refusal:
    shapes = layer.state_shapes()

    def trace(given: Given, observer: Observer | None) -> Program | Refusal:
        return capture(_cell(layer, offered, shapes, project), given, layer, observer)

    try:
        program = remembered(
            layer, given, offered, trace, (getattr(project, "__func__", project), *shapes)
        )
        return program if isinstance(program, Refusal) else Job(program, schedule, given)
    except Unsupported as error:
        return Refusal(str(error))


def _cell(
    layer: Any, offered: list[tuple[str, Any, Any]], shapes: Sequence[Any], project: Project | None
) -> Cell:
    """One step of the layer, as a function of a trace."""
    plain = {name: value for name, rows, value in offered if rows is None}
    tensors = [one for one in offered if one[1] is not None]
    names = [name for name, _, _ in tensors] + [f"{name}_j" for name in layer.state_names]

    # This is read outside the trace, where it is quicker.
    rows_like = [
        (rows, tensor, tuple(tensor.shape[1:]), tensor.dtype) for _, rows, tensor in tensors
    ]

    def cell(trace: Trace) -> Sequence[Any]:
        given = trace.given
        described: list[Any] = [
            ("edge_index", int(layer.flow == "source_to_target"), (2,), torch.long),
            *((rows, given.slot(tensor), *like) for rows, tensor, *like in rows_like),
            *(("state", k, tuple(shape), given.dtype) for k, shape in enumerate(shapes)),
        ]
        edges, *symbols = trace.inputs(described)
        arguments = plain | dict(zip(names, symbols, strict=True))
        arguments = project(arguments, trace.level) if project else arguments
        arguments["level"] = trace.level
        states = by_level.step(layer, edges, (trace.edges, trace.nodes), arguments)
        wanted = [(trace.nodes, *shape, given.dtype) for shape in shapes]
        if [(*state.shape, state.dtype) for state in states] != wanted:
            raise Unsupported("returns states whose shape or type is not that of the children's")
        return states

    return cell
