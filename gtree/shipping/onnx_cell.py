"""A compiled cell as an ONNX loop over the levels of a batch.

The operations are those of ``gtree.compiler.program.language``.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from gtree.compiler.executors.torch.frames import block_of
from gtree.compiler.program.language import Ids, Ref, Rows, Slots, Source, Unsupported, Value
from gtree.compiler.program.program import Program, Stage
from gtree.compiler.trace.indexing import row_numbers
from gtree.shipping.onnx_graph import BOOL, FLOAT, INT, Graph

_SAME_NAME = "add", "sub", "mul", "div", "pow", "sigmoid", "tanh", "exp", "log", "sqrt", "erf"
_PLAIN = {op: op.capitalize() for op in (*_SAME_NAME, "sin", "cos", "relu")} | {
    "detach": "Identity"
}
_COMPARISONS = {"less": "Less", "at_most": "LessOrEqual", "equal": "Equal"}
_ON_IDS = {"add": "Add", "sub": "Sub", "mul": "Mul"}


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


def sweep(g: Graph, cell: Cell, child: str, parent: str, size: str) -> str:
    """Add the loop over levels, and return the name of the nodes' first state, h.

    Each pass computes the nodes whose children are done. ``child``, ``parent`` and ``size`` name
    the edges' two ends and the number of nodes.
    """
    widths = cell.program.sizes
    done = g("Expand", False, size)
    states = [g.filled(size, width, 0.0) for width in widths]
    more, done, states = _level(g, cell, cell.program.leaf, child, parent, done, states)

    body = Graph(g)
    step, going, done_before, *before = (g.name() for _ in range(3 + len(widths)))
    results = _level(body, cell, cell.program.inner, child, parent, done_before, before)

    def ports(flag: str, mask: str, matrices: list[str]) -> list[tuple[str, int, list[object]]]:
        rows = [(name, FLOAT, [None, width]) for name, width in zip(matrices, widths, strict=True)]
        return [(flag, BOOL, []), (mask, BOOL, [None]), *rows]  # type: ignore[list-item]

    loop = body.finish([(step, INT, []), *ports(going, done_before, before)], ports(*results))
    outputs = [g.name() for _ in range(1 + len(widths))]
    most = g("Squeeze", size)  # So that a cycle cannot keep it going.
    return g.several("Loop", [most, more, done, *states], outputs, body=loop)[1]


def _level(
    g: Graph, cell: Cell, stage: Stage, child: str, parent: str, done: str, states: list[str]
) -> tuple[str, str, list[str]]:
    """Add one level. Return whether nodes remain, the mask of finished nodes, and the states."""
    waiting = g("Cast", g("Not", g("Gather", done, child)), to=INT)
    blocked = g("ScatterElements", g("Expand", 0, g.length(done)), parent, waiting, reduction="add")
    is_ready = g("And", g("Equal", blocked, 0), g("Not", done))
    nodes, edges = g.true_places(is_ready), g.true_places(g("Gather", is_ready, parent))
    row = g("CumSum", g("Cast", is_ready, to=INT), 0, exclusive=1)
    ends = g("Gather", child, edges), g("Gather", row, g("Gather", parent, edges))
    frame = _Frame(g, cell, nodes, edges, *ends, states)
    for value in stage.values:
        frame.values[value] = frame.compute(value)

    new_states, places = [], g("Unsqueeze", nodes, [1])
    for number, state in enumerate(states):
        parts = [frame.matrix(s.ref, Rows.NODE) for s in stage.results if s.target == number]
        new_states.append(g("ScatterND", state, places, g("Concat", *parts, axis=1)))
    done = g("Or", done, is_ready)
    left = g("ReduceSum", g("Cast", g("Not", done), to=INT), keepdims=0)
    return g("Greater", left, 0), done, new_states


class _Frame:
    """One level's values. ``child`` is each edge's node, and ``parent`` its row in this level."""

    def __init__(
        self,
        g: Graph,
        cell: Cell,
        nodes: str,
        edges: str,
        child: str,
        parent: str,
        states: list[str],
    ) -> None:
        self.g, self.cell, self.child, self.parent, self.states = g, cell, child, parent, states
        self.index = {"node": nodes, "edge": edges, "child": child}
        self.counts = {Rows.NODE: g.length(nodes), Rows.EDGE: g.length(edges)}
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
                return g("Gather", self.states[detail], self.child)
            case "product":
                weight = block_of(self.cell.weights[detail.source], detail)
                product = g("MatMul", self.matrix(args[0], rows), weight)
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
        elif (
            name := ids.function.__name__.strip("_").partition(".")[0]
        ) in _ON_IDS and not ids.kwargs:
            operands = (self._ids(a, ids.rows) if isinstance(a, Ids) else a for a in ids.args)
            values = g(_ON_IDS[name], *operands)
        else:
            raise Unsupported(f"computes an index by '{name}'")
        return values if ids.rows == rows else g("Gather", values, self.parent)
