"""Finds the address of each area of a tape, for one call.

An area is one of the call's tensors, a part of the one tensor that is saved for the backward pass,
or a part of the workspace. The workspace has four parts:

- ``_KEPT``: values that last from one pass of the tape to another;
- ``_SHARED``: packed weights, and the gradients that parents leave for their children;
- ``_SCRATCH``: that of the first thread, followed by those of the others;
- ``_LAST``: each thread's scratch for the weights' gradients. These come last, so this part lies
  over the two before it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gtree.compiler.executors.cpu import workspace
from gtree.compiler.executors.cpu.homes import Homes
from gtree.compiler.executors.cpu.kernel.outer import scratch_bytes
from gtree.compiler.program.language import Rows

_KEPT, _SHARED, _SCRATCH, _LAST, _SAVED = range(5)
_ONE, _LEAVES, _INNER, _EDGES, _TASK_NODES, _TASK_EDGES = range(6)
"""What an area has a row for."""
_ROWS = {(0, Rows.NODE): _LEAVES, (1, Rows.NODE): _INNER, (1, Rows.EDGE): _EDGES}


class Layout:
    """``areas`` are in the kernel's order. ``packed`` has the bytes of each weight's panels."""

    def __init__(self, areas: list[Any], homes: Homes, packed: dict[int, int], size: int) -> None:
        self._count, self._entries = len(areas), homes.constants
        self._type = np.float32 if size == 4 else np.float64
        has_numbers = int in map(type, self._entries)
        self._constants = None if has_numbers else _with_address(self._entries, self._type)
        self._tensors: list[tuple[int, Any, Any]] = []
        self._parts: list[tuple[int, int, int, int]] = []
        """The number, the part, the kind of rows and the bytes in a row."""
        self._saved = [
            (_ROWS[a[1:]], pitch) for a, pitch in homes.pitches.items() if a[0] == "saved"
        ]
        self._constants_area = areas.index(("constants",)) if ("constants",) in areas else 0

        for area, pitch in homes.pitches.items():  # In an order that both tapes share.
            if area[0] == "saved":
                number = areas.index(area) if area in areas else 0
                self._parts.append((number, _SAVED, _ROWS[area[1:]], pitch * size))
        for number, area in enumerate(areas[1:], start=1):
            kind, row = area[0], homes.pitches.get(area, 0) * size
            if kind == "kept":
                self._parts.append((number, _KEPT, _ROWS[area[1:]], row))
            elif kind == "edge_grad":
                self._parts.append((number, _SHARED, _EDGES, row))
            elif kind == "scratch":
                rows = _TASK_NODES if area[1] == Rows.NODE else _TASK_EDGES
                self._parts.append((number, _SCRATCH, rows, row))
            elif kind == "outer":
                self._parts.append((number, _LAST, _ONE, scratch_bytes(size)))
            elif kind == "packed" and ("grad", area[1]) in areas:
                self._tensors.append((number, "grad", area[1]))  # It is written after their use.
            elif kind == "packed":
                self._parts.append((number, _SHARED, _ONE, packed[area[1]]))
            elif kind == "mask":
                self._tensors.append((number, area[:2], area[3]))
            elif kind not in ("plan", "saved", "constants"):
                self._tensors.append((number, kind, area[1]))

    def saved_elements(self, counts: tuple[int, ...]) -> int:
        """``counts`` has the numbers of leaves, inner nodes and edges."""
        return sum([counts[rows - _LEAVES] * pitch for rows, pitch in self._saved])

    def constants(self, numbers: list[float]) -> tuple[Any, int]:
        """The array of constants, with the call's numbers among them, and its address."""
        return self._constants or _with_address(
            [numbers[entry] if type(entry) is int else entry for entry in self._entries], self._type
        )

    def addresses(
        self, tensors: Mapping[Any, Any], constants: int, counts: tuple[int, ...], threads: int
    ) -> tuple[Any, int, Any]:
        """Return the addresses, the bytes of a thread's scratch, and the workspace to hold on to.

        ``tensors`` has the call's by kind, and ``counts`` the number of each kind of rows.
        """
        table, ends, starts = [0] * self._count, [0] * 5, []
        for number, kind, key in self._tensors:
            table[number] = tensors[kind][key].data_ptr()
        table[self._constants_area] = constants
        for _, part, rows, row_bytes in self._parts:
            starts.append(ends[part])
            ends[part] += (counts[rows] * row_bytes + 63) & -64
        kept, shared, scratch, last, _ = ends
        memory = workspace.borrow(kept + max(shared + threads * scratch, threads * last))
        base = memory.data_ptr()
        bases = base, base + kept, base + kept + shared, base + kept, tensors["saved"].data_ptr()
        for (number, part, _, _), start in zip(self._parts, starts, strict=True):
            table[number] = bases[part] + start
        table[0] = 0  # It stands for no area.
        return np.array(table), scratch, memory


def _with_address(numbers: list[float], dtype: Any) -> tuple[Any, int]:
    with np.errstate(over="ignore"):
        array = np.array(numbers, dtype)
    return array, array.ctypes.data
