"""Runs a program in torch operations, on any device, with no wait for the host."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from gtree.compiler.executors.job import Job
from gtree.compiler.executors.sweep import Tensors
from gtree.compiler.executors.torch.frames import GIVEN, Call, Frame, add_outer
from gtree.compiler.program.language import Rows, Source, Value
from gtree.compiler.program.passes import CARRIED, cut, operands
from gtree.compiler.program.program import Backward
from gtree.graph.routes import Inboxes


def torch_engine(job: Job) -> "TorchEngine":
    return TorchEngine(job) if job.like.itemsize > 2 else _InFloat32(job)


class TorchEngine:
    def __init__(self, job: Job) -> None:
        self.job, self.program, self.schedule = job, job.program, job.schedule

    def forward(self, like: Tensor, sources: Any, training: bool) -> tuple[Tensors, Tensors]:
        program, schedule = self.program, self.schedule
        saved = [_to_save(b) for b in program.backward(self.job.needs)] if training else [[], []]
        leaves, inner = self._stages(sources)
        states = [like.new_empty(schedule.num_nodes, size) for size in program.sizes]

        def post(frame: Frame) -> None:
            for k, state in frame.results(program.stages[frame.stage].results, Rows.NODE).items():
                states[k][frame.spans[Rows.NODE]] = state

        def fetch(frame: Frame, values: Iterable[Value]) -> None:
            child = schedule.child[frame.spans[Rows.EDGE]]
            for value in values:
                frame.values[value] = states[value.detail].index_select(0, child)

        leaves.compute(program.leaf.values, {*saved[0], *operands([], program.leaf.results)})
        post(leaves)
        leaves.values = {value: leaves.values[value] for value in saved[0]}

        before, loop, _ = cut(program.inner.values, program.inner.results)
        read, carried = operands(loop, program.inner.results), [v for v in loop if v.op in CARRIED]
        inner.compute(before, {*saved[1], *read})
        pieces: dict[Value, list[Tensor]] = {v: [] for v in loop if v in saved[1] and v.args}
        for frame in self._levels(inner, read - set(loop)):
            fetch(frame, carried)
            frame.compute(loop)
            post(frame)
            for value, own in pieces.items():
                own.append(frame.values[value])
        _join(inner, pieces)
        fetch(inner, (value for value in carried if value in saved[1]))

        kept = (*map(leaves.values.get, saved[0]), *map(inner.values.get, saved[1]))
        return tuple(state.index_select(0, schedule.position) for state in states), kept

    def backward(
        self, like: Tensor, sources: Any, saved: Tensors, upstream: Tensors, needed: Any
    ) -> Tensors:
        schedule, found, stored = self.schedule, self.program.backward(self.job.needs), iter(saved)
        frames = _, inner = self._stages(sources)
        for frame, backward in zip(frames, found, strict=True):
            frame.values = {value: next(stored) for value in _to_save(backward)}
        seeds = [
            like.new_zeros(schedule.num_nodes, size)
            if g is None
            else g.index_select(0, schedule.order)
            for g, size in zip(upstream, self.program.sizes, strict=True)
        ]

        def fetch(frame: Frame, values: Iterable[Value]) -> None:
            for value in values:
                if value.op == "seed":
                    frame.values[value] = seeds[value.detail][frame.spans[Rows.NODE]]

        before, loop, after = cut(found[1].values, found[1].states)
        read, later = operands(loop, found[1].states), operands(after, []) | _deferred(found[1])
        inner.compute(before, read | later)
        pieces: dict[Value, list[Tensor]] = {v: [] for v in loop if v in later and v.args}
        for frame in self._levels(inner, read - set(loop), backwards=True):
            fetch(frame, loop)
            frame.compute(loop)
            child = schedule.child[frame.spans[Rows.EDGE]]
            for k, grad in frame.results(found[1].states, Rows.EDGE).items():
                seeds[k].index_add_(0, child, grad)
            for value, own in pieces.items():
                own.append(frame.values[value])
        inner.values = {value: rows for value, rows in inner.values.items() if value in later}
        _join(inner, pieces, backwards=True)

        wanted = zip(self.program.sources, sources, self.job.needs, strict=True)
        grads = {source: torch.zeros_like(tensor) for source, tensor, need in wanted if need}
        for stage, values in ((1, after), (0, found[0].values)):
            fetch(frames[stage], found[stage].values)
            frames[stage].compute(values, _deferred(found[stage]))
            _add_gradients(frames[stage], found[stage], grads)
            frames[stage].values.clear()
        return None, *map(grads.get, self.program.sources)

    def replay(self, like: Tensor, sources: Any) -> tuple[Tensor, ...]:
        """The states again, under autograd."""
        program, schedule = self.program, self.schedule
        leaves, inner = self._stages(sources)
        inboxes = Inboxes(schedule.routes, [like.new_zeros(0, size) for size in program.sizes])
        leaves.compute(program.leaf.values)
        inboxes.post(0, tuple(leaves.results(program.leaf.results, Rows.NODE).values()))

        before, loop, _ = cut(program.inner.values, program.inner.results)
        inner.compute(before)
        read = operands(loop, program.inner.results) - set(loop)
        for level, frame in enumerate(self._levels(inner, read), start=1):
            edges, arrived = frame.spans[Rows.EDGE], inboxes.take(level)
            order = schedule.arrival[edges] - edges.start
            for value in loop:
                if value.op == "state":
                    frame.values[value] = arrived[value.detail].index_select(0, order)
            frame.compute(loop)
            inboxes.post(level, tuple(frame.results(program.inner.results, Rows.NODE).values()))
        return inboxes.states(schedule.position)

    def _stages(self, sources: Sequence[Tensor]) -> tuple[Frame, Frame]:
        call, schedule, leaves = Call(self.job, sources), self.schedule, self.schedule.num_leaves
        nodes, edges = slice(leaves, schedule.num_nodes), slice(0, schedule.num_edges)
        return (
            Frame(call, 0, slice(0, leaves), slice(0, 0), schedule.parent[:0]),
            Frame(call, 1, nodes, edges, schedule.parent - leaves),
        )

    def _levels(
        self, inner: Frame, values: Iterable[Value], *, backwards: bool = False
    ) -> Iterator[Frame]:
        """A frame for each inner level, with its rows of these values of the whole stage."""
        schedule = self.schedule
        sizes = {Rows.NODE: schedule.level_nodes[1:], Rows.EDGE: schedule.level_edges[1:]}
        nodes = list(pairwise(accumulate(schedule.level_nodes)))
        edges = list(pairwise(accumulate(schedule.level_edges)))
        parents, pieces = schedule.parent_row.split_with_sizes(sizes[Rows.EDGE]), {}
        for value in values:
            whole = inner.read(value.whole, value.rows)
            is_shared = value.rows == Rows.SHARED
            pieces[value] = (
                [whole] * len(nodes) if is_shared else whole.split_with_sizes(sizes[value.rows])
            )
        for i in range(len(nodes))[:: -1 if backwards else 1]:
            frame = Frame(inner.call, 1, slice(*nodes[i]), slice(*edges[i]), parents[i])
            frame.values = {value: own[i] for value, own in pieces.items()}
            yield frame


class _InFloat32(TorchEngine):
    """For the types of 16 bits. torch's own softmax and norms also compute in float32 for them."""

    def __init__(self, job: Job) -> None:
        super().__init__(copy(job))

    def forward(self, like: Tensor, sources: Any, training: bool) -> tuple[Tensors, Tensors]:
        states, saved = super().forward(*self._widen(like, sources), training)
        return tuple(state.to(like.dtype) for state in states), saved

    def backward(
        self, like: Tensor, sources: Any, saved: Tensors, upstream: Tensors, needed: Any
    ) -> Tensors:
        upstream = tuple(grad if grad is None else grad.float() for grad in upstream)
        return super().backward(*self._widen(like, sources), saved, upstream, needed)

    def replay(self, like: Tensor, sources: Any) -> tuple[Tensor, ...]:
        return tuple(state.to(like.dtype) for state in super().replay(*self._widen(like, sources)))

    def _widen(self, like: Tensor, sources: Any) -> tuple[Tensor, list[Tensor]]:
        job = self.job
        job.like, job.masks = like.float(), [[mask.float() for mask in own] for own in job.masks]
        named = zip(self.program.sources, sources, strict=True)
        # 16 bits do not hold every id.
        return job.like, [(job.rows(s) if s.access == "ids" else t).float() for s, t in named]


def _to_save(backward: Backward) -> list[Value]:
    return sorted((v for v in backward.saved if v.op not in GIVEN), key=lambda value: value.first)


def _deferred(backward: Backward) -> set[Value]:
    """What the gradients of sources and weights read."""
    factors = {ref.value for outer in backward.weights for ref in (outer.left, outer.right)}
    return factors | operands([], backward.sources)


def _join(frame: Frame, pieces: dict[Value, list[Tensor]], *, backwards: bool = False) -> None:
    for value, own in pieces.items():
        empty = frame.call.job.like.new_empty(0, value.size)
        frame.values[value] = torch.cat(own[:: -1 if backwards else 1]) if own else empty
        own.clear()


def _add_gradients(frame: Frame, backward: Backward, grads: dict[Source, Tensor]) -> None:
    for outer in backward.weights:
        add_outer(frame, outer, grads[outer.block.source])
    for rows in Rows:
        stores = [store for store in backward.sources if store.target.rows == rows]  # type: ignore[union-attr]
        for source, grad in frame.results(stores, max(rows, Rows.NODE)).items():
            total = grads[source].view(-1, grad.size(1))
            if rows == Rows.SHARED:
                total += grad.sum(0)
            else:
                total.index_add_(0, frame.index(source), grad)
