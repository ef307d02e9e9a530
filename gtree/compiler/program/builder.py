"""Builds the values of one step, and simplifies them on the way.

Operands and results are arrays of column numbers, of any shape. So a slice, a join or a transpose
is done to such an array, and costs nothing when the cell runs. No value is built twice, no weight
is multiplied by zeros, and an operation has edge rows only if one of its operands has.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from gtree.compiler.program.language import (
    MAX_VALUES,
    Block,
    Ref,
    Rows,
    Rule,
    Slots,
    Unsupported,
    Value,
)
from gtree.compiler.program.patterns import distinct, pieces, sorted_tuples
from gtree.graph.levels import Ints

ZERO, ONE = 0, 1
"""The columns of these two constants."""

_FOLDED: dict[str, Any] = {"at_most": torch.le, "equal": torch.eq} | {
    name: getattr(torch, name)
    for name in ("add", "sub", "mul", "div", "maximum", "less", "sigmoid", "tanh", "relu", "sqrt")
}
"""The operations that are worked out at once if all their operands are constants."""
_MOST_TERMS = 6
"""A product is a sum over the runs of its left side. More runs than this are joined first."""


def columns_of(ref: Ref) -> Ints:
    """``[groups, width]``"""
    offsets = np.arange(ref.groups)[:, None] * ref.stride + np.arange(ref.width) * ref.step
    return ref.value.first + ref.start + offsets


class Builder:
    """The values of one stage.

    Attributes:
        dtype: The layer's type. Constants are rounded to it, or to float32 if it is narrower.
        is_deriving: Whether the backward pass is being built. There ``ZERO`` means that no gradient
            arrives, so a product with it is dropped. In the forward pass, zero times NaN is NaN.
    """

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype, self.is_deriving = dtype, False
        self.values: list[Value] = []
        self._known: dict[Any, Value] = {}
        self._firsts = np.zeros(0, np.int64)
        self.constant(0), self.constant(1)

    def value(
        self, op: str, rows: Rows, size: int, args: tuple[Ref, ...] = (), detail: Any = None
    ) -> Value:
        key = op, rows, size, args, detail.hex() if op == "constant" else detail
        if key not in self._known:
            if len(self.values) == MAX_VALUES and not self.is_deriving:  # Then it is too late.
                raise Unsupported(f"needs more than {MAX_VALUES:,} operations")
            first = self.values[-1].first + self.values[-1].size if self.values else 0
            self._known[key] = Value(op, rows, size, args, detail, first)
            self.values.append(self._known[key])
            self._firsts = np.append(self._firsts, first)
        return self._known[key]

    def columns(self, op: str, rows: Rows, size: int, *rest: Any) -> Ints:
        """The columns of a new value."""
        return self.value(op, rows, size, *rest).first + np.arange(size)

    def constant(self, number: float) -> Ints:
        with np.errstate(over="ignore"):
            rounded = float(number if self.dtype == torch.float64 else np.float32(number))
        return np.array(self.value("constant", Rows.SHARED, 1, (), rounded).first)

    def owner(self, column: Any) -> Value:
        return self.values[int(self._owners(column))]

    def refs(self, columns: Ints, *, grouped: bool = True) -> Iterator[tuple[int, Ref]]:
        """Cover a list of columns with references. Each comes with its place in the list."""
        for start, (ref,) in self._pieces(columns.reshape(1, -1), grouped):
            yield start, ref

    def map(self, op: str, *operands: Ints) -> Ints:
        """An elementwise operation, with broadcasting."""
        return self._elementwise(op, operands, lambda refs: self._map(op, refs))

    def with_rule(self, slopes: Any, result: Ints, *operands: Ints) -> Ints:
        """The result of an elementwise formula again, with these slopes for its gradient."""
        return self._elementwise(
            "join", (result, *operands), lambda refs: self._ruled(slopes, *refs)
        )

    def with_rule_along(self, slope: Any, result: Ints, operand: Ints) -> Ints:
        """The same for a formula that works along the last axis of its one operand."""
        both = np.concatenate([result, operand], axis=-1)
        lists, place = distinct(both.reshape(-1, both.shape[-1]))
        parts = np.split(lists, [result.shape[-1]], axis=1)
        found = self._ruled((slope,), *(self._as_ref(p) or self._joined(p) for p in parts))
        return found.reshape(len(lists), -1)[place].reshape(result.shape)

    def _elementwise(
        self, op: str, operands: Any, build: Callable[[tuple[Ref, ...]], Ints]
    ) -> Ints:
        operands = np.broadcast_arrays(*operands)
        columns = np.stack(operands).reshape(len(operands), -1)
        out = _shortcut(op, columns, drops_zeros=self.is_deriving)
        if len(rest := np.flatnonzero(out < 0)):
            kept, place = sorted_tuples(columns[:, rest], self._owners(columns[:, rest]))
            parts = [build(refs) for _, refs in self._pieces(columns[:, rest[kept]], True)]
            out[rest] = np.concatenate(parts)[place]
        return out.reshape(operands[0].shape)

    def reduce(self, how: str, columns: Ints) -> Ints:
        """The ``"sum"`` or ``"max"`` along the last axis."""
        shape, length = columns.shape[:-1], columns.shape[-1]
        if length == 1 or not columns.size:
            return columns[..., 0] if length else np.full(shape, ZERO)
        lists, place = distinct(columns.reshape(-1, length))
        if (lists == ZERO).all():
            return np.full(shape, ZERO)
        if ref := self._as_ref(lists):
            out = self.columns("across", _rows(ref), len(lists), (ref,), how)
        elif how == "sum" and length <= 4:
            out = lists[:, 0]
            for term in lists.T[1:]:
                out = self.map("add", out, term)
        elif len(list(self.refs(lists.T, grouped=False))) < len(lists):
            ref = self._as_ref(lists.T) or self._joined(lists.T)
            out = self.columns("fold", _rows(ref), len(lists), (ref,), how)
        else:
            ref = self._joined(lists)
            out = self.columns("across", _rows(ref), len(lists), (ref,), how)
        return out[place].reshape(shape)

    def gather(self, how: str, columns: Ints) -> Ints:
        """The ``"sum"`` or ``"max"`` over each node's edges."""
        out = np.full(columns.shape, ZERO)
        if (used := columns != ZERO).any():
            once, place = np.unique(columns[used], return_inverse=True)
            refs = (ref for _, ref in self.refs(once))
            parts = [self.columns("gather", Rows.NODE, ref.size, (ref,), how) for ref in refs]
            out[used] = np.concatenate(parts)[place]
        return out

    def slots(self, columns: Ints, slots: Slots) -> Ints:
        """``[n]`` columns of the edges -> ``[arity, n]`` columns of their parents."""
        parts = [
            self.columns("slots", Rows.NODE, slots.arity * ref.size, (ref,), slots)
            for _, ref in self.refs(columns)
        ]
        return np.concatenate([part.reshape(slots.arity, -1) for part in parts], axis=1)

    def pick(self, columns: Ints, slots: Slots) -> Ints:
        """The reverse of :meth:`slots`."""
        row = columns.reshape(1, -1)
        ref = self._as_ref(row) or self._joined(row)
        return self.columns("pick", Rows.EDGE, columns.shape[1], (ref,), slots)

    def product(self, left: Ints, block: Block, out: Ints) -> Ints:
        """``out + left @ block``, for ``[depth]`` and ``[width]`` columns."""
        op = "chosen_product" if block.source.matrix else "product"
        for start, run in sorted(self.runs(left), key=lambda term: _rows(term[1])):
            if run.value.op == "mul" and any(r.value.first == ZERO for r in run.value.args):
                # Each element is 0 or NaN, so any column of the product is their sum.
                out = self.map("add", out, self.reduce("sum", columns_of(run)))
                continue
            rows, addend = max(_rows(run), block.source.rows), self._as_ref(out[None])
            is_added = addend is not None and addend.value.rows <= rows
            args = (run, addend) if is_added else (run,)
            term = self.columns(op, rows, block.width, args, block.part(start, run.width))
            out = term if is_added else self.map("add", out, term)
        return out

    def runs(self, columns: Ints) -> list[tuple[int, Ref]]:
        """The stretches of consecutive columns that are not zero, each with its place."""
        found = [run for run in self.refs(columns, grouped=False) if run[1].value.first != ZERO]
        if len(found) > _MOST_TERMS:
            return [(0, self._joined(columns[None]))]
        return [
            (start, self._as_ref(columns_of(ref)) or self._joined(columns_of(ref)))
            for start, ref in found
        ]

    def together(self, columns: Ints) -> Ints:
        """The same numbers as consecutive columns, unless some are zero."""
        if (columns == ZERO).any():
            return columns
        return columns_of(self._as_ref(columns[None]) or self._joined(columns[None]))[0]

    def joined(self, columns: Ints) -> Ints:
        """The same numbers, copied so that those along the last axis are consecutive columns."""
        lists, place = distinct(columns.reshape(-1, columns.shape[-1]))
        return columns_of(self._joined(lists))[place].reshape(columns.shape)

    def _owners(self, columns: Any) -> Ints:
        return np.searchsorted(self._firsts, columns, side="right") - 1

    def _pieces(self, columns: Ints, grouped: bool) -> Iterator[tuple[int, tuple[Ref, ...]]]:
        for start, groups, width in pieces(columns, self._owners(columns), grouped=grouped):
            yield start, tuple(self._ref(operand[start:], groups, width) for operand in columns)

    def _ref(self, columns: Ints, groups: int, width: int) -> Ref:
        first, value = int(columns[0]), self.owner(columns[0])
        if value.op == "parent":
            raise Unsupported("uses 'index' as a number, but it counts the rows of one level")
        stride = int(columns[width]) - first if groups > 1 else 0
        step = int(columns[1]) - first if width > 1 else 0
        return Ref(value, first - value.first, groups, stride, width, step)

    def _as_ref(self, columns: Ints) -> Ref | None:
        """``[groups, width]`` columns as one reference that repeats none, if they are one."""
        groups, width = columns.shape
        ref = self._ref(columns.ravel(), groups, width)
        is_spread = (width == 1 or ref.step == 1) and (groups == 1 or ref.stride >= width)
        is_inside = is_spread and columns[-1, -1] < ref.value.first + ref.value.size
        return ref if is_inside and np.array_equal(columns_of(ref), columns) else None

    def _joined(self, columns: Ints) -> Ref:
        refs = tuple(ref for _, ref in self.refs(columns))
        value = self.value("join", _rows(*refs), columns.size, refs)
        return self._ref(value.first + np.arange(value.size), *columns.shape)

    def _map(self, op: str, refs: tuple[Ref, ...]) -> Ints:
        if all(ref.value.op == "constant" for ref in refs) and op in _FOLDED:
            dtype = torch.promote_types(self.dtype, torch.float32)
            numbers = (torch.tensor(ref.value.detail, dtype=dtype, device="cpu") for ref in refs)
            return self.constant(float(_FOLDED[op](*numbers)))[None]
        if op == "detach" and refs[0].value.op in ("constant", "number", "detach"):
            return columns_of(refs[0]).ravel()
        return self.columns(op, _rows(*refs), refs[0].size, refs)

    def _ruled(self, slopes: Any, result: Ref, *operands: Ref) -> Ints:
        if all(ref.value.op == "constant" for ref in operands):
            return columns_of(result).ravel()
        rows, rule = _rows(result, *operands), Rule(slopes, operands)
        return self.columns("join", rows, result.size, (result,), rule)


def _rows(*refs: Ref) -> Rows:
    """What has no rows of its own is computed for each node."""
    return max(Rows.NODE, *(ref.value.rows for ref in refs))


def _shortcut(op: str, columns: Ints, *, drops_zeros: bool) -> Ints:
    """The result where it needs no operation, and elsewhere -1."""
    a, b, out = columns[0], columns[min(1, len(columns) - 1)], np.full(columns.shape[1], -1)
    cases: list[tuple[Any, Any]] = []
    if op == "add":
        cases = [(a == ZERO, b), (b == ZERO, a)]
    elif op == "sub":
        cases = [(b == ZERO, a)]
    elif op == "mul":
        cases = [(a == ONE, b), (b == ONE, a), (((a == ZERO) | (b == ZERO)) & drops_zeros, ZERO)]
    elif op == "div":
        cases = [(b == ONE, a)]
    elif op == "where":
        cases = [((a == ONE) | (b == columns[2]), b), (a == ZERO, columns[2])]
    elif op.endswith("_slope"):
        cases = [(a == ZERO, ZERO)]
    for applies, result in cases:
        out = np.where(applies, result, out)
    return out
