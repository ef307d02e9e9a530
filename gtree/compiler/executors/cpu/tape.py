"""The instructions that the CPU's kernel interprets.

An instruction works on some rows: the nodes of a task, the edges into them, or the edges out of
them. It has a result and up to three operands, and each of those finds its row ``r`` at::

    areas[area] + offset + pitch * (then[via[r]] - origin) + slot_pitch * slot[r]

``areas`` has the addresses of one call. ``via``, ``then`` and ``slot`` name areas that hold
integers, and are 0 where there is none. All distances are in bytes.
"""

from typing import NamedTuple

import numpy as np

from gtree.compiler.executors.cpu.functions import FUNCTIONS

OPS = {name: op for op, name in enumerate([*FUNCTIONS, "sum", "top", "product", "outer", "pack"])}
SUM, TOP, PRODUCT, OUTER, PACK = range(len(FUNCTIONS), len(OPS))
"""``sum`` and ``top`` reduce each group. The other three are in :mod:`products`."""

NODES, EDGES_IN, EDGES_OUT = range(3)

CALL, INNER, TASK_NODES, TASK_EDGES = range(4)
"""Origins: row 0, the first inner node, or the task's first node or edge. From ``TASK_NODES`` on,
an area is scratch, of which each thread has its own.
"""

CHUNK = 160
"""The most rows whose addresses are worked out at a time."""


class Instruction(NamedTuple):
    op: int
    stage: int
    """0 to work on the leaves among a task's nodes, and 1 on the others."""
    rows: int
    operands: int
    """How many there are, with the result."""
    groups: int
    width: int
    depth: int = 0
    flag: int = 0


class Operand(NamedTuple):
    area: int = 0
    offset: int = 0
    pitch: int = 0
    origin: int = CALL
    via: int = 0
    then: int = 0
    slot: int = 0
    slot_pitch: int = 0
    stride: int = 0
    """From one group to the next."""
    step: int = 1
    """0 if one element stands for the whole group."""


class Task(NamedTuple):
    """A stretch of the tape, for a range of positions."""

    first: int
    last: int
    top: int
    end: int
    after: int
    """How many tasks must be done before this one starts."""


def record(kind: type) -> np.dtype:
    return np.dtype([(name, np.int64) for name in kind._fields])  # type: ignore[attr-defined]
