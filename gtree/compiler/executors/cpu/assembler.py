"""Turns values into the instructions of a tape."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gtree.compiler.executors.cpu import tape
from gtree.compiler.executors.cpu.homes import Home, Homes, Pass, state_home
from gtree.compiler.executors.cpu.interpreter import BLOCK
from gtree.compiler.executors.cpu.pace import Pace
from gtree.compiler.executors.cpu.products import TILE, panel_bytes
from gtree.compiler.executors.cpu.tape import OPS, Instruction, Operand, record
from gtree.compiler.executors.cpu.vector import BYTES
from gtree.compiler.program.language import Block, Ref, Rows, Value

INDICES = "order", "edge_order", "child", "parent", "out_edge"
"""The arrays of a plan that are areas 1 and up."""

_LEAST_SCRATCH = 128 << 10


@dataclass
class Tape:
    """Attributes:
    code: The instructions, and four operands for each.
    stretches: See :func:`cut_tasks`.
    areas: Those that follow ``INDICES``.
    packed: The bytes of each weight's panels, by its place among the sources.
    block: The most nodes in a task.
    """

    code: tuple[Any, Any]
    stretches: Any
    areas: list[tuple[Any, ...]]
    homes: Homes
    packed: dict[int, int]
    block: int
    pace: Pace = field(default_factory=Pace)


class Assembler:
    """``size`` is that of an element, in bytes."""

    def __init__(self, homes: Homes, size: int) -> None:
        self.homes, self.size, self.stage = homes, size, 0
        self.panels: dict[Block, Operand] = {}
        self.seeds: dict[int, list[str]] = {}
        """For each state, the kinds of area that its gradient comes from."""
        self._areas: list[Any] = [None, *(("plan", name) for name in INDICES)]
        self._code: list[tuple[Instruction, list[Operand]]] = []
        self._stretches: list[tuple[int, int, int, bool]] = []
        self._packed: dict[int, int] = {}
        self._cut = 0

    def finish(self) -> Tape:
        instructions = np.array([one for one, _ in self._code], record(Instruction))
        padded = [(own + [Operand()] * 4)[:4] for _, own in self._code]
        operands = np.array(padded, record(Operand)).reshape(-1, 4)
        areas = self._areas[1 + len(INDICES) :]
        stretches = np.array(self._stretches, np.int64).reshape(-1, 4)
        # A large block pays for fetching the weights, so few weights need little scratch.
        room = max(_LEAST_SCRATCH, sum(self._packed.values()) // 2)
        row = self.homes.pitches.get(("scratch", Rows.NODE), 1) * self.size
        block = min(BLOCK, max(2, room // (row * TILE)) * TILE)
        return Tape((instructions, operands), stretches, areas, self.homes, self._packed, block)

    def end_stretch(self, how: int, *, waits: bool) -> None:
        """All that was emitted since the last stretch becomes one."""
        self._stretches.append((self._cut, len(self._code), how, waits))
        self._cut = len(self._code)

    def area(self, key: Any) -> int:
        if key not in self._areas:
            self._areas.append(key)
        return self._areas.index(key)

    def emit(
        self, op: str, rows: int, shape: tuple[int, ...], *operands: Operand, count: int = -1
    ) -> None:
        """``shape`` has the groups and the width, and perhaps the depth and the flag."""
        count = len(operands) if count < 0 else count
        self._code.append((Instruction(OPS[op], self.stage, rows, count, *shape), list(operands)))

    def place(
        self, home: Home, *, at_parent: bool = False, stride: int = 0, step: int = 1
    ) -> Operand:
        kind, *rest = home.area
        origin = tape.CALL
        if kind == "scratch":
            origin = tape.TASK_NODES if rest[0] == Rows.NODE else tape.TASK_EDGES
        elif kind in ("saved", "kept", "mask") and rest[:2] == [1, Rows.NODE]:
            origin = tape.INNER
        via = ("plan", "child") if home.at_child else ("plan", "parent") if at_parent else None
        offset, pitch = home.column * self.size, self.homes.pitches[home.area] * self.size
        found = Operand(self.area(home.area), offset, pitch, origin, self.area(via))
        return found._replace(then=self.area(home.rows_at), stride=stride * self.size, step=step)

    def read(self, ref: Ref, rows: Rows) -> Operand:
        at_parent = rows == Rows.EDGE and ref.value.rows == Rows.NODE
        home = self.homes[ref.value].shifted(ref.start)
        return self.place(home, at_parent=at_parent, stride=ref.stride, step=ref.step)

    def fill(self, home: Home, rows: Rows, size: int, number: float) -> None:
        constant = self.place(self.homes.constant(float(number)), step=0)
        self.emit("copy", rows_of(rows), (1, size), self.place(home), constant)

    def copy(self, home: Home, rows: Rows, ref: Ref) -> None:
        if self.homes[ref.value].shifted(ref.start) != home:
            out = self.place(home, stride=ref.width)
            self.emit("copy", rows_of(rows), (ref.groups, ref.width), out, self.read(ref, rows))

    def combine(self, op: str, out: Operand, rows: Rows, ref: Ref) -> None:
        """Add ``ref`` to what ``out`` has, or keep the larger."""
        out = out._replace(stride=ref.width * self.size)
        self.emit(op, rows_of(rows), (ref.groups, ref.width), out, out, self.read(ref, rows))

    def weight(self, kind: str, block: Block) -> Operand:
        """The first element of a block, in its weight or in that weight's gradient."""
        pitch = block.source.view[1] * self.size  # type: ignore[index]
        row, column = (block.left, block.top) if block.transposed else (block.top, block.left)
        area = self.area((kind, self.homes.program.sources.index(block.source)))
        return Operand(area, row * pitch + column * self.size, pitch)

    def pack(self, block: Block, first: int, width: int) -> None:
        """Lay out some columns of a block for its products."""
        if block not in self.panels:
            i, stride = self.homes.program.sources.index(block.source), panel_bytes(block.depth)
            start = self._packed.get(i, 0)
            self.panels[block] = Operand(self.area(("packed", i)), start, BYTES, stride=stride)
            self._packed[i] = start + -(-block.width * self.size // BYTES) * stride
        panels = self.panels[block]
        out = panels._replace(offset=panels.offset + first * self.size // BYTES * panels.stride)
        matrix = self.weight("source", block._replace(left=block.left + first))
        shape = 1, width, block.depth, block.transposed
        self.emit("pack", tape.NODES, shape, Operand(), matrix, Operand(), out, count=0)

    def add_pass(self, own: Pass) -> None:
        self.stage = own.stage
        for value in own.values:
            self._value(value)
        for output in own.outputs:
            self.copy(*output)
        for value in filter(self.homes.moves.__contains__, own.values):
            home, is_taken_along = self.homes.moves[value]
            if not is_taken_along:
                self.copy(home, value.rows, value.whole)
            self.homes[value] = home

    def _value(self, value: Value) -> None:
        op, rows, home, detail = value.op, value.rows, self.homes[value], value.detail
        if op == "state" and home != state_home(value):  # The caller may change the outputs.
            self.emit(
                "copy",
                tape.EDGES_IN,
                (1, value.size),
                self.place(home),
                self.place(state_home(value)),
            )
        elif op == "seed":
            self._seed(value, home)
        elif op in ("join", "detach"):
            for ref in value.args:
                self.copy(home, rows, ref)
                home = home.shifted(ref.size)
        elif op == "product":
            operands = [self.place(home), *(self.read(ref, rows) for ref in value.args)]
            shape = 1, detail.width, detail.depth, len(operands) - 2
            filled = *(*operands, Operand())[:3], self.panels[detail]
            self.emit(op, rows_of(rows), shape, *filled, count=len(operands))
        elif value.args:
            self._from_groups(value, home, value.args[0])

    def _from_groups(self, value: Value, home: Home, first: Ref) -> None:
        op, rows, shape = value.op, value.rows, (first.groups, first.width)
        out, combined = (
            self.place(home, stride=first.width),
            "max" if value.detail == "max" else "add",
        )
        if op == "across":
            self.emit(
                "top" if combined == "max" else "sum",
                rows_of(rows),
                shape,
                out,
                self.read(first, rows),
            )
        elif op == "fold":
            self.copy(home, rows, first._replace(groups=1))
            rest, out = first._replace(start=first.start + first.stride), self.place(home)
            self.emit(
                combined,
                rows_of(rows),
                (first.groups - 1, first.width),
                out,
                out,
                self.read(rest, rows),
            )
        elif op in ("gather", "slots"):
            self.fill(home, rows, value.size, -math.inf if combined == "max" else 0)
            out = self.place(home, at_parent=True)
            self.combine(combined, self._slotted(out, value, first.size), Rows.EDGE, first)
        elif op == "pick":
            slotted = self._slotted(self.read(first, rows), value, value.size)
            self.emit("copy", tape.EDGES_IN, (1, value.size), out, slotted)
        else:
            self.emit(op, rows_of(rows), shape, out, *(self.read(ref, rows) for ref in value.args))

    def _slotted(self, operand: Operand, value: Value, width: int) -> Operand:
        if value.op == "gather":
            return operand
        slot = self.area(("ids", value.detail.ids))
        return operand._replace(slot=slot, slot_pitch=width * self.size)

    def _seed(self, value: Value, home: Home) -> None:
        """The gradient that the caller gives, plus those that the node's parents have left."""
        k, shape = value.detail, (1, value.size)
        if "upstream" in self.seeds[k]:
            upstream = self.place(Home(("upstream", k), 0, ("plan", "order")))
            self.emit("copy", tape.NODES, shape, self.place(home), upstream)
        else:
            self.fill(home, Rows.NODE, value.size, 0)
        if "edge_grad" in self.seeds[k]:
            edge = self.area(("plan", "out_edge"))
            out = self.place(home)._replace(via=edge, then=self.area(("plan", "child")))
            left = self.place(Home(("edge_grad", k)))._replace(via=edge)
            self.emit("add", tape.EDGES_OUT, shape, out, out, left)


def rows_of(rows: Rows) -> int:
    return tape.EDGES_IN if rows == Rows.EDGE else tape.NODES
