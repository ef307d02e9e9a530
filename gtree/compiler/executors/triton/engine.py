"""Allocates what the generated kernels read and write, and launches them."""

import math
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, reduce
from operator import getitem
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
import triton
from torch import Tensor

from gtree.compiler import private_torch
from gtree.compiler.executors.job import Job
from gtree.compiler.executors.sweep import Tensors
from gtree.compiler.executors.triton import render
from gtree.compiler.executors.triton.kernels import IS_INTERPRETED, OPTIONS, as_kernel, interpreting
from gtree.compiler.executors.triton.memory import Buffer
from gtree.compiler.executors.triton.render import SPREAD, SUM, WALK, Rendered
from gtree.compiler.executors.triton.tiles import TILE, deal
from gtree.graph import Schedule
from gtree.graph.transfer import to_device

_ROWS_OF_A_PART = 1024
"""The gradient of a weight is cut into parts of at least so many rows, to keep a device busy."""


@cache
def obstacle(device: torch.device) -> str | None:
    """Why the kernels cannot run on this device, or ``None``."""
    if IS_INTERPRETED:  # On a GPU, auto would spend minutes on finding the interpreter slower.
        return None if device.type == "cpu" else f"TRITON_INTERPRET=1 and a tensor on {device}"
    if device.type != "cuda":
        return f"a tensor on {device}"
    if torch.version.hip or torch.cuda.get_device_capability(device) < (8, 0):
        return "a GPU other than NVIDIA's from Ampere on"
    try:
        triton.runtime.driver.active.get_current_target()
    except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
        return f"a machine where Triton does not start ({error})"
    return None


def precision_of(dtype: torch.dtype) -> str:
    """How products are rounded, if their operands are meant to have this type."""
    if dtype != torch.float32:
        return str(dtype).removeprefix("torch.")
    return "tf32" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "ieee"


@cache
def _programs(device: torch.device) -> int:
    """How many run at once."""
    return 4 if IS_INTERPRETED else torch.cuda.get_device_properties(device).multi_processor_count


def launch(kernel: Rendered, grid: tuple[int, ...], arguments: list[Any]) -> None:
    as_kernel(kernel.text)[grid](*arguments, **OPTIONS)


class _Launch(NamedTuple):
    step: int
    first_walk: int
    grid: tuple[int, ...]


class _Graph(NamedTuple):
    """A schedule as the kernels read it, and the launches that cover its nodes."""

    table: Tensor
    counts: dict[str, int]
    spread: _Launch
    walks: list[_Launch]


_graphs: "WeakKeyDictionary[Schedule, _Graph]" = WeakKeyDictionary()
"""So that layers which share a schedule also share its tiles."""


def _send(schedule: Schedule, device: torch.device) -> _Graph:
    """All arrays go to the device in one copy."""
    tiles, starts, launches = deal(schedule.plan, _programs(device))
    leaves, nodes = schedule.num_leaves, schedule.num_nodes
    sizes = leaves, nodes, schedule.num_edges, len(starts) - 1
    arrays = (getattr(schedule.plan, name) for name in render.ARRAYS)
    return _Graph(
        to_device([np.array(sizes), *arrays, starts, tiles.ravel()], device),
        dict(zip(render.COUNTS, sizes, strict=True)) | {"0": 0, "1": 1},
        _Launch(SPREAD, 0, (math.ceil(leaves / TILE) + math.ceil((nodes - leaves) / TILE),)),
        [_Launch(WALK, first, (end - first,)) for first, end in launches],
    )


