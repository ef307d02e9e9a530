"""Allocates what the numba kernel reads and writes, and calls it."""

import time
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtree.compiler.executors.cpu import tapes, workspace
from gtree.compiler.executors.cpu.assembler import INDICES, Tape
from gtree.compiler.executors.cpu.kernel.interpreter import PLACES, cut_tasks, interpret
from gtree.compiler.executors.cpu.kernel.tape import Instruction, Operand, record
from gtree.compiler.executors.cpu.kernel.team import leaves_cores_idle, team_size
from gtree.compiler.executors.job import Job
from gtree.compiler.executors.sweep import Tensors
from gtree.compiler.private_torch import graph_is_retained
from gtree.graph.plan import numpy_plan

__all__ = ["Interpreted", "leaves_cores_idle", "load"]

_MOST_UNPACKED = 128
"""With more nodes, packing the weights pays."""
_MOST_HOISTED = 1024
"""With more inner nodes, most levels are large enough for their products to run at full speed."""
_TYPES = {torch.float32: np.float32, torch.float64: np.float64}
_indices = attrgetter(*INDICES)


def load(dtype: torch.dtype) -> None:
    """Compile the kernel for a type, or load it from numba's cache."""
    code = np.zeros(0, record(Instruction)), np.zeros((0, 4), record(Operand))
    plan, areas = numpy_plan(np.zeros((2, 0), np.int64), 0), np.zeros(1 + len(INDICES), np.int64)
    tasks = cut_tasks(np.zeros((0, 4), np.int64), plan.level_start, plan.in_start, 1, 1)[0]
    memory = areas, np.empty((1, *PLACES), np.int64), 0, np.zeros(0, _TYPES[dtype])
    interpret(1, code, tasks, (_indices(plan), plan.in_start, plan.out_start, 0), memory)


class Interpreted:
    """Runs a program's tapes."""

    def __init__(self, job: Job) -> None:
        self.job, nodes, leaves = job, job.schedule.num_nodes, job.schedule.num_leaves
        self._counts = leaves, nodes - leaves, job.schedule.num_edges
        needs, hoists = job.needs if any(job.needs) else (), nodes - leaves <= _MOST_HOISTED
        self._options = job.like.itemsize, needs, nodes > _MOST_UNPACKED, hoists

    def forward(self, like: Tensor, sources: Any, training: bool) -> tuple[Tensors, Tensors]:
        tape, nodes = self._tape(tapes.forward_tape), self.job.schedule.num_nodes
        states = tuple(
            [
                workspace.in_huge_pages(like.new_empty(nodes, size))
                for size in self.job.program.sizes
            ]
        )
        saved = workspace.for_saving(like, tape.layout.saved_elements(self._counts))
        self._run(tape, {"saved": saved, "source": sources, "state": states})
        return states, (saved,)

    def backward(
        self, like: Tensor, sources: Any, saved: Tensors, upstream: Tensors, needed: Any
    ) -> Tensors:
        tape = self._tape(tapes.backward_tape, tuple([grad is not None for grad in upstream]))
        sources = [source.contiguous() for source in sources]  # A hook may change their layout.
        grads = [
            self._gradient(tape, i, sources[i]) if need else None
            for i, need in enumerate(self.job.needs)
        ]
        # The tape writes over what it has read.
        tensors: dict[Any, Any] = {
            "saved": (saved[0].clone() if graph_is_retained() else saved[0]).contiguous(),
            "source": sources,
            "upstream": [g if g is None else g.resolve_neg().contiguous() for g in upstream],
            "grad": grads,
        }
        self._run(tape, tensors)
        return None, *grads

    def _gradient(self, tape: Tape, i: int, source: Tensor) -> Tensor:
        """A weight's gradient is written last. Until then its memory holds the weight's panels."""
        if self.job.program.sources[i].access not in tapes.WRITTEN:
            return torch.zeros_like(source)
        if i not in tape.packed:
            return workspace.in_huge_pages(torch.empty_like(source))
        room = max(source.numel(), tape.packed[i] // source.itemsize)
        return source.new_empty(room).resize_(source.shape)

    def _tape(self, assemble: Any, *more: Any) -> Tape:
        plans, key = self.job.program.plans, (assemble, self._options, *more)
        tape = plans.get(key)
        if tape is None:
            tape = plans[key] = assemble(self.job.program, tapes.Options(*self._options), *more)
        return tape

    def _run(self, tape: Tape, tensors: dict[Any, Any]) -> None:
        job, plan = self.job, self.job.schedule.plan
        work = job.schedule.num_nodes * tape.weights
        team = team_size(work)
        threads = 1 if team == 1 else tape.pace.threads(team, work, time.perf_counter())
        tasks, *most = cut_tasks(
            tape.stretches, plan.level_start, plan.in_start, threads, tape.block
        )
        tensors["ids"], (tensors["mask", 0], tensors["mask", 1]) = job.known_ids, job.masks
        (constants, address), counts = tape.layout.constants(job.numbers), (1, *self._counts, *most)
        areas, scratch, _workspace = tape.layout.addresses(tensors, address, counts, threads)
        graph = _indices(plan), plan.in_start, plan.out_start, self._counts[0]
        memory = areas, np.empty((threads, *PLACES), np.int64), scratch, constants
        started = time.perf_counter()
        interpret(threads, tape.code, tasks, graph, memory)
        if team > 1:
            tape.pace.note(threads, work, started, time.perf_counter())
