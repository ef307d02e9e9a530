"""Allocates what the numba kernels read and write, and calls them."""

import time
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from gtree.compiler.executors.cpu import surnn, tapes, workspace
from gtree.compiler.executors.cpu.assembler import INDICES, Assembler, Tape
from gtree.compiler.executors.cpu.interpreter import cut_tasks, interpret
from gtree.compiler.executors.cpu.products import outer_scratch
from gtree.compiler.executors.cpu.tape import CHUNK
from gtree.compiler.executors.cpu.team import leaves_cores_idle, team_size
from gtree.compiler.executors.job import Job
from gtree.compiler.executors.sweep import Tensors
from gtree.compiler.handwritten.weights import SURNNWeights
from gtree.compiler.private_torch import graph_is_retained
from gtree.compiler.program.language import Rows
from gtree.graph.plan import numpy_plan

__all__ = ["SURNN", "Interpreted", "leaves_cores_idle", "load"]

_MOST_HOISTED = 2048
"""With more inner nodes, most levels are large enough for their products to run at full speed."""
_PARTS = {"kept": 0, "packed": 1, "edge_grad": 1, "scratch": 2, "outer": 3}
"""Where in the workspace an area lies. The last part is used last, and lies over 1 and 2."""
_TYPES = {torch.float32: np.float32, torch.float64: np.float64}


def load(kernel: str, dtype: torch.dtype) -> None:
    """Compile ``"interpreter"`` or ``"surnn"`` for a type, or load it from numba's cache."""
    if kernel == "surnn":
        nothing = np.zeros((1, 0), _TYPES[dtype])
        surnn.forward(np.zeros((0, 2), np.int64), np.zeros(0, np.int64), nothing, nothing)
        return
    tape = Assembler(cast(Any, SimpleNamespace(pitches={})), dtype.itemsize).finish()
    plan = numpy_plan(np.zeros((2, 0), np.int64), 0)
    tasks = cut_tasks(tape.stretches, plan.level_start, plan.in_start, 1, 1)[0]
    _interpret(1, tape, tasks, plan, [], 0, np.zeros(0, _TYPES[dtype]))


def _interpret(
    threads: int, tape: Tape, tasks: Any, plan: Any, areas: list[int], apart: int, like: Any
) -> None:
    indices = tuple(getattr(plan, name) for name in INDICES)
    graph = indices, plan.in_start, plan.out_start, int(plan.level_start[1])
    table, places = (
        np.array([0] * (1 + len(INDICES)) + areas),
        np.empty((threads, 4, CHUNK), np.int64),
    )
    interpret(threads, tape.code, tasks, graph, (table, places, apart, like))


