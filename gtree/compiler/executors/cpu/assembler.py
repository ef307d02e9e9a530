"""Turns values into the instructions of a tape."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gtree.compiler.executors.cpu.homes import Home, Homes, Pass, source_home, state_home
from gtree.compiler.executors.cpu.kernel import tape
from gtree.compiler.executors.cpu.kernel.interpreter import BLOCK
from gtree.compiler.executors.cpu.kernel.products import TILE, panel_bytes
from gtree.compiler.executors.cpu.kernel.tape import OPS, Instruction, Operand, record
from gtree.compiler.executors.cpu.kernel.vector import BYTES
from gtree.compiler.executors.cpu.layout import Layout
from gtree.compiler.executors.cpu.pace import Pace
from gtree.compiler.program.language import PRODUCTS, Block, Ref, Rows, Value

INDICES = "order", "edge_order", "child", "parent", "out_edge"
"""The arrays of a plan that are areas 1 and up."""

_LEAST_SCRATCH = 128 << 10


@dataclass
class Tape:
    """A pass of a program, ready for the kernel.

    Attributes:
        code: The instructions, and four operands for each.
        stretches: See :func:`cut_tasks`.
        layout: Where its areas lie in a call.
        packed: The bytes of each weight's panels, by the weight's place among the sources.
        weights: The elements of all blocks that it multiplies by.
        block: The most nodes in a task.
    """

    code: tuple[Any, Any]
    stretches: Any
    layout: Layout
    packed: dict[int, int]
    weights: int
    block: int
    pace: Pace = field(default_factory=Pace)


class Assembler:
    """Collects instructions.

    Attributes:
        size: The bytes in an element.
        stage: 0 while the leaves' instructions are emitted, and 1 for those of the other nodes.
        panels: Where each block that has been packed lies.
        has_upstream: The states for which the caller gives a gradient.
        has_edge_grad: The states for which parents leave a gradient on their edges.
    """

    def __init__(self, homes: Homes, size: int) -> None:
        self.homes, self.size, self.stage = homes, size, 0
        self.panels: dict[Block, Operand] = {}
        self.has_upstream: set[int] = set()
        self.has_edge_grad: set[Any] = set()
        self._areas: list[Any] = [None, *(("plan", name) for name in INDICES)]
        self._code: list[tuple[Instruction, list[Operand]]] = []
        self._stretches: list[tuple[int, int, int, bool]] = []
        self._packed: dict[int, int] = {}
        self._blocks: set[Block] = set()
        self._stretch_start = 0

    def finish(self) -> Tape:
        instructions = np.array([instruction for instruction, _ in self._code], record(Instruction))
        padded = [(operands + [Operand()] * 4)[:4] for _, operands in self._code]
        code = instructions, np.array(padded, record(Operand)).reshape(-1, 4)
        stretches = np.array(self._stretches, np.int64).reshape(-1, 4)
        weights = sum(block.depth * block.width for block in self._blocks)
        # A large block pays for fetching the weights, so few weights need little scratch.
        room = max(_LEAST_SCRATCH, weights * self.size // 2)
        row = self.homes.pitches.get(("scratch", Rows.NODE), 1) * self.size
        block = min(BLOCK, max(2, room // (row * TILE)) * TILE)
        layout = Layout(self._areas, self.homes, self._packed, self.size)
        return Tape(code, stretches, layout, self._packed, weights, block)

    def end_stretch(self, how: int, *, waits: bool) -> None:
        """All that was emitted since the last stretch becomes one."""
        self._stretches.append((self._stretch_start, len(self._code), how, waits))
        self._stretch_start = len(self._code)

    def area(self, key: Any) -> int:
        """The number by which the kernel knows an area."""
        if key not in self._areas:
            self._areas.append(key)
        return self._areas.index(key)

    def emit(
        self, op: str, rows: int, shape: tuple[int, ...], *operands: Operand, count: int = -1
    ) -> None:
        """Add an instruction. ``shape`` has its groups and width, and perhaps depth and flag.

        ``count`` says how many of the operands have rows, if not all do.
        """
        count = len(operands) if count < 0 else count
        self._code.append((Instruction(OPS[op], self.stage, rows, count, *shape), list(operands)))

    def place(
        self, home: Home, *, at_parent: bool = False, stride: int = 0, step: int = 1
    ) -> Operand:
        """The operand that lives here. With ``at_parent``, an edge reads its parent's row."""
        kind, *rest = home.area
        origin = tape.CALL
        if kind == "scratch":
            origin = tape.TASK_NODES if rest[0] == Rows.NODE else tape.TASK_EDGES
        elif kind in ("saved", "kept", "mask") and rest[:2] == [1, Rows.NODE]:
            origin = tape.INNER
        via = ("plan", "child") if home.at_child else ("plan", "parent") if at_parent else None
        offset, pitch = home.column * self.size, self.homes.pitches[home.area] * self.size
        found = Operand(self.area(home.area), offset, pitch, origin, self.area(via))
        return found._replace(then=self.area(home.row_index), stride=stride * self.size, step=step)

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

    def weight(self, kind: str, block: Block, rows: Rows = Rows.SHARED) -> Operand:
        """The first element of a block, in its weight (``"source"``) or in its ``"grad"``.

        The operand's stride leads to the stored matrix's next row. In a table of matrices, each
        of these ``rows`` has its own.
        """
        source: Any = block.source
        stored, area = block.T if block.transposed else block, self.homes.area_of(kind, source)
        length = (source.matrix or source.view)[1]
        home = source_home(area, source).shifted(stored.top * length + stored.left)
        return self.place(home, at_parent=rows > source.rows > Rows.SHARED, stride=length)

    def pack(self, block: Block, first: int, width: int) -> None:
        """Lay out some columns of a block for its products."""
        if block not in self.panels:
            i, stride = self.homes.program.sources.index(block.source), panel_bytes(block.depth)
            start = self._packed.get(i, 0)
            self.panels[block] = Operand(self.area(("packed", i)), start, stride=stride)
            self._packed[i] = start + -(-block.width * self.size // BYTES) * stride
        panels = self.panels[block]
        out = panels._replace(offset=panels.offset + first * self.size // BYTES * panels.stride)
        matrix = self.weight("source", block._replace(left=block.left + first))
        shape = 1, width, block.depth, block.transposed
        self.emit("pack", tape.NODES, shape, Operand(), matrix, Operand(), out, count=0)

    def add_pass(self, work: Pass) -> None:
        self.stage = work.stage
        for value in work.values:
            self._value(value)
        for output in work.outputs:
            self.copy(*output)
        for value in work.values:
            if value in self.homes.moves:
                home, is_in_a_join = self.homes.moves[value]
                if not is_in_a_join:
                    self.copy(home, value.rows, value.whole)
                self.homes[value] = home

    def _value(self, value: Value) -> None:
        op, rows, home = value.op, value.rows, self.homes[value]
        if op == "state" and home != state_home(value):  # The caller may change the outputs.
            state = self.place(state_home(value))
            self.emit("copy", tape.EDGES_IN, (1, value.size), self.place(home), state)
        elif op == "seed":
            self._seed(value, home)
        elif op in ("join", "detach"):
            for ref in value.args:
                self.copy(home, rows, ref)
                home = home.shifted(ref.size)
        elif op in PRODUCTS:
            self._product(value, home, value.detail)
        elif value.args:
            self._from_groups(value, home, value.args[0])

    def _product(self, value: Value, home: Home, block: Block) -> None:
        self._blocks.add(block)
        out, (left, *addend) = self.place(home), (self.read(r, value.rows) for r in value.args)
        if block in self.panels:
            op, weight = "product", self.panels[block]
        else:
            op = "dots" if block.transposed else "unpacked"
            weight = self.weight("source", block, value.rows)
        shape = 1, block.width, block.depth, len(addend)
        count = 4 if block.source.matrix else 2 + len(addend)
        operands = out, left, addend[0] if addend else out, weight
        self.emit(op, rows_of(value.rows), shape, *operands, count=count)

    def _from_groups(self, value: Value, home: Home, first: Ref) -> None:
        op, rows, shape = value.op, value.rows, (first.groups, first.width)
        out, is_max = self.place(home, stride=first.width), value.detail == "max"
        combined = "maximum" if is_max else "add"
        if op == "across":
            self.emit("top" if is_max else "sum", rows_of(rows), shape, out, self.read(first, rows))
        elif op == "fold":
            self.copy(home, rows, first._replace(groups=1))
            others = self.read(first._replace(start=first.start + first.stride), rows)
            out = self.place(home)
            self.emit(combined, rows_of(rows), (first.groups - 1, first.width), out, out, others)
        elif op in ("gather", "slots"):
            self.fill(home, rows, value.size, -math.inf if is_max else 0)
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
        if k in self.has_upstream:
            upstream = self.place(Home(("upstream", k), 0, ("plan", "order")))
            self.emit("copy", tape.NODES, shape, self.place(home), upstream)
        else:
            self.fill(home, Rows.NODE, value.size, 0)
        if k in self.has_edge_grad:
            edge = self.area(("plan", "out_edge"))
            out = self.place(home)._replace(via=edge, then=self.area(("plan", "child")))
            left = self.place(Home(("edge_grad", k)))._replace(via=edge)
            self.emit("add_gradients", tape.EDGES_OUT, shape, out, out, left)


def rows_of(rows: Rows) -> int:
    return tape.EDGES_IN if rows == Rows.EDGE else tape.NODES
