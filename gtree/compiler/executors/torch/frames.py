"""Computes values in torch operations, for the nodes of one level or of a whole stage.

Nothing here reads a tensor's values or writes to an operand, so it works under autograd too.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gtree.compiler.executors.job import Job
from gtree.compiler.program.language import Block, Outer, Ref, Rows, Slots, Source, Store, Value

_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "detach": Tensor.detach,
    "less": lambda a, b: (a < b).to(a.dtype),
    "at_most": lambda a, b: (a <= b).to(a.dtype),
    "equal": lambda a, b: (a == b).to(a.dtype),
    "where": lambda condition, a, b: torch.where(condition.bool(), a, b),
    "tanh": lambda x: x.contiguous().tanh(),  # It is several times slower on strided rows.
    "gelu": torch.nn.functional.gelu,
    "sigmoid_slope": torch.ops.aten.sigmoid_backward.default,
    "tanh_slope": torch.ops.aten.tanh_backward.default,
    "gelu_slope": torch.ops.aten.gelu_backward.default,
    "relu_slope": lambda grad, y: torch.ops.aten.threshold_backward.default(grad, y, 0),
}
"""Any other elementwise operation is torch's function of its name."""

GIVEN = "constant", "number", "source"
"""The operations whose values come from the call."""


class Call:
    """The sources of a job as matrices."""

    def __init__(self, job: Job, sources: Sequence[Tensor]) -> None:
        self.job, self.sources = job, dict(zip(job.program.sources, sources, strict=True))
        self._blocks: dict[Block, Tensor] = {}

    def block(self, block: Block) -> Tensor:
        if block not in self._blocks:
            found = block_of(self.sources[block.source], block)
            self._blocks[block] = found.contiguous() if block.source.matrix else found
        return self._blocks[block]


def block_of(weight: Tensor, block: Block) -> Tensor:
    """``[depth, width]``, or ``[count, depth, width]`` for a table of matrices."""
    source: Any = block.source
    matrix = weight.view((-1, *source.matrix) if source.matrix else source.view[:2])
    matrix = matrix.mT if block.transposed else matrix
    return matrix.narrow(-2, block.top, block.depth).narrow(-1, block.left, block.width)


def add_outer(frame: "Frame", outer: Outer, grad: Tensor) -> None:
    """Add a term over all of a frame's rows to the gradient of a weight or a table of matrices."""
    block, rows = outer.block, outer.rows
    part, left, right = block_of(grad, block), *(frame.matrix(r, rows) for r in outer[2:])
    if not block.source.matrix:
        part.addmm_(left.t(), right)
    elif len(left):
        # With the rows sorted by id, each row of each matrix is a weighted sum of a run of them.
        ids, order = frame.ids(block.source, rows).sort(stable=True)
        starts = torch.searchsorted(ids, torch.arange(len(part), device=ids.device))
        starts = starts + len(ids) * torch.arange(block.depth, device=ids.device).unsqueeze(1)
        sums = embedding_bag(
            order.repeat(block.depth),
            right.contiguous(),
            starts.flatten(),
            mode="sum",
            per_sample_weights=left.index_select(0, order).t().flatten(),
        )
        part += sums.view(block.depth, len(part), -1).transpose(0, 1)


def _chosen_product(left: Tensor, matrices: Tensor, ids: Tensor) -> Tensor:
    """``left[r] @ matrices[ids[r]]``, as a weighted sum of the matrix's rows, which copies none."""
    if not len(ids) or (torch.is_grad_enabled() and (left.requires_grad or matrices.requires_grad)):
        return left.unsqueeze(1).bmm(matrices[ids]).squeeze(1)  # This has a second derivative.
    depth = matrices.size(1)
    rows = torch.arange(depth, device=ids.device).add(ids.unsqueeze(1), alpha=depth)
    return embedding_bag(rows, matrices.flatten(0, 1), mode="sum", per_sample_weights=left)


def function_of(op: str) -> Callable[..., Tensor]:
    return _FUNCTIONS.get(op) or getattr(torch, op)


def columns(tensor: Tensor, ref: Ref) -> Tensor:
    """``[rows, groups, width]``, without the middle axis if there is one group.

    An axis along which the operand repeats has a length of 1.
    """
    value, start, groups, stride, width, step = ref
    width = width if step else 1
    span = (groups - 1) * stride + width
    if span != value.size:
        tensor = tensor.narrow(1, start, span)
    if groups == 1:
        return tensor
    is_dense = stride in (0, width)
    return tensor.unflatten(1, (-1, width)) if is_dense else tensor.unfold(1, width, stride)