class Interpreted:
    """Runs a program's tapes."""

    def __init__(self, job: Job) -> None:
        self.job, schedule = job, job.schedule
        inner = schedule.num_nodes - schedule.num_leaves
        self._key = job.like.itemsize, job.needs if any(job.needs) else (), inner <= _MOST_HOISTED
        self._counts = {
            (0, Rows.NODE): schedule.num_leaves,
            (0, Rows.EDGE): 0,
            (1, Rows.NODE): inner,
            (1, Rows.EDGE): schedule.num_edges,
        }

    def forward(self, like: Tensor, sources: Any, training: bool) -> tuple[Tensors, Tensors]:
        tape, nodes = self._tape(tapes.forward_tape), self.job.schedule.num_nodes
        states = tuple(like.new_empty(nodes, size) for size in self.job.program.sizes)
        saved = tuple(like.new_empty(self._counts[area[1:]], pitch) for area, pitch in _saved(tape))
        self._run(tape, saved, source=sources, state=states)
        return states, saved

    def backward(
        self, like: Tensor, sources: Any, saved: Tensors, upstream: Tensors, needed: Any
    ) -> Tensors:
        tape = self._tape(tapes.backward_tape, tuple(grad is not None for grad in upstream))
        grads = [
            self._gradient(tape, i, sources[i]) if need else None
            for i, need in enumerate(self.job.needs)
        ]
        if graph_is_retained():  # The tape writes over what it has read.
            saved = tuple(tensor.clone() for tensor in saved)
        # A hook on saved tensors may hand them back in another layout.
        saved, sources = (tuple(t.contiguous() for t in own) for own in (saved, sources))
        given = [grad if grad is None else grad.resolve_neg().contiguous() for grad in upstream]
        self._run(tape, saved, source=sources, upstream=given, grad=grads)
        return None, *grads

    def _gradient(self, tape: Tape, i: int, source: Tensor) -> Tensor:
        """A weight's gradient is written last. Until then its memory holds the weight's panels."""
        like = self.job.like
        if self.job.program.sources[i].access not in tapes.WRITTEN:
            return like.new_zeros(source.shape)
        if i not in tape.packed:
            return like.new_empty(source.shape)
        room = max(source.numel(), tape.packed[i] // like.itemsize)
        return like.new_empty(room).resize_(source.shape)

    def _tape(self, assemble: Any, *more: Any) -> Tape:
        program, key = self.job.program, (assemble, *self._key, *more)
        if key not in program.plans:
            program.plans[key] = assemble(program, *key[1:])
        return program.plans[key]

    def _run(self, tape: Tape, saved: Tensors, **tensors: Any) -> None:
        job, plan, size = self.job, self.job.schedule.plan, self.job.like.itemsize
        work = job.schedule.num_nodes * sum(tape.packed.values()) // size
        threads = tape.pace.threads(team := team_size(work), work, time.perf_counter())
        tasks, *block = cut_tasks(
            tape.stretches, plan.level_start, plan.in_start, threads, tape.block
        )
        numbers = [job.numbers[c] if type(c) is int else c for c in tape.homes.constants]
        with np.errstate(over="ignore"):
            constants = np.array(numbers, _TYPES[job.like.dtype])

        tensors["saved"] = {area: own for (area, _), own in zip(_saved(tape), saved, strict=True)}
        ends, places = [0] * 4, list[tuple[int | None, int]]()
        for area in tape.areas:
            if area[0] == "constants":
                places.append((None, constants.ctypes.data))
            elif (tensor := self._tensor(area, tensors)) is not None:
                places.append((None, tensor.data_ptr()))
            else:
                part = _PARTS[area[0]]
                places.append((part, ends[part]))
                ends[part] += -(-self._bytes(area, tape, block) // 64) * 64
        kept, early, scratch, late = ends
        memory = workspace.borrow(kept + max(early + threads * scratch, threads * late))
        starts = [memory.data_ptr() + start for start in (0, kept, kept + early, kept)]
        addresses = [at if part is None else starts[part] + at for part, at in places]
        started = time.perf_counter()
        _interpret(threads, tape, tasks, plan, addresses, scratch, constants)
        if team > 1:
            tape.pace.note(threads, work, started, time.perf_counter())

    def _tensor(self, area: Any, tensors: dict[str, Any]) -> Tensor | None:
        """The tensor that is this area, unless it lies in the workspace."""
        kind = area[0]
        if kind == "ids":
            return self.job.ids(area[1], area[1].rows)
        if kind == "mask":
            return self.job.masks[area[1]][area[3]]
        own = tensors.get("grad" if kind == "packed" else kind)
        return None if own is None else own[area if kind == "saved" else area[1]]

    def _bytes(self, area: Any, tape: Tape, block: list[int]) -> int:
        """Of an area in the workspace."""
        size = self.job.like.itemsize
        if area[0] in ("packed", "outer"):
            return tape.packed[area[1]] if area[0] == "packed" else outer_scratch(size)
        if area[0] == "scratch":
            rows = block[area[1] - Rows.NODE]
        else:
            rows = self._counts[area[1:] if area[0] == "kept" else (1, Rows.EDGE)]
        return rows * tape.homes.pitches[area] * size


def _saved(tape: Tape) -> list[tuple[Any, int]]:
    return [(area, pitch) for area, pitch in tape.homes.pitches.items() if area[0] == "saved"]


def view(tensor: Tensor) -> Any:
    return tensor.contiguous().numpy()


@dataclass
class SURNN:
    slots: Tensor
    rows: Tensor

    def forward(self, x: Tensor, w: SURNNWeights, training: bool) -> tuple[Tensors, Tensors]:
        is_used = torch.bincount(self.rows, minlength=len(w.D)) > 0
        used, pair = is_used.nonzero().flatten(), is_used.cumsum(0)[self.rows] - 1
        M = w.D.index_select(0, used).add_(torch.cat([w.W, w.b.unsqueeze(1)], 1))
        M, h = M.mT.contiguous(), x.new_empty(len(x) + len(pair) + 1, x.size(1))
        h[: len(x)], h[-1] = x, 0
        surnn.forward(view(self.slots), view(pair), view(M.flatten(0, 1)), view(h))
        return (h[:-1],), (used, pair, M, h)

    def backward(
        self,
        x: Tensor,
        w: SURNNWeights,
        saved: Tensors,
        upstream: Tensors,
        needed: tuple[bool, ...],
    ) -> Tensors:
        used, pair, M, h = saved
        dh, dM = torch.zeros_like(h), torch.zeros_like(M)
        if upstream[0] is not None:
            dh[:-1] = upstream[0]
        arrays = self.slots, pair, M.flatten(0, 1), h, dh, dM.flatten(0, 1)
        surnn.backward(*map(view, arrays))
        dD, shared = torch.zeros_like(w.D).index_copy_(0, used, dM.mT), dM.sum(0).T
        dD[0] = 0
        return dh[: len(x)], shared[:, :-1], shared[:, -1], dD
