"""The base of every tree layer: one ``propagate`` for each level of the schedule."""

from collections.abc import Collection
from inspect import Parameter
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.inspector import Inspector
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.inits import reset

from gtree.graph import Schedule
from gtree.nn.fusion import backend_obstacle, layer_obstacle


class _Inspector(Inspector):
    """PyG spells out annotations for TorchScript, and fails on ones such as ``Tensor | None``."""

    def type_repr(self, obj: Any) -> str:
        return repr(obj)

    def get_flat_param_dict(self, funcs: Any, exclude: Any = None) -> dict[str, Any]:
        # PyG's own also demands that methods agree on annotations, which TorchScript alone needs.
        return {param.name: param for func in funcs for param in self.get_params(func, exclude)}


class TreeConv(MessagePassing):
    """Computes every node from the finished states of its children.

    A subclass writes one step, as in any ``MessagePassing`` layer:

    - ``message`` may ask for a child's state (``h_j``), the child's or the parent's input
      (``x_j``, ``x_i``), and any argument of the call whose name begins with ``edge_``.
    - ``update`` gets the aggregated messages, which are zero at a leaf. It may ask for ``x``, and
      for ``level``, an integer that is 0 when the nodes are leaves. It returns the new state: a
      tensor, or a tuple that matches ``state_names``.

    Further tensors that are passed by keyword, or returned by :meth:`prepare`, have one row for
    each node and are offered like ``x``.

    Args:
        in_channels: Size of each input.
        out_channels: Size of each state.
        aggr, aggr_kwargs: How messages are combined, as in PyG. An aggregation that minds their
            order gets them by ``edge_rank``.
        backend: ``"propagate"``; a built-in cell's fused sweep in ``"triton"``, ``"numba"`` or
            ``"torch"``; or ``"auto"`` for the fastest that is valid for the call, Triton aside.
        flow: ``"source_to_target"`` runs from the leaves up, ``"target_to_source"`` from the
            roots down.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]`` -> ``h [N, out_channels]``.
    """

    state_names: ClassVar[tuple[str, ...]] = ("h",)
    """What a node hands to its parent. The first state is the layer's output."""

    backends: ClassVar[tuple[str, ...]] = ("propagate",)
    """The backends of this cell, the fastest first and ``"propagate"`` last."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        aggr: Any = "sum",
        aggr_kwargs: dict[str, Any] | None = None,
        backend: str = "auto",
        flow: str = "source_to_target",
    ) -> None:
        super().__init__(aggr=aggr, aggr_kwargs=aggr_kwargs, flow=flow, node_dim=0)
        if out_channels < 1 or (in_channels < 1 and in_channels != -1):
            raise ValueError(
                "Channel counts must be positive, or -1 for an input size that is taken from the "
                f"first call; got {in_channels} and {out_channels}."
            )
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.backend = backend
        self._prepared_from: tuple[str, ...] = ()  # What only a built-in prepare reads.
        self._check_backend()

    def reset_parameters(self) -> None:
        """Reset every submodule that can be reset."""
        for module in self.children():
            reset(module)

    @torch.compiler.disable  # The number of levels depends on the data.
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
        return_state: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Return each node's output, in the caller's node order.

        Args:
            x: One input for each node.
            edge_index: Child -> parent.
            edge_rank: Each child's place among its siblings, for cells that use it.
            schedule: ``Schedule(edge_index, len(x))``, to share one between layers.
            return_state: Return a tuple of all states, such as ``(h, c)``.
        """
        if x.dim() != 2 or self.in_channels not in (-1, x.size(1)) or not x.is_floating_point():
            raise ValueError(
                f"{self} needs floating-point x of shape [num_nodes, {self.in_channels}], "
                f"got {x.dtype} of shape {list(x.shape)}."
            )
        for name, value in kwargs.items():
            if value is not None and not self.takes(name):
                hint = " Give the layer num_relations." if name == "edge_type" else ""
                raise ValueError(f"{self} does not use the argument '{name}'.{hint}")
        if schedule is None:
            schedule = Schedule(edge_index, len(x), edge_rank if hasattr(self, "arity") else None)
        else:
            schedule.check(edge_index, len(x))
            schedule = schedule.to(x.device)
        if self.flow == "target_to_source":
            schedule = schedule.reverse

        backend = self.choose_backend(x)
        if backend == "propagate":
            states = self.propagate_levels(x, schedule, edge_rank=edge_rank, **kwargs)
        else:
            states = self.sweep(x, schedule, backend=backend, edge_rank=edge_rank, **kwargs)
        return states if return_state else states[0]

    def takes(self, name: str) -> bool:
        """Whether the cell reads this keyword argument. A user's own ``prepare`` may read any."""
        asked = {name, f"{name}_i", f"{name}_j"} & {*self._user_args, *self._prepared_from}
        return bool(asked) or not type(self).prepare.__module__.startswith("gtree.")

    def prepare(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        """Return the named tensors that the cell reads.

        Override this to do for all nodes at once what needs no child, such as a projection.
        """
        return {"x": x, **kwargs}

    def message(self, h_j: Tensor) -> Tensor:
        return h_j

    def aggregate(
        self, inputs: Tensor, index: Tensor, dim_size: int, edge_rank: Tensor | None = None
    ) -> Tensor:
        if self.aggr in ("sum", "add", "mean", "max", "min"):
            return super().aggregate(inputs, index, dim_size=dim_size)
        if not len(inputs):
            # Many aggregations fail on nothing, so one row stands in for the shape.
            row = super().aggregate(inputs.new_zeros(1, *inputs.shape[1:]), index.new_zeros(1))
            return row.new_zeros(dim_size, *row.shape[1:])
        order = (index if edge_rank is None else edge_rank).argsort(stable=True)
        order = order[index[order].argsort(stable=True)]
        return super().aggregate(inputs[order], index[order], dim_size=dim_size)

    def sweep(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> tuple[Tensor, ...]:
        """Compute all states in one fused operation. Only built-in cells have one."""
        raise NotImplementedError

    def propagate_levels(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> tuple[Tensor, ...]:
        """Compute all states by the cell's definition, in time linear in nodes plus edges."""
        routes = schedule.routes
        inputs = self._split_inputs(self.prepare(x, schedule, **kwargs), schedule)
        shapes = self.state_shapes()
        nothing = tuple(x.new_zeros(0, *shape) for shape in shapes)
        inboxes: list[list[tuple[Tensor, ...]]] = [[nothing]]
        inboxes += [[] for _ in range(schedule.num_levels - 1)]
        finished = []

        for level, size in enumerate(schedule.level_nodes):
            arguments = {name: pieces[level] for name, pieces in inputs.items()}
            arguments["level"] = level
            for name, pieces in zip(
                self.state_names, zip(*inboxes[level], strict=True), strict=True
            ):
                arguments[f"{name}_j"] = pieces[0] if len(pieces) == 1 else torch.cat(pieces)
            inboxes[level].clear()

            edges, sizes = routes.edge_index[level], (schedule.level_edges[level], size)
            if self.flow == "target_to_source":
                edges, sizes = edges.flip(0), sizes[::-1]
            out = self.propagate(edges, size=sizes, **arguments)
            states = out if isinstance(out, tuple) else (out,)
            if [state.shape for state in states] != [(size, *shape) for shape in shapes]:
                raise ValueError(
                    f"{type(self).__name__}.update must return {', '.join(self.state_names)} with "
                    f"a row of shape {', '.join(str(list(shape)) for shape in shapes)} for each of "
                    f"{size} nodes; got {', '.join(str(list(state.shape)) for state in states)}."
                )
            finished.append(states)

            leaving = (
                state.index_select(0, routes.senders[level]).split_with_sizes(routes.sizes[level])
                for state in states
            )
            for target, *piece in zip(routes.targets[level], *leaving, strict=True):
                inboxes[target].append(tuple(piece))

        return tuple(
            torch.cat(levels).index_select(0, schedule.position)
            for levels in zip(*finished, strict=True)
        )

    def state_shapes(self) -> list[tuple[int, ...]]:
        """The shape of each state at one node."""
        return [(self.out_channels,)] * len(self.state_names)

    def explain_message(self, inputs: Tensor, edge_mask: Tensor) -> Tensor:
        return inputs * edge_mask.view(-1, *[1] * (inputs.dim() - 1))

    def choose_backend(self, x: Tensor) -> str:
        """Name the backend that a call on ``x`` would take now."""
        self._check_backend()
        if self.backend == "propagate" or self.backends == ("propagate",):
            return "propagate"
        named, common = self.backend != "auto", self._fusion_obstacle()
        for backend in (self.backend,) if named else self.backends[:-1]:
            obstacle = common or backend_obstacle(backend, x, self.out_channels, named=named)
            if obstacle is None:
                return backend
        if named:
            raise ValueError(f"The '{self.backend}' backend cannot serve {obstacle}; use 'auto'.")
        return "propagate"

    def _check_backend(self) -> None:
        if self.backend not in ("auto", *self.backends):
            raise ValueError(
                f"{type(self).__name__} has the backends {', '.join(('auto', *self.backends))}; "
                f"got {self.backend!r}."
            )

    def _fusion_obstacle(self) -> str | None:
        return layer_obstacle(self)

    def _split_inputs(self, inputs: dict[str, Any], schedule: Schedule) -> dict[str, Any]:
        """Cut what the cell asks for into one piece for each level."""
        if self.explain:
            if self._edge_mask is None:
                raise ValueError("'explain' is on, but no explainer has set an edge mask.")
            mask = self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask
            inputs = {**inputs, "edge_mask": mask}

        asked, edge_order = set(self._user_args), schedule.routes.edge_order
        pieces: dict[str, Any] = {}
        for name, value in inputs.items():
            if not isinstance(value, Tensor):
                pieces[name] = pieces[f"{name}_j"] = [value] * schedule.num_levels
                continue
            per_edge = name.startswith("edge_")
            rows = schedule.num_edges if per_edge else schedule.num_nodes
            if value.shape[:1] != (rows,):
                raise ValueError(
                    f"'{name}' needs one row for each of the {rows} "
                    f"{'edges' if per_edge else 'nodes'}, got shape {list(value.shape)}."
                )
            if per_edge:
                pieces[name] = value.index_select(0, edge_order).split(schedule.level_edges)
                continue
            if asked & {name, f"{name}_i"}:
                pieces[name] = value.index_select(0, schedule.order).split(schedule.level_nodes)
            if f"{name}_j" in asked:
                child = schedule.routes.child
                pieces[f"{name}_j"] = value.index_select(0, child).split(schedule.level_edges)
        return pieces

    def _collect(
        self, args: Collection[str], edge_index: Tensor, size: Any, kwargs: dict[str, Any]
    ) -> dict[str, Any]:
        # A child's values arrive with one row for each edge, so PyG need not gather them.
        missing = [name for name in args if name not in kwargs]
        found = super()._collect(missing, edge_index, size, kwargs)
        # PyG marks what it cannot find, and would pass that mark in place of a default.
        return {name: v for name, v in found.items() if v is not Parameter.empty} | kwargs

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, _Inspector(type(self)) if type(value) is Inspector else value)

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """Keep PyG's plain ``propagate``.

        The generated one is inherited by subclasses, where it ignores edge masks and any new
        argument of ``message``.
        """
