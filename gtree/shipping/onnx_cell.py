"""A compiled cell in ONNX operations, for the nodes of one level.

The operations are those of ``gtree.compiler.program.language``.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gtree.compiler.executors.torch.frames import block_of
from gtree.compiler.program.language import Ids, Ref, Rows, Slots, Source, Unsupported, Value
from gtree.compiler.program.program import Program, Stage
from gtree.compiler.trace.indexing import row_numbers
from gtree.shipping.onnx_graph import BOOL, FLOAT, INT, Graph

_SAME_NAME = "add", "sub", "mul", "div", "pow", "sigmoid", "tanh", "exp", "log", "sqrt", "erf"
_PLAIN = {op: op.capitalize() for op in (*_SAME_NAME, "sin", "cos", "relu")}
_PLAIN |= {"detach": "Identity", "maximum": "Max"}
_COMPARISONS = {"less": "Less", "at_most": "LessOrEqual", "equal": "Equal"}

# torch's functions on integers, by name. A boolean is the integer 0 or 1.
_ON_IDS = {"add": "Add", "sub": "Sub", "mul": "Mul", "neg": "Neg", "abs": "Abs", "remainder": "Mod"}
_ON_IDS |= {"minimum": "Min", "clamp_max": "Min", "maximum": "Max", "clamp_min": "Max"}
_ON_IDS |= {"bitwise_and": "BitwiseAnd", "bitwise_or": "BitwiseOr", "clone": "Identity"}
_ID_COMPARISONS = {"eq": "Equal", "lt": "Less", "le": "LessOrEqual"}
_ID_COMPARISONS |= {"gt": "Greater", "ge": "GreaterOrEqual"}


@dataclass
class Cell:
    """A program with all that it reads.

    Attributes:
        weights: The tensor of each source that is the same for every graph.
        inputs: For each of the call's tensors that has a row for each node or edge, its ONNX name.
        numbers: The program's numbers.
    """

    program: Program
    weights: Mapping[Source, Tensor]
    inputs: Mapping[int, str]
    numbers: list[float]


class Level(NamedTuple):
    """The names of the tensors that describe some nodes and the edges into them."""

    nodes: str
    edges: str
    child: str
    """Each edge's node."""
    parent: str
    """Each edge's row among ``nodes``."""
    states: list[str]
    """The states of each edge's child."""


def new_states(g: Graph, cell: Cell, stage: Stage, level: Level) -> list[str]:
    """Add a stage's operations, and return the states of the level's nodes."""
    frame = _Frame(g, cell, level)
    for value in stage.values:
        frame.values[value] = frame.compute(value)
    states = []
    for number in range(len(cell.program.sizes)):
        stores = sorted((s for s in stage.results if s.target == number), key=lambda s: s.start)
        states.append(g("Concat", *(frame.matrix(s.ref, Rows.NODE) for s in stores), axis=1))
    return states


