"""Keeps two programs from writing one folder at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gtree.support.files import PathLike

_LOCK = ".gtree.lock"


@contextmanager
def claimed(folder: PathLike) -> Iterator[None]:
    """Lock a folder for the ``with`` block, or raise ``ValueError`` if another run has locked it.

    The operating system frees the lock of a program that is killed.
    """
    path = Path(folder).resolve()
    new = [place for place in (path, *path.parents) if not place.exists()]
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise ValueError(
            f"Another run is writing to {os.fspath(folder)}. Wait for it, or choose another folder."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows deletes no open file; there the release does it.
            (path / _LOCK).unlink()
        lock.release()
        with suppress(OSError):  # A run that wrote nothing leaves no folder.
            for place in new:
                place.rmdir()
