"""Builds an ONNX graph by function calls. Each value is represented by its name, a string."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from torch import Tensor

FLOAT, INT, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL

_PASSES_A_RUN = 64


class Port(NamedTuple):
    """A value that enters or leaves a graph or a loop."""

    name: str
    element_type: int
    shape: Sequence[Any]

    def declared(self) -> ValueInfoProto:
        return helper.make_tensor_value_info(*self)


class Pass(NamedTuple):
    """The results of one pass of a loop."""

    goes_on: str
    carried: list[str]
    """What the next pass gets."""
    rows: str
    """What it adds to the loop's result."""


class Graph:
    """A list of operations. The body of a loop shares the constants of the graph around it."""

    def __init__(self, outer: "Graph | None" = None) -> None:
        self.nodes: list[NodeProto] = []
        self._numbers: Iterator[int] = count() if outer is None else outer._numbers
        self._constants: list[TensorProto] = [] if outer is None else outer._constants
        self._is_outermost = outer is None
        self.used: set[str] = set() if outer is None else outer.used

    def name(self) -> str:
        return f"value_{next(self._numbers)}"

    def constant(self, value: Any) -> str:
        """From a tensor, an array or Python numbers, of which floats become float32."""
        array = value.numpy(force=True) if isinstance(value, Tensor) else np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self._constants.append(numpy_helper.from_array(array, self.name()))
        return self._constants[-1].name

    def __call__(self, operation: str, *inputs: Any, into: str = "", **attributes: Any) -> str:
        """Add an operation with one output. An input that is no name becomes a constant."""
        return self.several(operation, inputs, [into or self.name()], **attributes)[0]

    def several(
        self, operation: str, inputs: Sequence[Any], outputs: list[str], **attributes: Any
    ) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.used.update(names)
        self.nodes.append(helper.make_node(operation, names, outputs, **attributes))
        return outputs

    def length(self, value: str) -> str:
        """Its number of rows, as a vector of one integer."""
        return self("Shape", value, end=1)

    def filled(self, rows: str, columns: int, value: float) -> str:
        return self("Expand", value, self("Concat", rows, [columns], axis=0))

    def true_places(self, mask: str) -> str:
        return self("Reshape", self("NonZero", mask), [-1])

    def arange(self, size: str) -> str:
        return self("Range", 0, self("Squeeze", size), 1)

    def argsort(self, values: str) -> str:
        """Equal values keep their order."""
        outputs = [self.name(), self.name()]
        return self.several("TopK", [values, self.length(values)], outputs, largest=0)[1]

    def unique(self, values: str) -> tuple[str, str]:
        """The distinct values in ascending order, and the place of each value among them."""
        distinct, _, places = self.several("Unique", [values], [self.name() for _ in range(3)])
        return distinct, places

    def count(self, index: str, size: str) -> str:
        """How often each integer below ``size`` occurs."""
        zeros, ones = self("Expand", 0, size), self("Expand", 1, self.length(index))
        return self("ScatterElements", zeros, index, ones, reduction="add")

    def scatter(self, rows: str, index: str, size: str, columns: int, reduce: str) -> str:
        """Into ``size`` rows, by ``"add"`` or ``"max"``. A row that gets nothing is zero."""
        start = self.filled(size, columns, -np.inf if reduce == "max" else 0.0)
        # Not ScatterND, in which onnxruntime's threads race where an index is repeated.
        places = self("Expand", self("Unsqueeze", index, [1]), [1, columns])
        out = self("ScatterElements", start, places, rows, reduction=reduce)
        if reduce == "add":
            return out
        is_empty = self("Unsqueeze", self("Equal", self.count(index, size), 0), [1])
        return self("Where", is_empty, 0.0, out)

    def repeat(
        self, step: Callable[..., Pass], starts: str, carried: list[Port], first_rows: Port
    ) -> str:
        """Add a loop, and return ``first_rows`` followed by the rows of all its passes.

        Args:
            step: Called as ``step(body, *carried)`` to build one pass.
            starts: Whether there is a first pass.
            carried: What the first pass gets.
            first_rows: The beginning of the result.
        """
        kind = first_rows.element_type

        # Adding to a sequence copies its list of tensors, so the passes are joined in short runs.
        def run(body: Graph, *names: str) -> Pass:
            ports = [port._replace(name=name) for port, name in zip(carried, names, strict=True)]
            nothing = body("SequenceEmpty", dtype=kind)
            return body._loop(step, _PASSES_A_RUN, body.constant(True), ports, nothing, kind)

        pieces = self("SequenceConstruct", first_rows.name)
        return self._loop(run, 2**62, starts, carried, pieces, kind).rows

    def _loop(
        self,
        step: Callable[..., Pass],
        most: int,
        starts: str,
        carried: list[Port],
        pieces: str,
        kind: int,
    ) -> Pass:
        def declared(sequence: str, names: list[str]) -> list[ValueInfoProto]:
            ports = [Port("", BOOL, []), Port("", BOOL, []), *carried]
            renamed = (port._replace(name=name) for port, name in zip(ports, names, strict=True))
            rows = helper.make_tensor_sequence_value_info(sequence, kind, None)
            return [*(port.declared() for port in renamed), rows]

        # A loop does not return its condition, so that is carried too.
        body, before = Graph(self), [self.name() for _ in range(2 + len(carried))]
        done = step(body, *before[2:])
        after = [body("Identity", name) for name in (done.goes_on, done.goes_on, *done.carried)]
        inputs = [Port(self.name(), INT, []).declared(), *declared(so_far := self.name(), before)]
        graph = body.finish(inputs, declared(body("SequenceInsert", so_far, done.rows), after))
        given = [most, starts, starts, *(port.name for port in carried), pieces]
        goes_on, *last, pieces = self.several(
            "Loop", given, [self.name() for _ in after], body=graph
        )
        return Pass(goes_on, last, self("ConcatFromSequence", pieces, axis=0))

    def finish(self, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> GraphProto:
        constants = [c for c in self._constants if c.name in self.used and self._is_outermost]
        return helper.make_graph(self.nodes, self.name(), inputs, outputs, constants)