class _Frame:
    """One level's values."""

    def __init__(self, g: Graph, cell: Cell, level: Level) -> None:
        self.g, self.cell, self.parent, self.states = g, cell, level.parent, level.states
        self.index = {"node": level.nodes, "edge": level.edges, "child": level.child}
        self.counts = {Rows.NODE: g.length(level.nodes), Rows.EDGE: g.length(level.edges)}
        self.counts[Rows.SHARED] = g.constant([1])
        self.values: dict[Value, str] = {}

    def read(self, ref: Ref, rows: Rows) -> str:
        """``[rows or 1, ref.size]``"""
        g, matrix = self.g, self.values[ref.value]
        starts = (ref.start + group * ref.stride for group in range(ref.groups))
        columns = [start + place * ref.step for start in starts for place in range(ref.width)]
        if columns != list(range(ref.start, ref.start + ref.size)):
            matrix = g("Gather", matrix, columns, axis=1)
        elif ref.size != ref.value.size:
            matrix = g("Slice", matrix, [ref.start], [ref.start + ref.size], [1])
        is_parents = rows == Rows.EDGE and ref.value.rows == Rows.NODE
        return g("Gather", matrix, self.parent) if is_parents else matrix

    def matrix(self, ref: Ref, rows: Rows) -> str:
        """``[rows, ref.size]``"""
        shape = self.g("Concat", self.counts[rows], [ref.size], axis=0)
        return self.g("Expand", self.read(ref, rows), shape)

    def compute(self, value: Value) -> str:
        g, op, rows, args, detail = self.g, value.op, value.rows, value.args, value.detail
        match op:
            case "constant" | "number":
                return g.constant(
                    [[float(detail if op == "constant" else self.cell.numbers[detail])]]
                )
            case "source":
                return self._source(detail, value.size)
            case "state":
                return self.states[detail]
            case "product" | "chosen_product":
                left = self.matrix(args[0], rows)
                weight = block_of(self.cell.weights[detail.source], detail)
                if op == "product":
                    product = g("MatMul", left, weight)
                else:
                    chosen = g("Gather", weight, self._ids(detail.source.ids, rows))
                    product = g("Squeeze", g("MatMul", g("Unsqueeze", left, [1]), chosen), [1])
                return g("Add", product, self.read(args[1], rows)) if args[1:] else product
            case "join":
                return g("Concat", *(self.matrix(ref, rows) for ref in args), axis=1)
            case "across" | "fold":
                groups = g(
                    "Reshape", self.matrix(args[0], rows), [-1, args[0].groups, args[0].width]
                )
                axis = [2 if op == "across" else 1]
                return g("ReduceSum" if detail == "sum" else "ReduceMax", groups, axis, keepdims=0)
            case "gather":
                sent, reduce = self.matrix(args[0], Rows.EDGE), "add" if detail == "sum" else "max"
                return g.scatter(sent, self.parent, self.counts[Rows.NODE], value.size, reduce)
            case "slots":
                sent, slots = (
                    self.matrix(args[0], Rows.EDGE),
                    g("Mul", self.counts[Rows.NODE], detail.arity),
                )
                filled = g.scatter(sent, self._slot(detail), slots, args[0].size, "add")
                return g("Reshape", filled, [-1, value.size])
            case "pick":
                slots = g("Reshape", self.matrix(args[0], Rows.NODE), [-1, value.size])
                return g("Gather", slots, self._slot(detail))
        return self._elementwise(op, [self.read(ref, rows) for ref in args])

    def _elementwise(self, op: str, operands: list[str]) -> str:
        g, x = self.g, operands[0]
        if op in _PLAIN:
            return g(_PLAIN[op], *operands)
        if op in _COMPARISONS:
            return g("Cast", g(_COMPARISONS[op], *operands), to=FLOAT)
        match op:
            case "where":
                return g("Where", g("Cast", x, to=BOOL), *operands[1:])
            case "expm1":
                return g("Sub", g("Exp", x), 1.0)
            case "log1p":
                return g("Log", g("Add", x, 1.0))
            case "gelu":
                return g("Mul", g("Mul", x, 0.5), g("Add", g("Erf", g("Mul", x, 0.5**0.5)), 1.0))
        raise Unsupported(f"uses the operation '{op}'")

    def _source(self, source: Source, columns: int) -> str:
        g = self.g
        if source.access == "mask":
            raise Unsupported("uses dropout even in prediction")
        if source.access == "ids" and source.ids is not None:
            return g("Cast", g("Unsqueeze", self._ids(source.ids, source.rows), [1]), to=FLOAT)
        if source.access in self.index:
            rows = g("Gather", self._input(source), self.index[source.access])
            return g("Cast", g("Reshape", rows, [-1, columns]), to=FLOAT)
        table = g.constant(self.cell.weights[source].view(-1, columns))
        return (
            table if source.ids is None else g("Gather", table, self._ids(source.ids, source.rows))
        )

    def _input(self, source: Source) -> str:
        if source.slot not in self.cell.inputs:
            raise Unsupported("reads a tensor that its layer computes outside the cell")
        return self.cell.inputs[source.slot]

    def _slot(self, slots: Slots) -> str:
        return self.g(
            "Add", self.g("Mul", self.parent, slots.arity), self._ids(slots.ids, Rows.EDGE)
        )

    def _ids(self, ids: Ids, rows: Rows) -> str:
        g = self.g
        if ids.function is None:
            source, _ = ids.args
            values = g("Gather", self._input(source), self.index[source.access])
        elif ids.function is row_numbers:  # ONNX counts a negative index from the end too.
            values = self._ids(ids.args[0], ids.rows)
        else:
            values = self._on_ids(ids)
        return values if ids.rows == rows else g("Gather", values, self.parent)

    def _on_ids(self, ids: Ids) -> str:
        g, name, given = self.g, ids.function.__name__, dict(ids.kwargs)
        if given.get("alpha") == 1:
            del given["alpha"]
        if name == "_to_copy":
            name, given = (
                ("ne", given | {"other": 0}) if given["dtype"] is torch.bool else ("clone", given)
            )
        named: dict[str, Any] = {}
        for key, value in given.items():
            if isinstance(value, Ids):
                named[key] = self._ids(value, ids.rows)
            elif isinstance(value, int) and key != "alpha":
                named[key] = g.constant(int(value))
            elif value is not None and key != "dtype":
                raise Unsupported(f"computes an index by '{name}' with {key} = {value!r}")
        operands = list(named.values())
        if name in _ON_IDS and not ids.args:
            return g(_ON_IDS[name], *operands)
        if name in _ID_COMPARISONS:
            return g("Cast", g(_ID_COMPARISONS[name], *operands), to=INT)
        match name:
            case "clamp":
                return g("Clip", named["self"], named.get("min", ""), named.get("max", ""))
            case "ne":
                return g("Cast", g("Not", g("Equal", *operands)), to=INT)
            case "rsub":
                return g("Sub", *reversed(operands))
            case "floor_divide":
                return g("Div", g("Sub", operands[0], g("Mod", *operands)), operands[1])
        raise Unsupported(f"computes an index by '{name}'")
