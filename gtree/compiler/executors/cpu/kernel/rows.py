"""Elementwise operations and reductions over rows.

``places`` is the address of a table with ``CHUNK`` row addresses for the result, and then as many
for each operand.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from gtree.compiler.executors.cpu.kernel.functions import FUNCTIONS, Lanes
from gtree.compiler.executors.cpu.kernel.memory import INT, Memory, emitted
from gtree.compiler.executors.cpu.kernel.tape import CHUNK, SUM
from gtree.compiler.executors.cpu.kernel.vector import BYTES, splat


@emitted
def map_rows(memory: Memory, op: Any, places: Any, rows: Any, width: Any, *layout: Any) -> None:
    """One group of each row. ``layout`` has the group's offset and step, for each operand."""
    builder = memory.builder
    # An operand that repeats one element is read from here, without moving on.
    spare = [builder.ptrtoint(cgutils.alloca_once(builder, memory.kind), INT) for _ in range(3)]
    done = builder.append_basic_block()
    choice = builder.switch(op, done)
    for number, (count, function) in enumerate(FUNCTIONS.values()):
        choice.add_case(INT(number), case := builder.append_basic_block())
        builder.position_at_end(case)
        with cgutils.for_range(builder, rows) as row:
            starts = [
                builder.add(memory.integer(memory.at(places, k, 8 * CHUNK), row.index), offset)
                for k, offset in enumerate(layout[: 2 * count + 2 : 2])
            ]
            operands = []
            for start, step, own in zip(starts[1:], layout[3::2], spare, strict=False):
                repeats = builder.icmp_signed("==", step, INT(0))
                with builder.if_then(repeats, likely=False):
                    memory.store(own, memory.number(start))
                operands.append((builder.select(repeats, own, start), step))
            _map_row(memory, function, starts[0], operands, width)
        builder.branch(done)
    builder.position_at_end(done)


def _map_row(
    memory: Memory, function: Callable[..., Lanes], out: Any, operands: Any, width: Any
) -> None:
    """A row's last vector overlaps the one before, since a masked store is slow on some CPUs.

    It is computed first and stored last, because the result may take an operand's place.
    """
    builder, lanes = memory.builder, INT(memory.lanes)

    def compute(offset: Any, count: Any) -> Lanes:
        return function(*(memory.load(memory.at(at, step, offset), count) for at, step in operands))

    before_last = builder.sub(width, lanes)
    is_short = builder.icmp_signed("<", before_last, INT(0))
    last_offset = builder.select(is_short, INT(0), builder.mul(before_last, INT(memory.size)))
    last = compute(last_offset, width)
    with cgutils.for_range(builder, builder.udiv(builder.sub(width, INT(1)), lanes)) as loop:
        offset = builder.mul(loop.index, INT(BYTES))
        memory.store(builder.add(out, offset), compute(offset, None))
    memory.store(builder.add(out, last_offset), last, width)


@emitted
def reduce_rows(memory: Memory, op: Any, places: Any, rows: Any, width: Any, *offsets: Any) -> None:
    """The sum or the maximum of one group of each row. ``offsets`` are the result's and its own."""
    builder = memory.builder
    with builder.if_else(builder.icmp_signed("==", op, INT(SUM))) as branches:
        for branch, name, nothing in zip(branches, ("add", "maximum"), (0, -math.inf), strict=True):
            with branch, cgutils.for_range(builder, rows) as row:
                out, start = (
                    builder.add(memory.integer(memory.at(places, k, 8 * CHUNK), row.index), offset)
                    for k, offset in enumerate(offsets)
                )
                found = _reduce_row(memory, FUNCTIONS[name][1], nothing, start, width)
                builder.store(found, memory.pointer(out, memory.kind.element))


def _reduce_row(memory: Memory, combine: Any, nothing: float, start: Any, width: Any) -> Any:
    builder, blank, small = memory.builder, memory.zeros.like(nothing), ir.IntType(32)
    numbers = ir.VectorType(small, memory.lanes)(list(range(memory.lanes)))
    total = cgutils.alloca_once_value(builder, blank.value)
    with cgutils.for_range_slice(builder, INT(0), width, INT(memory.lanes)) as (column, _):
        rest = builder.sub(width, column)
        is_past = builder.icmp_signed(
            ">=", numbers, splat(builder, builder.trunc(rest, small), memory.lanes)
        )
        part = memory.load(memory.at(start, column, memory.size), rest)
        part = part.unless(Lanes(builder, is_past), blank)
        builder.store(combine(Lanes(builder, builder.load(total)), part).value, total)

    found = builder.load(total)
    while (half := found.type.count // 2) > 0:
        masks = (ir.VectorType(small, half)(list(range(k, k + half))) for k in (0, half))
        found = combine(
            *(Lanes(builder, builder.shuffle_vector(found, found, m)) for m in masks)
        ).value
    return builder.extract_element(found, small(0))
