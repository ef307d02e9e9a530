"""Runs a program in torch operations, on any device, with no wait for the host."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor

from gtree.compiler.executors.job import Job
from gtree.compiler.executors.sweep import Tensors
from gtree.compiler.executors.torch.frames import GIVEN, Call, Frame, add_outer
from gtree.compiler.executors.torch.loop import Loop, level_frames, split
from gtree.compiler.program.language import Rows, Source, Value
from gtree.compiler.program.passes import cut, operands
from gtree.compiler.program.program import Backward, Program
from gtree.graph.routes import Inboxes


def torch_engine(job: Job) -> "TorchEngine":
    return TorchEngine(job) if job.like.itemsize > 2 else _InFloat32(job)


class TorchEngine:
    def __init__(self, job: Job) -> None:
        self.job, self.program, self.schedule = job, job.program, job.schedule

    def forward(self, like: Tensor, sources: Any, training: bool) -> tuple[Tensors, Tensors]:
        program, schedule = self.program, self.schedule
        saved, before, read, loop = self._plan(_plan_forward, self.job.needs if training else ())
        leaves, inner = self._stages(sources)
        states = [like.new_empty(schedule.num_nodes, size) for size in program.sizes]

        leaves.compute(program.leaf.values, {*saved[0], *operands([], program.leaf.results)})
        for k, state in leaves.results(program.leaf.results, Rows.NODE).items():
            states[k][: schedule.num_leaves] = state
        leaves.values = {value: leaves.values[value] for value in saved[0]}
        inner.compute(before, read)
        loop.run(inner, states)

        kept = (*map(leaves.values.get, saved[0]), *map(inner.values.get, saved[1]))
        inner.values.clear()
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

        def fetch_seeds(frame: Frame) -> None:
            for value in found[frame.stage].values:
                if value.op == "seed":
                    frame.values[value] = seeds[value.detail][frame.spans[Rows.NODE]]

        before, read, loop, later, after = self._plan(_plan_backward, self.job.needs)
        inner.compute(before, read | later)
        fetch_seeds(inner)
        loop.run(inner, seeds)
        inner.values = {value: rows for value, rows in inner.values.items() if value in later}

        wanted = zip(self.program.sources, sources, self.job.needs, strict=True)
        grads = {source: torch.zeros_like(tensor) for source, tensor, need in wanted if need}
        for stage, values in ((1, after), (0, found[0].values)):
            fetch_seeds(frames[stage])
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
        pieces = {  # Slicing a tensor of all levels at each level would cost a full-size gradient.
            value: split(inner.read(value.whole, value.rows), value.rows, schedule)
            for value in operands(loop, program.inner.results) - set(loop)
        }
        for level, frame in enumerate(level_frames(inner.call), start=1):
            frame.values = {value: own[level - 1] for value, own in pieces.items()}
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

    def _plan(self, make: Callable[..., Any], needs: tuple[bool, ...]) -> Any:
        plans = self.program.plans
        if (make, needs) not in plans:
            plans[make, needs] = make(self.program, needs)
        return plans[make, needs]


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


def _plan_forward(program: Program, needs: tuple[bool, ...]) -> tuple[Any, ...]:
    """What each stage saves, the values before the loop, those of them that stay, and the loop."""
    saved = [_to_save(backward) for backward in program.backward(needs)] if needs else [[], []]
    before, values, _ = cut(program.inner.values, program.inner.results)
    loop = Loop(values, program.inner.results, set(saved[1]), backwards=False)
    return saved, before, {*saved[1], *operands(values, program.inner.results)}, loop


def _plan_backward(program: Program, needs: tuple[bool, ...]) -> tuple[Any, ...]:
    """The values before the loop, what it reads, the loop, what is read later, and what is left."""
    backward = program.backward(needs)[1]
    before, values, after = cut(backward.values, backward.states)
    later = operands(after, []) | _deferred(backward)
    loop = Loop(values, backward.states, later, backwards=True)
    return before, operands(values, backward.states), loop, later, after


def _to_save(backward: Backward) -> list[Value]:
    return sorted((v for v in backward.saved if v.op not in GIVEN), key=lambda value: value.first)


def _deferred(backward: Backward) -> set[Value]:
    """What the gradients of sources and weights read."""
    factors = {ref.value for outer in backward.weights for ref in (outer.left, outer.right)}
    return factors | operands([], backward.sources)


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
