"""Runs a compiled function on torch's own OpenMP threads.

A second pool would fight with torch's, whose threads spin for a while after each operation.

Work comes in phases, such as the levels of a tree, and each phase in tasks. Threads draw tickets
for the tasks in order, and start one when all tasks of earlier phases are done. So any number of
threads gives the same bits, and none waits for a thread that has no work.
"""

import ctypes
import os
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from gtree.compiler.executors.cpu.kernel.vector import OPTIONS, helper
from gtree.compiler.private_torch import LIBRARY
from gtree.graph.jit import compiled

_LITTLE_WORK = 1_000_000
"""Fewer multiplications than this cost less than moving their data between cores."""

# The threads share a *board* of counters, each in a row of its own, which is one cache line.
_TICKETS, _DONE, _ARRIVED = range(3)

_INT, _VOID = ir.IntType(32), ir.VoidType()
_YIELD = "sched_yield" if os.name == "posix" else "SwitchToThread"

# GNU's, LLVM's and Intel's runtimes all have this entry. Without it, one thread does the work.
_entry = getattr(ctypes.CDLL(LIBRARY), "GOMP_parallel", None)
_start_team = ctypes.cast(_entry, ctypes.c_void_p).value if _entry else 0


def _stay_alone() -> None:
    global _start_team
    _start_team = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stay_alone)  # A forked child has lost the pool's threads.


def leaves_cores_idle() -> bool:
    """Whether torch has several threads, and no team can be made of them."""
    return _entry is None and torch.get_num_threads() > 1


def team_size(work: int) -> int:
    """One thread or all of torch's: GNU's runtime would end those that a smaller team leaves."""
    return torch.get_num_threads() if _start_team and work > _LITTLE_WORK else 1


def on_team(worker: Callable[..., None]) -> Callable[..., None]:
    """Turn ``worker(board, *arguments)`` into ``run(threads, *arguments)``, for Python to call."""
    # A copy of _start with globals of its own: numba cannot cache a closure over an intrinsic.
    names = {"_launch": _launcher(helper(worker)), "__name__": __name__}
    entry: Any = FunctionType(_start.__code__, names)
    entry.__qualname__ = f"{worker.__module__.rpartition('.')[2]}_{worker.__name__}"
    entry = compiled(entry, **OPTIONS)

    def run(threads: int, *arguments: Any) -> None:
        entry(_start_team, threads, (np.zeros((3, 8), np.int64), *arguments))

    return run


def _start(team: int, threads: int, job: Any) -> None:
    _launch(team, threads, job)  # type: ignore[name-defined]  # noqa: F821


def _launcher(worker: Any) -> Any:
    @intrinsic
    def launch(typing: Any, team: Any, threads: Any, job: Any) -> Any:
        worker.compile(tuple(job))
        built = worker.overloads[tuple(job)]

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            shared = cgutils.alloca_once_value(builder, arguments[2])
            body = ir.Function(builder.module, ir.FunctionType(_VOID, [shared.type]), "body")
            body.linkage = "internal"
            inner = ir.IRBuilder(body.append_basic_block())
            context.add_linking_libs([built.library])
            values = cgutils.unpack_tuple(inner, inner.load(body.args[0]))
            context.call_internal_no_propagate(inner, built.fndesc, built.signature, values)
            inner.ret_void()

            count = builder.trunc(arguments[1], _INT)
            kind = ir.FunctionType(_VOID, [body.type, shared.type, _INT, _INT]).as_pointer()
            with builder.if_else(builder.icmp_signed(">", count, _INT(1))) as (several, one):
                with several:
                    builder.call(
                        builder.inttoptr(arguments[0], kind), [body, shared, count, _INT(0)]
                    )
                with one:
                    builder.call(body, [shared])

        return types.none(team, threads, job), lower

    return launch


def _external(builder: Any, name: str, *arguments: Any) -> None:
    kind = ir.FunctionType(_VOID, [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _atomic(emit: Callable[[Any, Any], Any]) -> Any:
    @intrinsic
    def operation(typing: Any, board: Any, row: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array = context.make_array(board)(context, builder, arguments[0])
            place = [arguments[1], arguments[1].type(0)]
            return emit(
                builder, cgutils.get_item_pointer(context, builder, board, array, place, True)
            )

        return types.int64(board, types.intp), lower

    return operation


_count = _atomic(lambda builder, at: builder.atomic_rmw("add", at, ir.IntType(64)(1), "acq_rel"))
_read = _atomic(lambda builder, at: builder.load_atomic(at, "acquire", 8))


@intrinsic
def _give_way(typing: Any) -> Any:
    return types.none(), lambda context, builder, *_: _external(builder, _YIELD)


@helper
def join(board: Any) -> int:
    """Return this thread's number."""
    return _count(board, _ARRIVED)


@helper
def draw(board: Any) -> int:
    """Return the number of the next task that no thread has."""
    return _count(board, _TICKETS)


@helper
def wait(board: Any, done: int) -> None:
    spins = 0
    while _read(board, _DONE) < done:
        spins += 1
        if spins > 20_000:  # The thread that is awaited may need this core.
            _give_way()


@helper
def finish(board: Any) -> None:
    _count(board, _DONE)
