"""The one kernel that runs every tape, and the cutting of a graph into its tasks."""

from typing import Any

import numpy as np

from gtree.compiler.executors.cpu import team
from gtree.compiler.executors.cpu.memory import address_of, integer
from gtree.compiler.executors.cpu.products import TILE, multiply, outer_sum, pack
from gtree.compiler.executors.cpu.rows import map_rows, reduce_rows
from gtree.compiler.executors.cpu.tape import (
    CHUNK,
    EDGES_IN,
    NODES,
    OUTER,
    PACK,
    PRODUCT,
    SUM,
    TASK_NODES,
    Task,
    record,
)
from gtree.compiler.executors.cpu.vector import helper
from gtree.graph.jit import compiled

BLOCK = 8 * TILE
"""The most nodes in a task of a level."""

ONCE, LEAVES, INNER, LEVELS, LEVELS_BACK = range(5)
"""How a stretch of the tape is cut into tasks: not at all, by blocks of the leaves or of all inner
nodes, or by blocks of one level after another.
"""

_TASK = record(Task)


@compiled
def cut_tasks(stretches: Any, level_start: Any, in_start: Any, threads: int, block: int) -> Any:
    """Return the tasks, and the most nodes and edges in a block.

    A stretch is its first and last instruction, how it is cut, and whether it waits for all before.
    A task has up to ``block`` nodes and thrice as many edges, or else one node.
    """
    size, depth = level_start[-1], len(level_start) - 1
    tasks = np.empty(len(stretches) + 2 * size, _TASK)
    count = after = most_nodes = most_edges = 0
    for stretch in range(len(stretches)):
        how = stretches[stretch, 2]
        for turn in range(depth - 1 if how >= LEVELS else 1):
            if stretches[stretch, 3]:
                after = count
            level = depth - 1 - turn if how == LEVELS_BACK else turn + (how > LEAVES)
            top, end = level_start[level], size if how in (ONCE, INNER) else level_start[level + 1]
            parts = threads * max(1, -(-(end - top) // (threads * block)))
            while top < end or how == ONCE:
                nodes = min(end - top, -(-(end - top) // (max(parts, 1) * TILE)) * TILE)
                while nodes > 1 and in_start[top + nodes] - in_start[top] > 3 * block:
                    nodes, parts = (nodes + 1) // 2, parts + 1
                task = tasks[count]
                task.first, task.last = stretches[stretch, 0], stretches[stretch, 1]
                task.top, task.end, task.after = top, size if how == ONCE else top + nodes, after
                count, parts = count + 1, parts - 1
                if how == ONCE:
                    break
                most_nodes = max(most_nodes, nodes)
                most_edges = max(most_edges, in_start[top + nodes] - in_start[top])
                top += nodes
    return tasks[:count], most_nodes, most_edges


@team.on_team
def interpret(board: Any, tape: Any, tasks: Any, graph: Any, memory: Any) -> None:
    """``indices`` become areas 1 and up. Each thread's scratch lies ``apart`` from the last's."""
    (instructions, operands), (indices, in_start, out_start, leaves) = tape, graph
    areas, all_places, apart, like = memory
    me = team.join(board)
    places = all_places[me]
    for k in range(len(indices)):
        areas[k + 1] = address_of(indices[k])

    ticket = team.draw(board)
    while ticket < len(tasks):
        task = tasks[ticket]
        team.wait(board, task.after)
        origins = 0, leaves, task.top, in_start[task.top], 0
        for i in range(task.first, task.last):
            instruction, own = instructions[i], operands[i]
            low = max(task.top, leaves) if instruction.stage else task.top
            high = task.end if instruction.stage else min(task.end, leaves)
            if instruction.rows != NODES:
                start = in_start if instruction.rows == EDGES_IN else out_start
                low, high = start[low], start[high]
            for first in range(low, max(high, low + (instruction.op >= OUTER)), CHUNK):
                rows = min(CHUNK, high - first)
                for k in range(int(instruction.op == OUTER), instruction.operands):
                    origin = own[k].origin
                    base = areas[own[k].area] + me * apart * (origin >= TASK_NODES)
                    _locate(
                        places[k], own[k], areas, base - origins[origin] * own[k].pitch, first, rows
                    )
                _execute(like, instruction, own, areas, places, (rows, first - low, me))
                if instruction.op == PACK:
                    break
        team.finish(board)
        ticket = team.draw(board)


@helper
def _locate(places: Any, operand: Any, areas: Any, base: int, first: int, rows: int) -> None:
    via, then, slot = areas[operand.via], areas[operand.then], areas[operand.slot]
    base, pitch, slot_pitch = base + operand.offset, operand.pitch, operand.slot_pitch
    for r in range(rows):
        row = integer(via, first + r) if via else first + r
        row = integer(then, row) if then else row
        places[r] = base + row * pitch + (integer(slot, first + r) * slot_pitch if slot else 0)


@helper
def _execute(like: Any, instruction: Any, own: Any, areas: Any, places: Any, chunk: Any) -> None:
    (rows, done, me), table = chunk, address_of(places)
    op, width, depth, flag = instruction.op, instruction.width, instruction.depth, instruction.flag
    out, a, b, c = own[0], own[1], own[2], own[3]
    last = areas[c.area] + c.offset  # The fourth operand of a product is no matter of rows.
    if op < SUM:
        for g in range(instruction.groups):
            layout = (
                g * out.stride,
                1,
                g * a.stride,
                a.step,
                g * b.stride,
                b.step,
                g * c.stride,
                c.step,
            )
            map_rows(like, (op, table, rows, width, *layout))
    elif op < PRODUCT:
        for g in range(instruction.groups):
            reduce_rows(like, (op, table, rows, width, g * like.itemsize, g * a.stride))
    elif op == PRODUCT:
        multiply(like, table, rows, flag, (depth, width, like.itemsize, last, c.pitch, c.stride))
    elif op == OUTER:
        shape = depth, width, areas[out.area] + out.offset, out.pitch, last + me * c.pitch
        outer_sum(like, places, rows, flag + done, shape)
    else:
        pack(like, flag, (depth, width, last, c.stride, areas[a.area] + a.offset, a.pitch))
