"""The instructions that the CPU's kernel interprets.

An instruction works on some rows: the nodes of a task, the edges into them, or the edges out of
them. It has a result and up to three operands, and each of those finds its row ``r`` at::

    areas[area] + offset + pitch * (then[via[r]] - origin) + slot_pitch * slot[r]

An *area* is a block of memory, and ``areas`` has their addresses in one call. ``via``, ``then`` and
``slot`` name areas that hold integers, and are 0 where there is none. For example, edge ``r`` finds
its child's input with ``via`` the child's position, and ``then`` the node at each position. All
distances are in bytes.
"""

from typing import NamedTuple

import numpy as np

from gtree.compiler.executors.cpu.kernel.functions import FUNCTIONS

_OTHERS = "sum", "top", "product", "unpacked", "dots", "chosen_outer", "outer", "pack"
OPS = {name: op for op, name in enumerate([*FUNCTIONS, *_OTHERS])}
SUM, TOP, PRODUCT, UNPACKED, DOTS, CHOSEN_OUTER, OUTER, PACK = range(len(FUNCTIONS), len(OPS))
"""``sum`` and ``top`` give the sum and the maximum of each group. ``product``, ``unpacked`` and
``dots`` multiply by a weight that is packed, stored as it is used, or stored transposed. The last
two take a matrix for each row if their fourth operand has rows. See ``products`` and ``outer``.
"""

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
    """The number of rows of a weight's block."""
    flag: int = 0
    """For a product, whether it has an addend. For ``outer``, whether it is the last term of its
    sum. For ``pack``, whether the weight is stored transposed.
    """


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
    """What one thread does at a time: some instructions of the tape, for a range of positions."""

    first_instruction: int
    end_instruction: int
    first_node: int
    end_node: int
    after: int
    """How many tasks must be done before this one starts."""


def record(kind: type) -> np.dtype:
    return np.dtype([(name, np.int64) for name in kind._fields])  # type: ignore[attr-defined]
