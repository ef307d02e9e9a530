"""One attribute of many graphs, end to end in one array."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gtree.graph.levels import Ints


class Column(NamedTuple):
    """Graph i has ``flat[start[i] : start[i + 1]]``. Integers are kept as narrow as they allow.

    ``kind`` says how PyG joins the values: ``"rows"`` along the first axis; ``"index"`` along the
    last, shifted by the nodes before; ``"scalar"`` stacked. ``"json"`` is for what is no tensor.
    """

    kind: str
    dtype: str
    flat: NDArray[Any]
    start: Ints

    @property
    def layout(self) -> tuple[str, str, tuple[int, ...]]:
        return self.kind, self.dtype, self.flat.shape[1:]

    def take(self, ids: Ints) -> "Column":
        begin, end = self.start[ids], self.start[ids + 1]
        pieces = [self.flat[a:b] for a, b in zip(begin.tolist(), end.tolist(), strict=True)]
        flat = np.concatenate(pieces or [self.flat[:0]])
        return Column(self.kind, self.dtype, flat, starts(end - begin))

    def value(self, i: int) -> Any:
        """The attribute of one graph, as it was given."""
        piece = self.flat[self.start[i] : self.start[i + 1]]
        if self.kind == "json":
            return json.loads(piece.tobytes())
        shaped = piece.reshape(()) if self.kind == "scalar" else piece
        return torch.from_numpy(self._restore(shaped))

    def joined(self, first_node: Ints) -> Any:
        """The attribute of a ``Batch`` of all graphs, given where each one's nodes begin."""
        if self.kind == "json":
            values = [self.value(i) for i in range(len(self.start) - 1)]
            return torch.tensor(values) if values and isinstance(values[0], int | float) else values
        array = self._restore(self.flat)
        if self.kind == "index":
            array += first_node.repeat(self.start[1:] - self.start[:-1]).astype(self.dtype)
        return torch.from_numpy(array)

    def _restore(self, array: NDArray[Any]) -> NDArray[Any]:
        return (array.T if self.kind == "index" else array).astype(self.dtype, order="C")


def starts(sizes: Any) -> Ints:
    """Where consecutive pieces begin, and where the last one ends."""
    start = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=start[1:])
    return start


def pack_column(key: str, values: Sequence[Any], first: int) -> Column:
    """Pack the values that the attribute ``key`` has in consecutive graphs.

    ``first`` is the number by which an error message calls the first of those graphs.
    """
    pieces, layout = [], None
    for number, value in enumerate(values, first):
        try:
            kind, piece = _piece(key, value)
        except TypeError as error:
            raise ValueError(f"Graph {number}: '{key}' cannot be packed: {error}.") from None
        layout = layout or (kind, piece.dtype, piece.shape[1:])
        if (kind, piece.dtype, piece.shape[1:]) != layout:
            raise ValueError(
                f"Graph {number}: '{key}' differs in type or shape from the graphs before."
            )
        pieces.append(piece)
    flat = np.concatenate(pieces)
    return Column(kind, flat.dtype.name, _narrow(flat), starts([len(piece) for piece in pieces]))


def join_columns(parts: Sequence[Column]) -> Column:
    sizes = np.concatenate([np.diff(part.start) for part in parts])
    return parts[0]._replace(flat=np.concatenate([p.flat for p in parts]), start=starts(sizes))


def _piece(key: str, value: Any) -> tuple[str, NDArray[Any]]:
    shifted = "index" in key or key == "face"
    if "batch" in key or (shifted and not (isinstance(value, Tensor) and value.dim())):
        raise TypeError("PyG adds offsets to attributes with such a name, so give it another name")
    if isinstance(value, Tensor):
        array = value.numpy(force=True)
        if shifted:
            return "index", array.T
        return ("rows", array) if array.ndim else ("scalar", array.reshape(1))
    if not isinstance(value, str | int | float | list):
        raise TypeError(f"it is a {type(value).__name__}, not a tensor, number, string or list")
    return "json", np.frombuffer(json.dumps(value, separators=(",", ":")).encode(), np.uint8)


def _narrow(flat: NDArray[Any]) -> NDArray[Any]:
    if flat.dtype.kind != "i":
        return np.ascontiguousarray(flat)
    largest = max(int(flat.max(initial=0)), -int(flat.min(initial=0)) - 1)
    return flat.astype(np.min_scalar_type(-largest - 1), order="C")
