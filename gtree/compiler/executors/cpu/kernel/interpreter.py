"""The one kernel that runs every tape, and the cutting of a graph into its tasks."""

from typing import Any

import numpy as np

from gtree.compiler.executors.cpu.kernel import team
from gtree.compiler.executors.cpu.kernel.memory import address_of, integer
from gtree.compiler.executors.cpu.kernel.outer import add_rows, add_to_matrix
from gtree.compiler.executors.cpu.kernel.products import TILE, dots, multiply, pack
from gtree.compiler.executors.cpu.kernel.rows import map_rows, reduce_rows
from gtree.compiler.executors.cpu.kernel.tape import (
    CHOSEN_OUTER,
    CHUNK,
    DOTS,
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
from gtree.compiler.executors.cpu.kernel.vector import BYTES, helper
from gtree.graph.jit import compiled

BLOCK = 8 * TILE
"""The most nodes in a task of a level."""

ONCE, LEAVES, INNER, LEVELS, LEVELS_BACK = range(5)
"""How a stretch of the tape is cut into tasks: not at all, by blocks of the leaves or of all inner
nodes, or by blocks of one level after another.
"""

PLACES = 8, CHUNK
"""The shape of a thread's table of addresses: a row for each operand, and four for ``outer``."""

_TASK = record(Task)


@helper
def _share(left: int, parts: int, threads: int) -> int:
    """The nodes of the next task. With several ``threads``, the last tasks get ever fewer.

    So the threads end at about the same time, however long their earlier tasks took.
    """
    even = -(-left // parts)
    if threads > 1 and left > 4 * TILE:
        even = min(-(-left // threads), -(-even // TILE) * TILE)
    unit = TILE if parts > 2 or threads > 1 else 2
    return min(left, max(TILE, -(-even // unit) * unit))


@compiled
def cut_tasks(stretches: Any, level_start: Any, in_start: Any, threads: int, block: int) -> Any:
    """Return the tasks, and the most nodes and the most edges that one of them has.

    A *stretch* is a run of instructions: its first, the one after its last, how it is cut, and
    whether it waits for all before it. A task has up to ``block`` nodes and thrice as many edges,
    or else one node.
    """
    size, depth = level_start[-1], len(level_start) - 1
    tasks = np.empty(len(stretches) + 2 * size, _TASK)
    count = after = most_nodes = most_edges = 0
    for stretch in range(len(stretches)):
        how, waits = stretches[stretch, 2], stretches[stretch, 3]
        for turn in range(depth - 1 if how >= LEVELS else 1):
            if waits:
                after = count
            level = depth - 1 - turn if how == LEVELS_BACK else turn + (how > LEAVES)
            start, end = (
                level_start[level],
                size if how in (ONCE, INNER) else level_start[level + 1],
            )
            parts = threads * max(1, -(-(end - start) // (threads * block)))
            while start < end or how == ONCE:
                nodes = _share(end - start, max(parts, 1), threads if how == INNER else 1)
                while nodes > 1 and in_start[start + nodes] - in_start[start] > 3 * block:
                    nodes, parts = (nodes + 1) // 2, parts + 1
                task = tasks[count]
                task.first_instruction = stretches[stretch, 0]
                task.end_instruction = stretches[stretch, 1]
                task.first_node, task.end_node = start, size if how == ONCE else start + nodes
                task.after = after
                count, parts = count + 1, parts - 1
                if how == ONCE:
                    break
                most_nodes = max(most_nodes, nodes)
                most_edges = max(most_edges, in_start[start + nodes] - in_start[start])
                start += nodes
    return tasks[:count], most_nodes, most_edges


@team.on_team
def interpret(board: Any, tape: Any, tasks: Any, graph: Any, memory: Any) -> None:
    """Draw tasks and run them, until none is left.

    The graph's ``indices`` become areas 1 and up. ``all_places`` has, for each thread, a table for
    the addresses of the rows in hand. ``like`` is any array of the floating-point type.
    """
    (instructions, all_operands), (indices, in_start, out_start, leaves) = tape, graph
    areas, all_places, scratch_bytes, like = memory
    thread = team.join(board)
    places = all_places[thread]
    places[7, 0] = places[7, 1] = 0
    for k in range(len(indices)):
        areas[k + 1] = address_of(indices[k])

    ticket = team.draw(board)
    while ticket < len(tasks):
        task = tasks[ticket]
        team.wait(board, task.after)
        origins = 0, leaves, task.first_node, in_start[task.first_node], 0
        for i in range(task.first_instruction, task.end_instruction):
            instruction, operands = instructions[i], all_operands[i]
            low = max(task.first_node, leaves) if instruction.stage else task.first_node
            high = task.end_node if instruction.stage else min(task.end_node, leaves)
            if instruction.rows != NODES:
                start = in_start if instruction.rows == EDGES_IN else out_start
                low, high = start[low], start[high]
            # A weight is packed, and its gradient written, even where there are no rows.
            for first in range(low, max(high, low + (instruction.op >= OUTER)), CHUNK):
                rows = min(CHUNK, high - first)
                for k in range(int(instruction.op == OUTER), instruction.operands):
                    operand = operands[k]
                    base = areas[operand.area] - origins[operand.origin] * operand.pitch
                    if operand.origin >= TASK_NODES:
                        base += thread * scratch_bytes
                    _locate(places[k], operand, areas, base, first, rows)
                chunk = rows, first + CHUNK >= high, thread
                _execute(like, instruction, operands, areas, places, chunk)
                if instruction.op == PACK:
                    break
        team.finish(board)
        ticket = team.draw(board)


@helper
def _locate(places: Any, operand: Any, areas: Any, base: int, first: int, rows: int) -> None:
    """Write the address of each of an operand's rows to ``places``."""
    via, then, slot = areas[operand.via], areas[operand.then], areas[operand.slot]
    base, pitch, slot_pitch = base + operand.offset, operand.pitch, operand.slot_pitch
    if not (via or then or slot):
        for r in range(rows):
            places[r] = base + (first + r) * pitch
        return
    for r in range(rows):
        row = integer(via, first + r) if via else first + r
        row = integer(then, row) if then else row
        places[r] = base + row * pitch + (integer(slot, first + r) * slot_pitch if slot else 0)


@helper
def _execute(
    like: Any, instruction: Any, operands: Any, areas: Any, places: Any, chunk: Any
) -> None:
    """Run an instruction on the rows whose addresses are in ``places``."""
    (rows, is_last_chunk, thread), table = chunk, address_of(places)
    op, width, depth, flag = instruction.op, instruction.width, instruction.depth, instruction.flag
    out, a, b, c = operands[0], operands[1], operands[2], operands[3]
    fixed = areas[c.area] + c.offset  # A weight, its panels or a scratch, which have no rows.
    if op < SUM:
        for g in range(instruction.groups):
            first = g * out.stride, 1, g * a.stride, a.step
            map_rows(
                like, (op, table, rows, width, *first, g * b.stride, b.step, g * c.stride, c.step)
            )
    elif op < PRODUCT:
        for g in range(instruction.groups):
            reduce_rows(like, (op, table, rows, width, g * like.itemsize, g * a.stride))
    elif op <= DOTS:
        is_chosen = instruction.operands == 4
        pitch, stride = (BYTES, c.stride) if op == PRODUCT else (c.stride, BYTES)
        for row in range(rows if is_chosen else 1):
            weight, count = (places[3, row], 1) if is_chosen else (fixed, rows)
            if op == DOTS:
                dots(like, table + 8 * row, count, flag, (depth, width, weight, pitch))
            else:
                shape = depth, width, like.itemsize, weight, pitch, stride
                multiply(like, table + 8 * row, count, flag, shape)
    elif op == CHOSEN_OUTER:
        for r in range(rows):
            add_to_matrix(
                like, (places[0, r], out.stride, places[1, r], places[2, r], depth, width)
            )
    elif op == OUTER:
        rectangle = depth, width, areas[out.area] + out.offset, out.stride, fixed + thread * c.pitch
        add_rows(like, places, rows, flag != 0 and is_last_chunk, rectangle)
    else:
        pack(like, flag, (depth, width, fixed, c.stride, areas[a.area] + a.offset, a.stride))
