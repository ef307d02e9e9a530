"""Lists of graphs on disk, as one safetensors file with no pickle."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save
from torch import Tensor
from torch_geometric.data import Data

from gtree.support.files import replacing

VERSION = 1


def save_graphs(graphs: Sequence[Data], path: Path) -> None:
    """Store graphs that have the same attributes: tensors flat and joined, the rest as JSON."""
    arrays, index = {}, {}
    for key, first in graphs[0].items() if graphs else ():
        values = [data[key] for data in graphs]
        if isinstance(first, Tensor):
            arrays[key] = np.concatenate([value.numpy().ravel() for value in values])
            values = [list(value.shape) for value in values]
        index[key] = values
    text = json.dumps({"version": VERSION, "count": len(graphs), "attributes": index})
    arrays["__index__"] = np.frombuffer(text.encode(), dtype=np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(save(arrays))


def load_graphs(path: Path) -> list[Data] | None:
    """The stored graphs, or ``None`` if the file is missing, damaged or of another version."""
    try:
        arrays = load(path.read_bytes())
        index = json.loads(arrays.pop("__index__").tobytes())
    except (OSError, SafetensorError, KeyError, ValueError):
        return None
    if index["version"] != VERSION:
        return None
    columns: dict[str, list[Any]] = index["attributes"]
    for key, flat in arrays.items():
        pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in columns[key]])[:-1])
        columns[key] = [
            torch.from_numpy(piece.reshape(shape).copy())
            for piece, shape in zip(pieces, columns[key], strict=True)
        ]
    return [Data(**{k: values[i] for k, values in columns.items()}) for i in range(index["count"])]
