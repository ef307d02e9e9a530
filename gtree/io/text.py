"""Numbered lines in, whole files out, and errors that say where the fault is."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from uuid import uuid4

from gtree.graph.limits import MAX_LINE_CHARACTERS

PathLike = str | os.PathLike[str]

_NOT_TEXT = re.compile("[\x00\udc80-\udcff]")


class InputError(ValueError):
    """A fault in a user's file. The message reads ``file:line: cause``."""

    def __init__(self, path: PathLike, line: int | None, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = os.fspath(path), line, cause

    def __str__(self) -> str:
        return f"{self.path}{'' if self.line is None else f':{self.line}'}: {self.cause}"


def read_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    """Yield ``(number, line)`` from a UTF-8 file, without line ends or byte order marks."""
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            yield from number_lines(file, path)
    except OSError as error:
        raise InputError(path, None, f"cannot be read: {error.strerror}.") from None


def first_line(path: PathLike) -> str:
    """The first line that is not blank, stripped."""
    return next((line.strip() for _, line in read_lines(path) if line.strip()), "")


def number_lines(file: TextIO, name: PathLike) -> Iterator[tuple[int, str]]:
    """As :func:`read_lines`, for an open stream."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 2), ""), 1):
        line = line.rstrip("\r\n")
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(name, number, f"a line may have {MAX_LINE_CHARACTERS:,} characters.")
        if _NOT_TEXT.search(line):
            cause = "this is not UTF-8 text, or holds a NUL. Save the file as UTF-8."
            raise InputError(name, number, cause)
        yield number, line.removeprefix("\ufeff")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch path that takes the place of ``path`` only if the block succeeds."""
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.name}.{uuid4().hex}.part")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