class TritonEngine:
    """The kernels compute in float32, whatever the call's type.

    Args:
        products: The type to which the operands of matrix products are rounded.
    """

    def __init__(self, job: Job, products: torch.dtype) -> None:
        self.job, self.precision, self.device = job, precision_of(products), job.like.device
        if job.schedule not in _graphs:
            _graphs[job.schedule] = _send(job.schedule, self.device)
        self.graph, self.counts, self.spread, self.walks = _graphs[job.schedule]

    def forward(self, like: Tensor, sources: Any, training: bool) -> tuple[Tensors, Tensors]:
        job = self.job
        kernel = self._kernel(render.forward_kernel, job.needs if training else ())
        outputs = [self._empty(self.counts["nodes"], size) for size in job.program.sizes]
        given = {"saved": self._new(kernel.saved), "work": self._new(kernel.work)}
        if ("ids_fit",) in kernel.arguments:
            given["ids_fit"] = torch.ones(1, dtype=torch.float32, device=self.device)
        self._launch(kernel, [self.spread, *self.walks], source=sources, output=outputs, **given)
        if "ids_fit" in given:
            private_torch.assert_on_device(
                given["ids_fit"], "A tree layer got an id outside its table, or outside its slots."
            )
        return tuple(output.to(like.dtype) for output in outputs), (given["saved"],)

    def backward(
        self, like: Tensor, sources: Any, saved: Tensors, upstream: Tensors, needed: Any
    ) -> Tensors:
        job, counts = self.job, self.counts
        kernel = self._kernel(render.backward_kernel, job.needs)
        sizes, blocks = kernel.sums.sizes, kernel.sums.blocks
        rows = max(counts["nodes"], counts["edges"])
        parts = min(rows // _ROWS_OF_A_PART, 2 * _programs(self.device) // (blocks or 1))
        sums = self._empty(max(parts, 1), sum(sizes.values()))
        work, grads = self._new(kernel.work), self._new(kernel.grads, torch.zeros)
        self._launch(
            kernel,
            [*self.walks[::-1], self.spread, _Launch(SUM, 0, (blocks, len(sums)))],
            # A hook on saved tensors may hand them back in another layout.
            source=[source.contiguous() for source in sources],
            saved=saved[0].contiguous(),
            upstream=[
                like if grad is None else grad.resolve_neg().contiguous() for grad in upstream
            ],
            is_given=[int(grad is not None) for grad in upstream],
            work=work,
            grads=grads,
            sums=sums,
        )
        self._add_repeated_rows(kernel, work, grads)
        sums = (sums.sum(0) if len(sums) > 1 else sums[0]).to(like.dtype)
        found = self._pieces(kernel.grads, grads.to(like.dtype))
        found |= zip(sizes, sums.split_with_sizes(list(sizes.values())), strict=True)
        return None, *(
            found[source].view(tensor.shape) if source in found else None
            for source, tensor in zip(job.program.sources, sources, strict=True)
        )

    def lines(self) -> int:
        """The length of the kernels that this job needs."""
        needs = self.job.needs if any(self.job.needs) else ()
        kinds = (
            (render.forward_kernel, render.backward_kernel) if needs else (render.forward_kernel,)
        )
        return sum(self._kernel(make, needs).text.count("\n") for make in kinds)

    def _add_repeated_rows(self, kernel: Rendered, work: Tensor, grads: Tensor) -> None:
        """The gradients of tables and of the children's inputs."""
        keys: list[Any] = [k for k in kernel.work.matrices if type(k) is tuple and k[0] == "to_add"]
        if not keys:
            return
        rows, totals = self._pieces(kernel.work, work), self._pieces(kernel.grads, grads)
        for key in keys:
            matrix, source = kernel.work.matrices[key], key[2]
            index = self.job.rows(source)[matrix.span.of(self.counts)]
            total = totals[source].view(-1, matrix.columns)
            total.index_add_(0, index, rows[key].view(-1, matrix.columns))

    def _kernel(self, make: Callable[..., Rendered], needs: tuple[bool, ...]) -> Rendered:
        plans, key = self.job.program.plans, (make, needs, self.precision)
        if key not in plans:
            plans[key] = make(self.job.program, needs, self.precision)
        return plans[key]

    def _empty(self, *shape: int) -> Tensor:
        return torch.empty(shape, dtype=torch.float32, device=self.device)

    def _new(self, buffer: Buffer, make: Callable[..., Tensor] = torch.empty) -> Tensor:
        return make(sum(buffer.sizes(self.counts)), dtype=torch.float32, device=self.device)

    def _pieces(self, buffer: Buffer, tensor: Tensor) -> dict[Any, Tensor]:
        pieces = tensor.split_with_sizes(buffer.sizes(self.counts))
        return dict(zip(buffer.matrices, pieces, strict=True))

    def _launch(self, kernel: Rendered, launches: list[_Launch], **given: Any) -> None:
        job = self.job
        given |= {"graph": self.graph, "step": 0, "first_walk": 0}
        given |= {"mask": job.masks, "number": job.numbers}
        arguments: list[Any] = []
        for kind, *details in kernel.arguments:
            if kind == "ids":
                arguments.append(job.ids(details[0], details[0].rows).contiguous())
            else:
                arguments.append(reduce(getitem, details, given[kind]))
        places = kernel.arguments.index(("step",)), kernel.arguments.index(("first_walk",))
        with ExitStack() as context:
            if IS_INTERPRETED:  # What the interpreter does with tensors is no part of the call.
                context.enter_context(private_torch.plain_torch())
                context.enter_context(interpreting())
            else:
                context.enter_context(torch.cuda.device(self.device))
            for step, first_walk, grid in launches:
                arguments[places[0]], arguments[places[1]] = step, first_walk
                if grid[0]:
                    launch(kernel, grid, arguments)
