"""Binds a program to the graph and the tensors of one call."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from gtree.compiler.program.language import Ids, Rows, Source, Unsupported
from gtree.compiler.program.program import Program
from gtree.compiler.trace.calls import Given
from gtree.graph import Schedule


class Sources(tuple[Tensor, ...]):
    """The tensors of a program's sources, in the form in which a sweep takes weights."""

    def __new__(cls, *tensors: Tensor) -> "Sources":
        return super().__new__(cls, tensors)


class Job:
    """What an executor needs beside the sources.

    Attributes:
        like: An empty tensor of the call's type, on its device.
        needs: For each source, whether it needs a gradient.
        known_ids: Those that :meth:`ids` has worked out. After :meth:`start`, all that are read.
        masks: For each stage, its dropout masks, with rows in the schedule's order.
    """

    def __init__(self, program: Program, schedule: Schedule, given: Given) -> None:
        self.program, self.schedule, self.numbers = program, schedule, given.numbers
        self.like = torch.empty(0, dtype=given.dtype, device=given.device)
        self.needs: tuple[bool, ...] = ()
        self.masks: list[list[Tensor]] = [[], []]
        self._tensors = given.tensors
        self.known_ids: dict[Ids, Tensor] = {}
        if (
            program.ids and self.like.is_cpu
        ):  # Elsewhere a check would wait, and torch's own indexing has one.
            self._check_ids()

    def start(self) -> Sources:
        """Draw the masks, and return the sources. From here on, nothing may be refused."""
        sources = Sources(*map(self._source, self.program.sources))
        if torch.is_grad_enabled():
            self.needs = tuple([source.requires_grad for source in sources])
        for ids in self.program.ids:
            self.ids(ids, ids.rows)
        self._tensors = []  # The graph keeps this job, and must not keep all of the call's tensors.
        if self.program.leaf.masks or self.program.inner.masks:
            nodes, edges = self.schedule.num_nodes, self.schedule.num_edges
            leaves = self.schedule.num_leaves
            self.masks = [self._draw(0, leaves, 0), self._draw(1, nodes - leaves, edges)]
        return sources

    def ids(self, ids: Ids, rows: Rows) -> Tensor:
        """``[nodes]`` or ``[edges]``, in the schedule's order."""
        if ids not in self.known_ids:
            self.known_ids[ids] = self._evaluate(ids)
        found = self.known_ids[ids]
        return found if ids.rows == rows else found.index_select(0, self.schedule.parent)

    def rows(self, source: Source) -> Tensor:
        """The row of a source's tensor for each node or edge, in the schedule's order."""
        if source.ids is not None:
            return self.ids(source.ids, source.ids.rows)
        if source.access == "child":
            return self._children
        return self.schedule.order if source.access == "node" else self.schedule.edge_order

    @cached_property
    def _children(self) -> Tensor:
        return self.schedule.order.index_select(0, self.schedule.child)

    def _evaluate(self, ids: Ids) -> Tensor:
        def value(arg: Any) -> Any:
            return self.ids(arg, ids.rows) if isinstance(arg, Ids) else arg

        if ids.function is not None:
            return ids.function(*map(value, ids.args), **{k: value(v) for k, v in ids.kwargs})
        source, column = ids.args
        tensor = self._tensors[source.slot]
        tensor = tensor if tensor.dim() == 1 else tensor.flatten(1)[:, column]
        return tensor.index_select(0, self.rows(source))

    def _source(self, source: Source) -> Tensor:
        if source.access == "ids":
            return self.rows(source).to(self.like)
        tensor = self._tensors[source.slot]
        if source.view is not None and source.view[0] * source.view[1] != tensor.numel():
            rows, columns, pitch, offset = source.view
            flat = tensor.contiguous()
            tensor = flat.as_strided((rows, columns), (pitch, 1), flat.storage_offset() + offset)
        if tensor.dtype != self.like.dtype or tensor.is_cpu != self.like.is_cpu:
            tensor = tensor.to(self.like)
        return (tensor.resolve_neg() if tensor.is_neg() else tensor).contiguous()

    def _check_ids(self) -> None:
        """Where no node of a stage reads a table, its ids may be anything."""
        leaves = self.schedule.num_leaves
        ranges = [(self.ids(slots.ids, Rows.EDGE), slots.arity) for slots in self.program.slots]
        for stage, nodes in zip(
            self.program.stages, (slice(leaves), slice(leaves, None)), strict=True
        ):
            for ids, size in stage.tables:
                ranges.append(
                    (self.ids(ids, ids.rows)[nodes if ids.rows == Rows.NODE else ...], size)
                )
        for values, size in ranges:
            array = values.numpy()
            if len(array) and not 0 <= array.min() <= array.max() < size:
                raise Unsupported(f"uses an index outside 0 to {size - 1}, for a table or a slot")

    def _draw(self, stage: int, nodes: int, edges: int) -> list[Tensor]:
        """On a CPU, the very masks that ``propagate`` would draw: level by level, and in turn."""
        described, schedule = self.program.stages[stage].masks, self.schedule
        if not described:
            return []
        counts = {Rows.NODE: [nodes], Rows.EDGE: [edges]}
        if stage and self.like.is_cpu:
            counts = {Rows.NODE: schedule.level_nodes[1:], Rows.EDGE: schedule.level_edges[1:]}
        masks = [self.like.new_empty(sum(counts[rows]), size) for rows, size, _ in described]
        pieces = [m.split_with_sizes(counts[d[0]]) for m, d in zip(masks, described, strict=True)]
        for level in zip(*pieces, strict=True):
            for piece, (_, _, chance) in zip(level, described, strict=True):
                piece.bernoulli_(chance)
        return [
            mask.index_select(0, schedule.arrival) if rows == Rows.EDGE else mask
            for mask, (rows, _, _) in zip(masks, described, strict=True)
        ]
