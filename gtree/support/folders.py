"""Replaces a folder's files all at once: whatever fails, the old set or the new one is whole.

The folder itself stays, since it may be a mount point or a working directory, and may hold files of
the user's. The new files are written to a hidden folder inside it. One rename then marks them as
complete, and from that moment :func:`current` points readers to them. Last, they are moved into
place. If the program is killed during that, the next writer finishes it.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from gtree.support.files import PathLike

_LOCK = ".gtree.lock"
_SCRATCH = re.compile(r"\..*\.[0-9a-f]{32}\.part")
_COMPLETE = ".gtree.new"
"""The hidden folder once it is complete. It holds the three entries below."""
_WHOLE, _TO_MOVE, _OUTDATED = "whole", "to-move", "outdated.json"
"""The new files for readers; links to them, which are moved out; the names of files to delete."""


def current(folder: PathLike) -> Path:
    """Return where a folder's files are whole: the folder itself, unless it is being replaced."""
    whole = Path(folder, _COMPLETE, _WHOLE)
    return whole if whole.is_dir() else Path(folder)


@contextmanager
def claimed(folder: PathLike) -> Iterator[None]:
    """Lock a folder for writing, or raise ``ValueError`` if another run has locked it.

    The operating system frees the lock of a program that is killed. What such a program has left is
    put in order before the ``with`` block begins.
    """
    path = Path(folder).resolve()
    new = [place for place in (path, *path.parents) if not place.exists()]
    nearest = new[-1].parent if new else path
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"A folder cannot be written at {os.fspath(folder)}.")
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise ValueError(
            f"Another run is writing to {os.fspath(folder)}. Wait for it, or choose another folder."
        ) from None
    try:
        _move_into_place(path)
        for name in filter(_SCRATCH.fullmatch, os.listdir(path)):
            _remove(path / name)
        yield
    finally:
        with suppress(OSError):  # Windows deletes no open file; there the release does it.
            (path / _LOCK).unlink()
        lock.release()
        with suppress(OSError):  # A run that wrote nothing leaves no folder.
            for place in new:
                place.rmdir()


@contextmanager
def replacing_files(
    folder: PathLike, outdated: Callable[[str], object] = lambda _: False
) -> Iterator[Path]:
    """Yield an empty folder, whose entries go into ``folder`` if the ``with`` block succeeds.

    Args:
        folder: A folder that the caller has :func:`claimed`.
        outdated: Tells by its name whether an entry of ``folder`` is to be deleted, though no new
            one takes its place. All other entries stay.
    """
    path = Path(folder)
    scratch = _scratch_in(path)
    try:
        (scratch / _WHOLE).mkdir(parents=True)
        yield scratch / _WHOLE
        old_names = set(os.listdir(path)) - set(os.listdir(scratch / _WHOLE))
        (scratch / _OUTDATED).write_text(json.dumps(list(filter(outdated, old_names))))
        shutil.copytree(scratch / _WHOLE, scratch / _TO_MOVE, copy_function=_link)
        for file in filter(Path.is_file, scratch.rglob("*")):
            with open(file, "rb+") as written:
                os.fsync(written.fileno())  # So that a power cut leaves no empty file.
        scratch.rename(path / _COMPLETE)
        _move_into_place(path)
    finally:
        _move_into_place(path)  # In case Ctrl-C has interrupted it.
        _remove(scratch)


def _move_into_place(folder: Path) -> None:
    """Finish a replacement, if there is one. It needs no disk space, and may be repeated."""
    complete = folder / _COMPLETE
    if not complete.is_dir():
        return
    for entry in sorted((complete / _TO_MOVE).iterdir()):
        if entry.is_dir():
            _remove(folder / entry.name)
        entry.replace(folder / entry.name)
    for name in set(os.listdir(folder)) & set(json.loads((complete / _OUTDATED).read_bytes())):
        _remove(folder / name)
    _remove(complete.rename(_scratch_in(folder)))  # Readers must never find a part of it.


def _scratch_in(folder: Path) -> Path:
    return folder / f".gtree.{uuid4().hex}.part"


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(source, target)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
