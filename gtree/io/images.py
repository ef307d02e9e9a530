"""Images of the Relations Game: in memory, and in the ``.npz`` files of its authors.

An example is a ``Data`` with ``image`` as ``[1, 36, 36, 3]`` bytes, ``task``, and perhaps ``y``.
"""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Data

from gtree.graph.columns import Column
from gtree.graph.levels import Ints
from gtree.graph.packed import GraphStore, Indices, PackedGraphs
from gtree.io.formats import Format, Numbered, Reading
from gtree.io.tables.columns import Columns
from gtree.support.files import InputError, PathLike, replacing
from gtree.support.limits import MAX_IMAGES

Pixels = NDArray[np.uint8]

SHAPE = (36, 36, 3)
TASK_IDS = 5
"""How many questions one model may be asked of an image."""

IMAGE: Columns = {"image": ("images",)}
"""The input of a task on images."""

_MOST_CLASSES = 1000
_PART = 1024


class ImageFiles(Format):
    """NumPy files with the arrays of the Relations Game."""

    holds = "images"
    suffixes = (".npz",)
    tasks = ("game",)
    assumed = True

    def examples(self, path: PathLike, reading: Reading) -> Numbered:
        if (images := read_images(path)).y is None:
            raise InputError(path, None, "has no array 'labels'.")
        return ((None, data) for data in images)

    def inputs(self, path: PathLike, reading: Reading) -> Numbered:
        if reading.task and reading.columns is not IMAGE:
            raise InputError(path, None, "a file of images is for the task game and its models.")
        return self.check(path, reading)

    def check(self, path: PathLike, reading: Reading) -> Numbered:
        return ((None, data) for data in read_images(path))


class Images(GraphStore):
    """A data set of Relations Game images, each with a task id and perhaps a label.

    Args:
        images: ``[N, 36, 36, 3]``, whole numbers from 0 to 255.
        y: ``[N]``, class numbers.
        tasks: ``[N]``, from 0 to 4: which question is asked about each image. By default 0.
    """

    window = 4096

    def __init__(self, images: Any, y: Any = None, tasks: Any = None) -> None:
        self._stored = _whole_numbers(images, "pixels", 256).astype(np.uint8, copy=False)
        _check_shape(self._stored.shape)
        self._label(y, tasks)

    def pixels(self, ids: Ints) -> Pixels:
        """Return the images at these indices, as bytes of shape ``[len(ids), 36, 36, 3]``."""
        return self._stored[ids]

    def take(self, indices: Indices) -> PackedGraphs:
        ids = self._checked(indices)
        each = np.arange(len(ids) + 1)
        columns = {"image": Column("rows", "uint8", self.pixels(ids), each)}
        for key, values in (("task", self.tasks), ("y", self.y)):
            if values is not None:
                columns[key] = Column("scalar", "int64", values[ids], each)
        return PackedGraphs.from_columns(np.ones(len(ids), np.int64), columns)

    def digest(self) -> str:
        checksum = hashlib.sha256()
        for part in (self._stored, self.tasks, *([] if self.y is None else [self.y])):
            checksum.update(np.ascontiguousarray(part).data)
        return checksum.hexdigest()

    def save(self, path: PathLike) -> None:
        """Write an ``.npz`` file with the same arrays as the official Relations Game files."""
        arrays: dict[str, Any] = {"images": self.pixels(np.arange(len(self)))}
        arrays["tasks"] = self.tasks[:, None]
        arrays |= {} if self.y is None else {"labels": self.y[:, None]}
        with replacing(path) as scratch, open(scratch, "wb") as file:
            np.savez_compressed(file, **arrays)

    def __len__(self) -> int:
        return len(self._stored)

    def __iter__(self) -> Iterator[Data]:
        for first in range(0, len(self), _PART):
            yield from self[first : first + _PART]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)})"

    def _graph(self, index: int) -> Data:
        return self.take([index])[0]

    def _label(self, y: Any, tasks: Any) -> None:
        self.y = None if y is None else self._one_each(y, "labels", _MOST_CLASSES)
        given = np.zeros(len(self), np.int64) if tasks is None else tasks
        self.tasks = self._one_each(given, "tasks", TASK_IDS)

    def _one_each(self, given: Any, name: str, bound: int) -> Ints:
        values = _whole_numbers(given, name, bound).astype(np.int64)
        if values.ndim == 2 and values.shape[1] > 1 and (values.sum(1) == 1).all():
            values = values.argmax(1)
        if values.shape not in ((len(self),), (len(self), 1)):
            raise ValueError(
                f"The {name} must be a number or a one-hot row for each of the {len(self):,} "
                f"images, got the shape {list(values.shape)}."
            )
        return values.ravel()


