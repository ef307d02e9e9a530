"""The small language into which a cell is lowered.

A :class:`Value` is a matrix with a row for each node, a row for each edge, or a single row that
all share. An operation on edges may read a value of the nodes: each edge sees its parent's row.

==============  ==========================================  ====================================
``op``          Result                                      ``detail``
==============  ==========================================  ====================================
constant        A number                                    The number
number          A number that may change between calls      Its place in the call's numbers
source          Rows of a tensor of the call                A :class:`Source`
parent          The row of an edge's parent in its level    ``(factor, ids)``: times, and plus
state           A child's state                             Which state
seed            The gradient of a node's own state          Which state
product         ``args[0] @ weight``, plus ``args[1]``      A :class:`Block`
chosen_product  The same, by the matrix of each row's id    A :class:`Block`
across          The sum or maximum within each group        ``"sum"`` or ``"max"``
fold            The sum or maximum of the groups            ``"sum"`` or ``"max"``
gather          The sum or maximum over a node's edges      ``"sum"`` or ``"max"``
slots           Each edge's row, in its slot of the parent  :class:`Slots`
pick            An edge's slot of its parent's row          :class:`Slots`
join            Copies of ``args``, side by side            A :class:`Rule`, or ``None``
any other       One of ``ELEMENTWISE``
==============  ==========================================  ====================================
"""

from dataclasses import dataclass
from enum import IntEnum
from operator import attrgetter
from typing import Any, NamedTuple

ELEMENTWISE = (
    *("detach", "add", "sub", "mul", "div", "pow", "maximum", "less", "at_most", "equal", "where"),
    *("sigmoid", "tanh", "gelu", "exp", "expm1", "log", "log1p", "sqrt", "erf", "sin", "cos"),
    *("relu", "sigmoid_slope", "tanh_slope", "gelu_slope", "relu_slope"),
)
"""A slope takes a gradient, and the output of its function. ``gelu_slope`` takes its input."""

PRODUCTS = "product", "chosen_product"

MAX_VALUES = 4000
"""A longer forward pass is left to ``propagate``. An LSTM's has about 25 values."""


class Unsupported(Exception):
    """A cell does what the language cannot say. The text completes "The cell ..."."""


class Rows(IntEnum):
    SHARED = 0
    NODE = 1
    EDGE = 2


class Source(NamedTuple):
    """How a tensor of the call is read.

    ``access`` is ``"node"``, ``"edge"`` or ``"child"`` for a row of the node, of the edge or of
    the edge's child, ``"shared"`` for all of it as one row, ``"table"`` for the row that ``ids``
    names, ``"weight"`` for the right side of products, ``"matrices"`` for a table whose rows are
    such right sides, ``"ids"`` for the integers ``ids`` themselves, and ``"mask"`` for a dropout
    mask, which is drawn for the call.
    """

    access: str
    slot: int
    """The tensor's place among those of the call. For a mask, its place among the masks."""
    ids: "Ids | None" = None
    view: tuple[int, int, int, int] | None = None
    """A table or a weight as a matrix in its tensor's memory: rows, columns, pitch and offset."""
    matrix: tuple[int, int] | None = None
    """For ``"matrices"``, the height and the width of the matrix in each row of the table."""

    @property
    def rows(self) -> Rows:
        if self.ids is not None:
            return self.ids.rows
        return {"node": Rows.NODE, "edge": Rows.EDGE, "child": Rows.EDGE}.get(
            self.access, Rows.SHARED
        )


class Ids(NamedTuple):
    """An integer or a boolean for each row, which no state affects. torch computes them all at
    once: ``function(*args)``, where an argument may be ``Ids`` again. With no function, ``args``
    is a :class:`Source` and a column of it.
    """

    rows: Rows
    function: Any
    args: tuple[Any, ...]
    kwargs: tuple[tuple[str, Any], ...] = ()


class Slots(NamedTuple):
    ids: Ids
    arity: int


class Block(NamedTuple):
    """A rectangle of a weight, as the ``[depth, width]`` right side of a product."""

    source: Source
    transposed: bool
    """Whether the weight is stored as ``[width, depth]``, like that of ``torch.nn.Linear``."""
    top: int
    left: int
    depth: int
    width: int

    def part(self, start: int, depth: int) -> "Block":
        return self._replace(top=self.top + start, depth=depth)

    @property
    def T(self) -> "Block":
        return Block(self.source, not self.transposed, self.left, self.top, self.width, self.depth)


class Ref(NamedTuple):
    """Columns of a value: element ``j`` of group ``g`` is at ``start + g * stride + j * step``.

    ``step`` is 0 or 1. A zero stride or step repeats columns, which is how operands broadcast.
    """

    value: "Value"
    start: int
    groups: int
    stride: int
    width: int
    step: int

    @property
    def size(self) -> int:
        return self.groups * self.width

    @property
    def is_whole(self) -> bool:
        return self == self.value.whole


@dataclass(eq=False, repr=False, slots=True)
class Value:
    op: str
    rows: Rows
    size: int
    args: tuple[Ref, ...]
    detail: Any
    first: int
    """All columns of all values are numbered through. This is the number of its first."""

    @property
    def whole(self) -> Ref:
        return Ref(self, 0, 1, 0, self.size, int(self.size > 1))

    def __repr__(self) -> str:
        return f"{self.op}@{self.first}"


class Rule(NamedTuple):
    """The gradient of a formula as torch computes it, where the chain rule would give another.

    A ``join`` that copies the formula's result carries it. Only ``derive`` reads it.
    """

    slopes: tuple[Any, ...]
    """For each operand, ``slope(gradient, result, *operands)``, or ``None`` if it gets none."""
    operands: tuple[Ref, ...]


class Store(NamedTuple):
    """A result: ``ref`` goes to the columns of ``target`` that begin at ``start``."""

    target: int | Source
    """A state by its number, or a source whose gradient this is."""
    start: int
    ref: Ref


class Outer(NamedTuple):
    """A part of a weight's gradient: ``left.T @ right`` is added to ``block``.

    In a table of matrices, each row's term is added to the matrix of that row's id.
    """

    block: Block
    rows: Rows
    left: Ref
    right: Ref


def needed(refs: list[Ref], known: Any = (), operands: Any = attrgetter("args")) -> list[Value]:
    """The values that these depend on, operands first. Those in ``known`` are not looked into."""
    found: set[Value] = set()
    waiting = [ref.value for ref in refs]
    while waiting:
        value = waiting.pop()
        if value not in found and value not in known:
            found.add(value)
            waiting += [ref.value for ref in operands(value)]
    return sorted(found, key=lambda value: value.first)
