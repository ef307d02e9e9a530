"""Python's arithmetic on columns, in which formulas and their derivatives are written."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gtree.compiler.program.builder import Builder
from gtree.graph.levels import Ints


def _operator(op: str, *, swapped: bool = False) -> Callable[["Term", Any], "Term"]:
    return lambda a, b: a.call(op, b, a) if swapped else a.call(op, a, b)


class Term:
    """Columns with arithmetic. A boolean is 0 or 1."""

    def __init__(self, builder: Builder, columns: Ints) -> None:
        self.builder, self.columns = builder, columns

    def like(self, other: Any) -> "Term":
        return (
            other if isinstance(other, Term) else Term(self.builder, self.builder.constant(other))
        )

    def call(self, op: str, *operands: Any) -> "Term":
        return Term(self.builder, self.builder.map(op, *(self.like(x).columns for x in operands)))

    def apply(self, op: str) -> "Term":
        return self.call(op, self)

    def where(self, then: Any, otherwise: Any) -> "Term":
        return self.call("where", self, then, otherwise)

    def equals(self, other: Any) -> "Term":
        return self.call("equal", self, other)

    def sign(self) -> "Term":
        return (self > 0) - (self < 0)

    def maximum(self, other: Any) -> "Term":
        return self.call("maximum", self, other)

    def minimum(self, other: Any) -> "Term":
        return -(-self).maximum(-other)

    def reduce(self, how: str) -> "Term":
        """Along the last axis, which keeps a length of 1."""
        return Term(self.builder, self.builder.reduce(how, self.columns)[..., np.newaxis])

    def __len__(self) -> int:
        return self.columns.shape[-1]

    def __getitem__(self, part: slice) -> "Term":
        """A slice of the last axis."""
        return Term(self.builder, self.columns[..., part])

    def __abs__(self) -> "Term":
        return self * self.sign()

    def __neg__(self) -> "Term":
        return self * -1

    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swapped=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", swapped=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swapped=True)
    __lt__, __gt__ = _operator("less"), _operator("less", swapped=True)
    __le__, __ge__ = _operator("at_most"), _operator("at_most", swapped=True)
