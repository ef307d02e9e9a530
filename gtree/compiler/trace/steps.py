"""Remembers the torch calls that cells have made, so that each is lowered only once.

The calls form a tree. A trace walks down it from the root, by the function and the arguments of
each call, and a path that is known costs one dictionary lookup for each. Two traces that end at
the same step have computed the same thing, so nothing needs a guard.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtree.compiler import private_torch
from gtree.compiler.program.builder import Builder
from gtree.compiler.program.language import Ids, Rows, Source, Unsupported
from gtree.compiler.trace import indexing
from gtree.compiler.trace.lower import Lowering
from gtree.compiler.trace.observer import unobserved
from gtree.compiler.trace.shadow import MIXES_ROWS, Shadow, columns_in, marks, rows_in
from gtree.compiler.trace.symbols import AS_A_NUMBER, Count, Symbol
from gtree.graph.levels import Ints

_COUNTS = (3, 5), (7, 11)
"""The nodes and edges of the two samples. What differs between them depends on the row count."""


@dataclass(eq=False, slots=True)
class Step:
    """One call: a function, and its arguments as :meth:`Given.call` gives them."""

    before: "Step | None"
    call: Any
    result: Any = None
    """The number of a symbol, a tuple or a list of them, ``None``, or why the call is refused."""
    made: list[Symbol] = field(default_factory=list)
    after: dict[Any, "Step"] = field(default_factory=dict)
    programs: dict[Any, Any] = field(default_factory=dict)
    _suits_leaves: bool | None = None

    @unobserved
    def suits_leaves(self, dtype: torch.dtype) -> bool:
        """Whether these calls give the same without edges. ``contiguous`` then makes no copy."""
        if self._suits_leaves is None:
            samples = Samples(dtype, leaves=True, path=[])
            self._suits_leaves = False
            with suppress(Exception):  # The leaves' own trace will say what fails, and where.
                self._suits_leaves = all(samples.call(s.call) == s.result for s in self.path())
        return self._suits_leaves

    def path(self) -> list["Step"]:
        steps, step = [], self
        while step.before is not None:
            steps.append(step)
            step = step.before
        return steps[::-1]


class Samples:
    """Runs and lowers calls on both samples, which must give the same values."""

    def __init__(self, dtype: torch.dtype, *, leaves: bool, path: list[Step]) -> None:
        self.builder = Builder(dtype)
        self.runs = [_Run(Shadow(self.builder, n, 0 if leaves else e)) for n, e in _COUNTS]
        for step in path:
            self.call(step.call)

    def call(self, call: Any) -> Any:
        """Lower a call. Return the numbers of the tensors that it gives."""
        first, second = self.runs
        with private_torch.plain_torch():
            result, built = first.call(*call), len(self.builder.values)
            if second.call(*call) != result:
                raise Unsupported(MIXES_ROWS)
        if len(self.builder.values) != built:
            raise Unsupported(AS_A_NUMBER)
        return result

    def symbol(self, number: int) -> Symbol:
        small, large = (run.tensors[number] for run in self.runs)
        with private_torch.plain_torch():
            if small.dim() != large.dim():
                raise Unsupported(MIXES_ROWS)
            sizes = [self._size(*pair) for pair in zip(small.shape, large.shape, strict=True)]
            counts = sum(type(size) is Count for size in sizes)
            if counts > 1 or (not counts and rows_in(self.runs[0].shadow.read(small)).any()):
                raise Unsupported(MIXES_ROWS)
            symbol = private_torch.without_data(Symbol, small)
            symbol.key, symbol.sizes, symbol.kind = (
                ("symbol", number),
                torch.Size(sizes),
                small.dtype,
            )
        return symbol

    def columns(self, number: int) -> Ints:
        """The columns of a tensor that has a row for each node."""
        with private_torch.plain_torch():
            small, large = (
                run.shadow.one_row(run.shadow.read(run.tensors[number]), Rows.NODE)
                for run in self.runs
            )
        if not np.array_equal(small, large):
            raise Unsupported(AS_A_NUMBER)
        return small.ravel()

    def _size(self, small: int, large: int) -> Any:
        if small == large:
            return small
        for rows, few, many in zip((Rows.NODE, Rows.EDGE), *_COUNTS, strict=True):
            if small % few == 0 and small // few * many == large:
                return Count(rows, small // few)
        raise Unsupported(MIXES_ROWS)


class _Run:
    """The calls so far on one sample, and the tensors that they gave."""

    def __init__(self, shadow: Shadow) -> None:
        self.shadow, self.builder, self.dtype = shadow, shadow.builder, shadow.builder.dtype
        self.lowering = Lowering(shadow)
        self.tensors: list[Tensor] = []
        self._shared: dict[int, Tensor] = {}

    def call(self, function: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = self._decode(args), {key: self._decode(value) for key, value in kwargs}
        shapes = [tensor.shape for tensor in self.tensors]
        if isinstance(function, str):
            result = getattr(self, function)(*args)
        elif function.__name__ == "detach":
            result = self._detach(*args)
        else:
            with self.lowering:
                result = function(*args, **kwargs)
        if shapes != [tensor.shape for tensor in self.tensors]:
            raise Unsupported("changes the shape of a tensor in place")
        if getattr(function, "__name__", "") in ("flip", "flipud", "roll") and args:
            before, after = (rows_in(self.shadow.read(tensor)) for tensor in (args[0], result))
            if ((before != after) & (before != 0) & (after != 0)).any():
                raise Unsupported(MIXES_ROWS)  # It would be later, but without its line.
        if isinstance(result, tuple | list):
            return type(result), *map(self._number, result)
        return self._number(result)

    def inputs(self, described: Any) -> list[Tensor]:
        return [self._input(*one) for one in described]

    def require_index(self, index: Tensor) -> None:
        if (columns_in(self.shadow.read(index)) != indexing.parent(self.builder)).any():
            raise Unsupported("reads the values in a tensor, as a branch on them does")

    def _input(self, access: str, slot: int, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        builder, size = self.builder, int(np.prod(shape))
        rows = Rows.NODE if access == "node" else Rows.EDGE
        if access == "edge_index":
            columns = np.array([indexing.own_row(builder)] * 2)
            columns[slot] = indexing.parent(builder)
        elif access == "state":
            columns = builder.columns("state", rows, size, (), slot)
        elif dtype.is_floating_point:
            columns = builder.columns("source", rows, size, (), Source(access, slot))
        else:
            ids = (Ids(rows, None, (Source(access, slot), column)) for column in range(size))
            columns = np.array([indexing.ids_column(builder, one) for one in ids])
        sample = torch.zeros(self.shadow.counts[rows], *shape, dtype=dtype, device="cpu")
        self.shadow.write(
            sample, marks(columns.reshape(shape), self.shadow.rows(rows, sample.dim()))
        )
        return sample.t() if access == "edge_index" else sample

    def _detach(self, sample: Tensor) -> Tensor:
        marked, copy = self.shadow.read(sample), sample.clone()
        if sample.is_floating_point() and sample.numel():
            marked = marks(self.builder.map("detach", columns_in(marked)), rows_in(marked))
        self.shadow.write(copy, marked)
        for alias in (sample, copy):  # A write to either would have to reach the other.
            self.shadow.fix(alias)
        return copy

    def _number(self, result: Any) -> int | None:
        if result is None:
            return None
        if not isinstance(result, Tensor):
            raise Unsupported("reads the values in a tensor, as a branch on them does")
        for number, tensor in enumerate(self.tensors):
            if tensor is result:
                return number
        self.tensors.append(result)
        return len(self.tensors) - 1

    def _decode(self, code: Any) -> Any:
        if type(code) is not tuple:
            return torch.device("cpu") if isinstance(code, torch.device) else code
        kind, *rest = code
        if kind in (tuple, list):
            return kind(map(self._decode, rest))
        if kind is slice:
            return slice(*map(self._decode, rest))
        if kind == "symbol":
            return self.tensors[rest[0]]
        if kind == "count":
            return self.shadow.counts[rest[0]] * rest[1]
        if kind == "shared":
            return self._shared_sample(*rest)
        if kind == "places":
            return torch.tensor(rest[0], dtype=rest[2], device="cpu").view(rest[1])
        if kind == "number":
            sample = torch.ones((), dtype=self.dtype, device="cpu")
            self.shadow.write(
                sample, self.builder.columns("number", Rows.SHARED, 1, (), rest[0])[0]
            )
            return sample
        return rest[0]

    def _shared_sample(self, slot: int, shape: Any, dtype: torch.dtype, transposed: bool) -> Tensor:
        if slot not in self._shared:
            self._shared[slot] = torch.zeros(shape, dtype=dtype, device="cpu")
            self.shadow.add_shared(self._shared[slot], slot)
        return self._shared[slot].t() if transposed else self._shared[slot]