class Frame:
    """Consecutive nodes of the schedule, the edges into them, and their values so far.

    Args:
        parent: For each edge, its parent's row among these nodes.
    """

    def __init__(self, call: Call, stage: int, nodes: slice, edges: slice, parent: Tensor) -> None:
        self.call, self.stage, self.parent = call, stage, parent
        self.spans = {Rows.NODE: nodes, Rows.EDGE: edges}
        self.counts = {rows: span.stop - span.start for rows, span in self.spans.items()}
        self.values: dict[Value, Tensor] = {}
        self._places: dict[Slots, Tensor] = {}

    def compute(self, values: Sequence[Value], kept: Collection[Value] | None = None) -> None:
        """With ``kept``, any other of these values is dropped after its last use."""
        last = {} if kept is None else {r.value: value for value in values for r in value.args}
        for value in values:
            if value not in self.values:
                self.values[value] = self.evaluate(value)
            for ref in value.args if kept is not None else ():
                if last[ref.value] is value and ref.value not in kept:  # type: ignore[operator]
                    self.values.pop(ref.value, None)

    def read(self, ref: Ref, rows: Rows) -> Tensor:
        """The :func:`columns` of a value, with a row for each of these nodes or edges."""
        value = ref.value
        if value not in self.values:
            self.values[value] = self._given(value)
        found = columns(self.values[value], ref)
        if rows == Rows.EDGE and value.rows == Rows.NODE:
            found = found.index_select(0, self.parent)
        return found

    def matrix(self, ref: Ref, rows: Rows) -> Tensor:
        """``[rows, size]``"""
        return self._spread(self.read(ref, rows), ref, rows)

    def joined(self, refs: Sequence[Ref], rows: Rows) -> Tensor:
        parts = [self.matrix(ref, rows) for ref in refs]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def results(self, stores: Sequence[Store], rows: Rows) -> dict[Any, Tensor]:
        """The whole rows of each target."""
        refs: dict[Any, list[Ref]] = {}
        for store in stores:
            refs.setdefault(store.target, []).append(store.ref)
        return {target: self.joined(own, rows) for target, own in refs.items()}

    def index(self, source: Source) -> Tensor:
        """The rows of a source's tensor that these nodes or edges read."""
        return self.call.job.rows(source)[self.spans[source.rows]]

    def ids(self, source: Source, rows: Rows) -> Tensor:
        """The id by which each of these nodes or edges reads a table."""
        return self.call.job.ids(source.ids, rows)[self.spans[rows]]  # type: ignore[arg-type]

    def _spread(self, tensor: Tensor, ref: Ref, rows: Rows) -> Tensor:
        count = self.counts[rows]
        if ref.groups > 1:
            return tensor.expand(count, ref.groups, ref.width).flatten(1)
        return tensor if tensor.shape == (count, ref.width) else tensor.expand(count, ref.width)

    def evaluate(self, value: Value) -> Tensor:
        op, rows, args = value.op, value.rows, value.args
        if op in GIVEN:
            return self._given(value)
        if op == "product":
            left, weight = self.matrix(args[0], rows), self.call.block(value.detail)
            return (
                torch.addmm(self.read(args[1], rows), left, weight) if args[1:] else left @ weight
            )
        if op == "chosen_product":
            left, matrices = self.matrix(args[0], rows), self.call.block(value.detail)
            found = _chosen_product(left, matrices, self.ids(value.detail.source, rows))
            return found + self.read(args[1], rows) if args[1:] else found
        if op == "join":
            return self.joined(args, rows)
        if op in ("across", "fold"):
            groups = self.matrix(args[0], rows).unflatten(1, (args[0].groups, args[0].width))
            reduce: Any = torch.sum if value.detail == "sum" else torch.amax
            return reduce(groups, 2 if op == "across" else 1)
        if op in ("gather", "slots"):
            return self._scatter(value, self.matrix(args[0], Rows.EDGE))
        if op == "pick":
            slots = self.matrix(args[0], Rows.NODE).reshape(-1, value.size)
            return slots.index_select(0, self._place(value.detail))
        function = function_of(op)
        return self._spread(function(*[self.read(ref, rows) for ref in args]), args[0], rows)

    def _scatter(self, value: Value, sent: Tensor) -> Tensor:
        out = sent.new_zeros(self.counts[Rows.NODE], value.size)
        if value.op == "slots":
            place = self._place(value.detail)
            return out.view(-1, sent.size(1)).index_add_(0, place, sent).view(out.shape)
        if value.detail == "sum":
            return out.index_add_(0, self.parent, sent)
        index = self.parent.unsqueeze(1).expand_as(sent)
        return out.scatter_reduce_(0, index, sent, "amax", include_self=False)

    def _place(self, slots: Slots) -> Tensor:
        if slots not in self._places:
            slot = self.call.job.ids(slots.ids, Rows.EDGE)[self.spans[Rows.EDGE]]
            self._places[slots] = slot.add(self.parent, alpha=slots.arity)
        return self._places[slots]

    def _given(self, value: Value) -> Tensor:
        job, source = self.call.job, value.detail
        if value.op != "source":
            return job.like.new_full(
                (1, 1), source if value.op == "constant" else job.numbers[source]
            )
        if source.access == "mask":
            return job.masks[self.stage][source.slot]
        matrix = self.call.sources[source].view(-1, value.size)
        if source.access == "ids":
            return matrix[self.spans[value.rows]]
        return matrix if source.access == "shared" else matrix.index_select(0, self.index(source))
