"""The base of every tree layer."""

from collections.abc import Collection
from inspect import Parameter
from typing import Any, ClassVar, Literal, overload

import torch
from torch import Tensor
from torch_geometric.inspector import Inspector
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.inits import reset

from gtree.graph import Schedule
from gtree.nn import aggregation, by_level, fusion
from gtree.nn.cells.slots import into_slots
from gtree.nn.readouts import paths
from gtree.nn.readouts.paths import Path
from gtree.nn.tracing import traced_sweep

CellArgument = Tensor | bool | int | float | str | None
"""A keyword argument for a cell: a tensor with a row for each node or edge, or a plain value."""


class _Inspector(Inspector):
    """PyG spells out annotations for TorchScript, and fails on ones such as ``Tensor | None``."""

    def type_repr(self, obj: Any) -> str:
        return repr(obj)

    def get_flat_param_dict(self, funcs: Any, exclude: Any = None) -> dict[str, Any]:
        # PyG's own also demands that methods agree on annotations, which TorchScript alone needs.
        return {param.name: param for func in funcs for param in self.get_params(func, exclude)}


class TreeConv(MessagePassing):
    """The base class of tree layers: computes every node from the finished states of its children.

    Nodes are computed by *level*, which is the length of the longest path from a leaf. A subclass
    defines one step, its *cell*, as in any ``MessagePassing`` layer. Each method gets the arguments
    that it names:

    - ``message`` may ask for a child's state (``h_j``), the child's or the parent's input
      (``x_j``, ``x_i``), and any argument of the call whose name begins with ``edge_``.
    - ``update`` gets the aggregated messages, which are zero at a leaf. It may ask for ``x``, and
      for ``level``, an integer that is 0 when the nodes are leaves. It returns the new state: a
      tensor, or a tuple that matches ``state_names``.

    Any other tensor that is passed by keyword, or returned by :meth:`prepare`, must have one row
    for each node. The methods can ask for it by name, as they do for ``x``.

    gtree compiles the cell into a *fused sweep*: one operation that runs all levels, with its own
    backward pass. If a cell cannot be compiled, gtree calls ``propagate`` once for each level,
    which gives the same result more slowly, and :meth:`which_path` says why.

    Args:
        in_channels: Size of x, or -1 to accept any size.
        out_channels: Size of each state.
        aggr: How messages are combined, as in PyG. An aggregation that depends on their order,
            such as an LSTM, gets them sorted by ``edge_rank``.
        aggr_kwargs: Arguments for the aggregation, as in PyG.
        arity: The most children that a node may have. If it is given, messages are not combined:
            ``update`` gets ``[nodes, arity, ...]``, with each child's message at the index of its
            ``edge_rank``, and zeros where there is no child.
        backend: ``"numba"`` (a CPU), ``"triton"`` (a GPU) or ``"torch"`` for the fused sweep,
            ``"propagate"``, or ``"auto"`` for the fastest that is valid for the call.
        flow: ``"source_to_target"`` runs from the leaves up, ``"target_to_source"`` from the
            roots down.

    Shapes:
        ``x [N, in_channels]``, ``edge_index [2, E]`` -> ``h [N, out_channels]``.

    Example::

        class MeanGRU(gtree.nn.TreeConv):
            def __init__(self, in_channels, out_channels):
                super().__init__(in_channels, out_channels, aggr="mean")
                self.gru = torch.nn.GRUCell(in_channels, out_channels)

            def message(self, h_j):
                return h_j

            def update(self, inputs, x):
                return self.gru(x, inputs)


        x, edge_index = torch.randn(3, 8), torch.tensor([[0, 1], [2, 2]])
        print(MeanGRU(8, 16)(x, edge_index).shape)  # torch.Size([3, 16])
    """

    state_names: ClassVar[tuple[str, ...]] = ("h",)
    """The names of the states that a node passes to its parent. The first is the layer's output."""

    backends: ClassVar[tuple[str, ...]] = ("numba", "triton", "torch", "propagate")
    """The backends of this cell, the fastest first and ``"propagate"`` last."""

    _slots: int | None = None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        aggr: Any = "sum",
        aggr_kwargs: dict[str, Any] | None = None,
        arity: int | None = None,
        backend: str = "auto",
        flow: str = "source_to_target",
    ) -> None:
        super().__init__(aggr=aggr, aggr_kwargs=aggr_kwargs, flow=flow, node_dim=0)
        if out_channels < 1 or (in_channels < 1 and in_channels != -1):
            raise ValueError(
                "Channel counts must be positive, or -1 for an input size that is taken from the "
                f"first call; got {in_channels} and {out_channels}."
            )
        if arity is not None:
            if arity < 1 or aggr != "sum":
                raise ValueError(
                    f"arity must be at least 1, and replaces aggr; got {arity} and {aggr!r}."
                )
            self.arity = self._slots = arity
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.backend = backend
        self._prepared_from: tuple[str, ...] = ()  # What only a built-in prepare reads.
        self._check_backend()

    def reset_parameters(self) -> None:
        """Reset every submodule that can be reset."""
        for module in self.children():
            reset(module)

    @overload
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
        return_state: Literal[False] = False,
        **kwargs: CellArgument,
    ) -> Tensor: ...

    @overload
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
        return_state: Literal[True],
        **kwargs: CellArgument,
    ) -> tuple[Tensor, ...]: ...

    @overload
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
        return_state: bool,
        **kwargs: CellArgument,
    ) -> Tensor | tuple[Tensor, ...]: ...

    @torch.compiler.disable  # The number of levels depends on the data.
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_rank: Tensor | None = None,
        *,
        schedule: Schedule | None = None,
        return_state: bool = False,
        **kwargs: CellArgument,
    ) -> Tensor | tuple[Tensor, ...]:
        """Return each node's output, ``[N, out_channels]``, in the same order as ``x``.

        Args:
            x: ``[N, in_channels]``, the input of each node.
            edge_index: ``[2, E]``, child -> parent.
            edge_rank: ``[E]``, each child's position among its siblings, for cells that use it.
            schedule: ``Schedule(edge_index, len(x))``, to share one between layers.
            return_state: Return a tuple of all states, such as ``(h, c)``.
            **kwargs: Further inputs of the cell. A tensor needs a row for each node, or for each
                edge if its name begins with ``edge_``. Other values are passed as they are.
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

        if self._slots:
            schedule.check_ranks(edge_rank, self._slots)

        self._check_backend()
        path = fusion.choose(self, x)
        paths.note(self, path)
        kwargs["edge_rank"] = edge_rank
        if not path.fused:
            states = self.propagate_levels(x, schedule, **kwargs)
        else:
            states = self.sweep(x, schedule, backend=path.backend, **kwargs)
        paths.report(self, path)
        return states if return_state else states[0]

    def takes(self, name: str) -> bool:
        """Whether the cell reads the keyword argument ``name``.

        This is always true if a subclass of yours overrides :meth:`prepare`, which may read any.
        """
        asked = {name, f"{name}_i", f"{name}_j"} & {*self._user_args, *self._prepared_from}
        built_in = TreeConv.prepare, *getattr(self, "_built_in_methods", ())
        return bool(asked) or type(self).prepare not in built_in

    def prepare(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> dict[str, Any]:
        """Return, by name, the tensors that ``message`` and ``update`` can ask for.

        This runs once a call. Override it to do, for all nodes at once, work that does not depend
        on the children's states.
        """
        return {"x": x, **kwargs}

    def message(self, h_j: Tensor) -> Tensor:
        """Return what each child sends to its parent. By default, the child's state."""
        return h_j

    def aggregate(
        self, inputs: Tensor, index: Tensor, dim_size: int, edge_rank: Tensor | None = None
    ) -> Tensor:
        """Combine the messages to each parent by ``aggr``; with ``arity``, stack them by rank."""
        if self._slots and edge_rank is not None:
            return into_slots(inputs, index, edge_rank, dim_size, self._slots)
        return aggregation.by_parent(self.aggr_module, inputs, index, dim_size, edge_rank)

    def sweep(
        self, x: Tensor, schedule: Schedule, *, backend: str = "torch", **kwargs: Any
    ) -> tuple[Tensor, ...]:
        """Compute all states in one fused operation, which is compiled from the cell."""
        return traced_sweep(
            self, x, schedule, backend, kwargs, is_built_in=fusion.is_built_in(self)
        )

    def propagate_levels(self, x: Tensor, schedule: Schedule, **kwargs: Any) -> tuple[Tensor, ...]:
        """Compute all states by calling ``propagate`` once for each level.

        This is the ``"propagate"`` backend. It takes time linear in nodes plus edges.
        """
        return by_level.propagate_levels(self, x, self.prepare(x, schedule, **kwargs), schedule)

    def state_shapes(self) -> list[tuple[int, ...]]:
        """The shape of each state at one node."""
        return [(self.out_channels,)] * len(self.state_names)

    def explain_message(self, inputs: Tensor, edge_mask: Tensor) -> Tensor:
        return inputs * edge_mask.view(-1, *[1] * (inputs.dim() - 1))

    def which_path(self, *args: Any, **kwargs: Any) -> Path:
        """Say which backend a call with these arguments would use, and why no faster one.

        This starts the call, and stops it once the backend is known. The random state is left as
        it was. The result is a :class:`Path`, which prints as a sentence.
        """
        return paths.find_path(self, args, kwargs)

    def _check_backend(self) -> None:
        if self.backend not in ("auto", *self.backends):
            raise ValueError(
                f"{type(self).__name__} has the backends {', '.join(('auto', *self.backends))}; "
                f"got {self.backend!r}."
            )

    def _collect(
        self, args: Collection[str], edge_index: Tensor, size: Any, kwargs: dict[str, Any]
    ) -> dict[str, Any]:
        # A child's values arrive with one row for each edge, so PyG need not gather them.
        missing = [name for name in args if name not in kwargs]
        collected = super()._collect(missing, edge_index, size, kwargs)
        # PyG marks what it cannot find, and would pass that mark in place of a default.
        return {name: v for name, v in collected.items() if v is not Parameter.empty} | kwargs

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, _Inspector(type(self)) if type(value) is Inspector else value)

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """Keep PyG's plain ``propagate``.

        The generated one is inherited by subclasses, where it ignores edge masks and any new
        argument of ``message``.
        """
