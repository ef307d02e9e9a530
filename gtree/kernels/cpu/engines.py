"""Allocates what the numba kernels read and write, and calls them."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from gtree.graph.plan import numpy_plan
from gtree.kernels.compiler.job import Job
from gtree.kernels.compiler.language import Rows
from gtree.kernels.cpu import surnn, tapes, workspace
from gtree.kernels.cpu.assembler import INDICES, Assembler, Tape
from gtree.kernels.cpu.interpreter import cut_tasks, interpret
from gtree.kernels.cpu.products import OUTER_SCRATCH
from gtree.kernels.cpu.tape import CHUNK
from gtree.kernels.cpu.team import leaves_cores_idle, team_size
from gtree.kernels.sweep import Tensors
from gtree.kernels.weights import SURNNWeights

__all__ = ["SURNN", "Interpreted", "leaves_cores_idle", "load"]

_MOST_HOISTED = 2048
"""With more inner nodes, most levels are large enough for their products to run at full speed."""
_TYPES = {torch.float32: np.float32, torch.float64: np.float64}


def load(kernel: str, dtype: torch.dtype) -> None:
    """Compile ``"interpreter"`` or ``"surnn"`` for a type, or load it from numba's cache."""
    if kernel == "surnn":
        nothing = np.zeros((1, 0), _TYPES[dtype])
        surnn.forward(np.zeros((0, 2), np.int64), np.zeros(0, np.int64), nothing, nothing)
        return
    tape, plan = (
        Assembler(cast(Any, None), dtype.itemsize).finish(),
        numpy_plan(np.zeros((2, 0), np.int64), 0),
    )
    tasks = cut_tasks(tape.stretches, plan.level_start, plan.in_start, 1)[0]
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
            (like.new_empty if source.access in tapes.WRITTEN else like.new_zeros)(tensor.shape)
            if need
            else None
            for source, tensor, need in zip(
                self.job.program.sources, sources, self.job.needs, strict=True
            )
        ]
        # A hook on saved tensors may hand them back in another layout.
        saved, sources = (tuple(t.contiguous() for t in own) for own in (saved, sources))
        given = [grad if grad is None else grad.resolve_neg().contiguous() for grad in upstream]
        self._run(tape, saved, source=sources, upstream=given, grad=grads)
        return None, *grads

    def _tape(self, assemble: Any, *more: Any) -> Tape:
        program, key = self.job.program, (assemble, *self._key, *more)
        if key not in program.plans:
            program.plans[key] = assemble(program, *key[1:])
        return program.plans[key]

    def _run(self, tape: Tape, saved: Tensors, **tensors: Any) -> None:
        job, plan, size = self.job, self.job.schedule.plan, self.job.like.itemsize
        threads = team_size(job.schedule.num_nodes * tape.packed // size)
        tasks, *block = cut_tasks(tape.stretches, plan.level_start, plan.in_start, threads)
        numbers = [job.numbers[c] if type(c) is int else c for c in tape.homes.constants]
        with np.errstate(over="ignore"):
            constants = np.array(numbers, _TYPES[job.like.dtype])

        known = {area: tensor for (area, _), tensor in zip(_saved(tape), saved, strict=True)}
        shared, own, areas = [0], [0], []
        for area in tape.areas:
            kind = area[0]
            if kind in tensors or kind in ("saved", "ids", "mask"):
                areas.append((0, self._tensor(area, tensors, known).data_ptr()))
            elif kind == "constants":
                areas.append((0, constants.ctypes.data))
            else:
                ends = own if kind in ("scratch", "outer") else shared
                areas.append((1 + (ends is own), ends[-1]))
                ends.append(ends[-1] + -(-self._bytes(area, tape, block) // 64) * 64)
        memory = workspace.borrow(shared[-1] + threads * own[-1])
        starts = 0, memory.data_ptr(), memory.data_ptr() + shared[-1]
        addresses = [starts[part] + offset for part, offset in areas]
        _interpret(threads, tape, tasks, plan, addresses, own[-1], constants)

    def _tensor(self, area: Any, tensors: dict[str, Any], saved: dict[Any, Tensor]) -> Tensor:
        if area[0] == "ids":
            return self.job.ids(area[1], area[1].rows)
        if area[0] == "mask":
            return self.job.masks[area[1]][area[3]]
        return saved[area] if area[0] == "saved" else tensors[area[0]][area[1]]

    def _bytes(self, area: Any, tape: Tape, block: list[int]) -> int:
        """Of an area in the workspace."""
        if area[0] in ("packed", "outer"):
            return tape.packed if area[0] == "packed" else OUTER_SCRATCH
        if area[0] == "scratch":
            rows = block[area[1] - Rows.NODE]
        else:
            rows = self._counts[area[1:] if area[0] == "kept" else (1, Rows.EDGE)]
        return rows * tape.homes.pitches[area] * self.job.like.itemsize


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