def as_images(given: Any) -> Images:
    """Collect ``Images`` from an array, a ``Data`` with ``image``, a batch, or a list of these."""
    if isinstance(given, Images):
        return given
    if isinstance(given, np.ndarray | Tensor):
        return Images(given[None] if given.ndim == 3 else given)
    items: list[Any] = [given] if isinstance(given, Data | str) else list(given)
    if items and all(isinstance(item, np.ndarray | Tensor) for item in items):
        return Images(np.concatenate([np.array(item, ndmin=4) for item in map(np.asarray, items)]))
    if not items or not all(isinstance(item, Data) and "image" in item for item in items):
        raise ValueError("Give images: arrays of [36, 36, 3], or examples as from RelationsGame.")
    y = np.hstack([data.y for data in items]) if all("y" in data for data in items) else None
    tasks = np.hstack([data.get("task", [0] * len(data.image)) for data in items])
    return Images(np.concatenate([np.asarray(data.image) for data in items]), y, tasks)


def read_images(path: PathLike) -> Images:
    """Read images of the Relations Game from an ``.npz`` file.

    The official files take eight bytes for each value, so they are converted to bytes a part at a
    time.

    Args:
        path: A file with the array ``images`` of shape ``[N, 36, 36, 3]``. It may also have
            ``labels`` and ``tasks``, each with one number or one-hot row for each image.
    """
    with _faults_of(path), zipfile.ZipFile(path) as archive:
        names = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}
        if "images" not in names or names.keys() - {"images", "labels", "tasks"}:
            raise ValueError(
                "It must hold the array 'images', and may hold 'labels' and 'tasks'; "
                f"it has {list(names)[:10]}."
            )
        arrays = {}
        for key, name in names.items():
            with archive.open(name) as file:
                arrays[key] = _read_array(file, key)
        return Images(arrays["images"], arrays.get("labels"), arrays.get("tasks"))


@contextmanager
def _faults_of(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(path, None, f"cannot be read: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, TokenError, SyntaxError):
        raise InputError(path, None, "this is no .npz file of images, or is damaged.") from None
    except RuntimeError:
        cause = "it needs a password, or its compression is unknown. Save it with numpy.savez."
        raise InputError(path, None, cause) from None
    except ValueError as error:
        raise InputError(path, None, str(error)) from None


def _read_array(file: IO[bytes], name: str) -> NDArray[Any]:
    old = npy.read_magic(file) == (1, 0)
    shape, by_column, kind = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    size = int(np.prod(shape, dtype=object))
    if name == "images":
        _check_shape(shape)
    elif size > 16 * MAX_IMAGES:
        raise ValueError(f"The {name} have the shape {list(shape)}, which fits no set of images.")
    if kind.kind not in "biuf":
        raise ValueError(f"The {name} must be numbers, got {kind}.")
    what, bound = ("pixels", 256) if name == "images" else (name, _MOST_CLASSES)
    flat, step = np.empty(size, np.min_scalar_type(bound - 1)), 2**22
    for first in range(0, size, step):
        wanted = min(step, size - first) * kind.itemsize
        if len(content := file.read(wanted)) < wanted:
            raise EOFError
        flat[first : first + step] = _whole_numbers(np.frombuffer(content, kind), what, bound)
    return flat.reshape(shape, order="F" if by_column else "C")


def _check_shape(shape: tuple[int, ...]) -> None:
    if shape[1:] != SHAPE or not 0 < shape[0] <= MAX_IMAGES:
        raise ValueError(
            f"The images must be [N, 36, 36, 3], with N from 1 to {MAX_IMAGES:,}; "
            f"got {list(shape)}."
        )


def _whole_numbers(given: Any, name: str, bound: int) -> NDArray[Any]:
    values = np.asarray(given)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"The {name} must be numbers, got {values.dtype}.")
    if values.dtype == np.uint8 and bound > 255:
        return values
    fits = (values >= 0) & (values < bound)
    if values.dtype.kind == "f":
        fits &= values == values.round()
    if not fits.all():
        raise ValueError(
            f"The {name} must be whole numbers from 0 to {bound - 1}, got {values[~fits][0]}."
        )
    return values
