"""Builds an ONNX graph by function calls. Each value is represented by its name, a string."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor

FLOAT, INT, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL

Port = tuple[str, int, Sequence[Any]]
"""An input or output: its name, its element type and its shape."""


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

    def scatter(self, rows: str, index: str, size: str, columns: int, reduce: str) -> str:
        """Into ``size`` rows, by ``"add"`` or ``"max"``. A row that gets nothing is zero."""
        start = self.filled(size, columns, -np.inf if reduce == "max" else 0.0)
        out = self("ScatterND", start, self("Unsqueeze", index, [1]), rows, reduction=reduce)
        return self("Where", self("IsInf", out), 0.0, out) if reduce == "max" else out

    def finish(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> GraphProto:
        ports = (
            [helper.make_tensor_value_info(*port) for port in side] for side in (inputs, outputs)
        )
        constants = [c for c in self._constants if c.name in self.used and self._is_outermost]
        return helper.make_graph(self.nodes, self.name(), next(ports), next(ports), constants)
