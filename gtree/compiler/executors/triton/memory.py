"""Where a kernel keeps its values. A call allocates a few buffers, however long its cell is."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from gtree.compiler.program.language import Rows


class Span(NamedTuple):
    """A range of positions or of sorted edges. Each end names a count, as the kernel calls it."""

    first: str
    end: str

    def of(self, counts: dict[str, int]) -> slice:
        return slice(counts[self.first], counts[self.end])


NODES, EDGES, ONE_ROW = Span("0", "nodes"), Span("0", "edges"), Span("0", "1")


def span_of(stage: int, rows: Rows) -> Span:
    """The rows of a stage: 0 is that of the leaves, which have no edges."""
    if rows == Rows.EDGE:
        return EDGES if stage else Span("0", "0")
    return Span("leaves", "nodes") if stage else Span("0", "leaves")


@dataclass
class Matrix:
    span: Span
    columns: int


class Buffer:
    """Matrices of float32, end to end in one tensor. Each has a key, such as a value."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.matrices: dict[Hashable, Matrix] = {}

    def add(self, key: Hashable, span: Span, columns: int) -> None:
        self.matrices.setdefault(key, Matrix(span, columns))

    def __contains__(self, key: Hashable) -> bool:
        return key in self.matrices

    def sizes(self, counts: dict[str, int]) -> list[int]:
        """The number of elements of each matrix."""
        return [
            (counts[matrix.span.end] - counts[matrix.span.first]) * matrix.columns
            for matrix in self.matrices.values()
        ]

    def origin(self, key: Hashable) -> str:
        """An expression for the offset at which the matrix would have its row 0."""
        factors = dict.fromkeys(("leaves", "nodes", "edges", "1", "0"), 0)
        for other, matrix in self.matrices.items():
            factors[matrix.span.first] -= matrix.columns
            if other == key:
                break
            factors[matrix.span.end] += matrix.columns
        del factors["0"]
        return " + ".join(f"{n} * {count}" for count, n in factors.items() if n) or "0"
