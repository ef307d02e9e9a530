"""Says of every element of a sample tensor what it stands for.

A cell is lowered by running it on small samples. Beside the memory of each sample lies a shadow
of integers, with a *mark* for each element: a column of a value, and the row at which it is read.
A view of the sample is the same view of its shadow, so views and writes in place need no rules.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gtree.compiler.private_torch import memory_of
from gtree.compiler.program.builder import Builder
from gtree.compiler.program.language import Rows, Source, Unsupported
from gtree.graph.levels import Ints

_ROW = 1 << 40
"""A mark is ``row * _ROW + column``. Row 0 stands for what is the same in all rows."""
_FIRST_ROW = {Rows.NODE: 1, Rows.EDGE: 1000}

MIXES_ROWS = "mixes the rows of different nodes or edges"


def marks(columns: Any, rows: Any) -> Ints:
    return np.asarray(columns + rows * _ROW)


def columns_in(marked: Ints) -> Ints:
    return np.asarray(marked % _ROW)


def rows_in(marked: Ints) -> Ints:
    return np.asarray(marked // _ROW)


def common_rows(marked: Ints, axis: int) -> Ints:
    """The row of elements that meet in one operation. It must be the same for all."""
    rows = rows_in(marked)
    common = rows.max(axis, keepdims=True, initial=0)
    if ((rows != common) & (rows != 0)).any():
        raise Unsupported(MIXES_ROWS)
    return common.squeeze(axis)


@dataclass
class _Memory:
    sample: Tensor
    """Kept alive, so that no other tensor gets its address."""
    marks: Tensor | None
    slot: int | None = None
    """If it is a tensor of the call that has no rows. Most are weights, and need no marks."""
    is_fixed: bool = False


class Shadow:
    """The marks of all samples, for one made-up number of nodes and of edges."""

    def __init__(self, builder: Builder, nodes: int, edges: int) -> None:
        self.builder, self.counts = builder, {Rows.NODE: nodes, Rows.EDGE: edges}
        self._memories: dict[int, _Memory] = {}

    def rows(self, kind: Rows, dims: int) -> Ints:
        """All rows of a kind, along the first of ``dims`` axes."""
        return (_FIRST_ROW[kind] + np.arange(self.counts[kind])).reshape(-1, *[1] * (dims - 1))

    def kind_of(self, marked: Ints) -> Rows:
        """What is the same in all rows, as the aggregate at the leaves is, goes by its length."""
        if last := rows_in(marked).max():
            return Rows.EDGE if last >= _FIRST_ROW[Rows.EDGE] else Rows.NODE
        return Rows.EDGE if marked.shape[:1] == (self.counts[Rows.EDGE],) else Rows.NODE

    def one_row(self, marked: Ints, kind: Rows) -> Ints:
        """The columns of a tensor whose first axis has all rows of a kind, in order."""
        if len(marked) != self.counts[kind]:
            raise Unsupported(MIXES_ROWS)
        rows, columns = rows_in(marked), columns_in(marked)
        if ((rows != self.rows(kind, marked.ndim)) & (rows != 0)).any() or np.ptp(columns, 0).any():
            raise Unsupported(MIXES_ROWS)
        return columns[0, ...]

    def add_shared(self, sample: Tensor, slot: int) -> None:
        self._memories[memory_of(sample)] = _Memory(sample, None, slot, True)

    def knows(self, sample: Tensor) -> bool:
        """False for a tensor that holds real values, such as a list of columns to pick."""
        return memory_of(sample) in self._memories

    def fix(self, sample: Tensor) -> None:
        """Refuse any later write to this memory."""
        self._memories[memory_of(sample)].is_fixed = True

    def read(self, sample: Tensor) -> Ints:
        memory = self._memories.get(memory_of(sample))
        if memory is None:
            raise Unsupported("makes a tensor from Python values inside a torch function")
        if memory.marks is None:
            source, size = Source("shared", memory.slot or 0), memory.sample.numel()
            memory.marks = torch.from_numpy(
                self.builder.columns("source", Rows.SHARED, size, (), source)
            )
        view = memory.marks.as_strided(sample.shape, sample.stride(), sample.storage_offset())
        return view.numpy()

    def write(self, sample: Tensor, marked: Ints) -> None:
        size = sample.untyped_storage().nbytes() // sample.element_size()
        blank = _Memory(sample, torch.zeros(size, dtype=torch.long, device="cpu"))
        if self._memories.setdefault(memory_of(sample), blank).is_fixed:
            raise Unsupported("writes in place to a weight, or to what has been detached")
        self.read(sample)[...] = marked

    def matrix(self, sample: Tensor, access: str) -> tuple[Source, bool] | None:
        """If this is a matrix within a tensor of the call: its source, and if it is transposed."""
        memory = self._memories.get(memory_of(sample))
        if memory is None or memory.slot is None:
            return None
        for transposed, matrix in ((False, sample), (True, sample.t())):
            (rows, columns), (pitch, step) = matrix.shape, matrix.stride()
            pitch = columns if rows == 1 else pitch
            if (step == 1 or columns == 1) and pitch >= columns:
                view = rows, columns, pitch, int(matrix.storage_offset())
                return Source(access, memory.slot, None, view), transposed
        return None
