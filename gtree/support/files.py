"""Reads text files as numbered lines, replaces files atomically, and locates faults in them."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TextIO
from uuid import uuid4

from gtree.support.limits import MAX_LINE_CHARACTERS

PathLike = str | os.PathLike[str]

MAX_UNPACKED_RATIO = 100
"""How many times its size a packed file may have when it is unpacked. Texts have under ten."""

_ALWAYS_UNPACKED, _MOST_TRIED = 50_000_000, 2_000_000_000
_NOT_TEXT = re.compile("[\x00\udc80-\udcff]")
_GZIP = b"\x1f\x8b"
_ARCHIVES = (".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z")
_ENCODINGS = "cp1252 (Western Windows), gb18030 or big5 (Chinese), and utf-16 (Unicode text)"


class InputError(ValueError):
    """A fault in a user's file. The message reads ``file:line: cause``.

    Attributes:
        path: The file.
        line: The line number, from 1, or ``None`` if the fault concerns the whole file.
        cause: What is wrong.
    """

    def __init__(self, path: PathLike, line: int | None, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = os.fspath(path), line, cause

    def __str__(self) -> str:
        return f"{self.path}{'' if self.line is None else f':{self.line}'}: {self.cause}"


@dataclass(frozen=True)
class File(os.PathLike[str]):
    """A path together with its encoding and column names. Every reader accepts one as a path.

    Args:
        path: The file.
        encoding: The text encoding, such as ``"cp1252"``, ``"gb18030"``, ``"big5"`` or
            ``"utf-16"``.
        columns: Maps a column's role to the names that it may have in this table, in place of the
            default names. The roles are ``text``, ``label``, ``score``, ``equation``, and ``left``
            and ``right`` for the texts of a pair.

    Example::

        file = gtree.File("old.csv", encoding="cp1252", columns={"text": ["review"]})
    """

    path: PathLike
    encoding: str = "utf-8"
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise ValueError(
                f"{self.encoding!r} is not an encoding. Common ones are {_ENCODINGS}."
            ) from None

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    __str__ = __fspath__


def as_file(path: PathLike) -> File:
    """Return the path as a :class:`File`, with the default encoding unless it already is one."""
    return path if isinstance(path, File) else File(path)


def report(error: InputError, skipped: list[InputError] | None) -> None:
    """Append the error to ``skipped``, or raise it if ``skipped`` is ``None``."""
    if skipped is None:
        raise error from None
    skipped.append(error)


def read_lines(
    path: PathLike, skipped: list[InputError] | None = None, *, ends: bool = False
) -> Iterator[tuple[int, str]]:
    """Yield ``(number, line)`` from a text file, without byte order marks.

    The file may be packed with gzip. A byte order mark overrules the encoding that was named.

    Args:
        path: The file.
        skipped: If this is a list, a line that is no text, or too long, comes as an empty one, and
            its error is appended here.
        ends: Keep the line ends, as the file has them.
    """
    try:
        with open(path, "rb") as file:
            if file.seekable() and file.peek(2).startswith(_GZIP):
                status = os.fstat(file.fileno())
                size = _unpacked_size(os.fspath(path), status.st_size, status.st_mtime_ns)
                check_unpacked(path, status.st_size, size)
            yield from stream_lines(file, path, skipped, ends=ends)
    except OSError as error:
        raise InputError(path, None, f"cannot be read: {error.strerror}.") from None


def stream_lines(
    stream: Any, name: PathLike, skipped: list[InputError] | None = None, *, ends: bool = False
) -> Iterator[tuple[int, str]]:
    """As :func:`read_lines`, for a buffered stream of bytes, which is closed at the end."""
    encoding = as_file(name).encoding
    try:
        if stream.peek(2).startswith(_GZIP):
            stream = gzip.GzipFile(fileobj=stream)
        encoding = _marked_encoding(stream.peek(3)[:3], encoding)
        newline = "" if ends else None
        with io.TextIOWrapper(stream, encoding, "surrogateescape", newline) as text:
            for number, line in _numbered(text, name, skipped):
                yield number, (line if ends else line.rstrip("\n")).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(name, None, _not_text(name, encoding)) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(name, None, f"this gzip file is damaged: {error}.") from None


def check_unpacked(path: PathLike, packed: int, unpacked: int) -> None:
    """Refuse a packed file that grows far more than data does. Both sizes are in bytes."""
    if unpacked > _most_unpacked(packed):
        cause = (
            f"a packed file may grow to {MAX_UNPACKED_RATIO} times its size, and this one grows "
            "more. If it is meant to, save it unpacked."
        )
        raise InputError(path, None, cause)


def _most_unpacked(packed: int) -> int:
    return max(MAX_UNPACKED_RATIO * packed, _ALWAYS_UNPACKED)


@lru_cache(maxsize=64)
def _unpacked_size(path: str, packed: int, _changed: int) -> int:
    """Estimate a gzip file's unpacked size from its start. gzip's own record of it ends at 4 GB."""
    size = 0
    with open(path, "rb") as file, suppress(gzip.BadGzipFile, EOFError, zlib.error):
        stream = gzip.GzipFile(fileobj=file)
        while size < _MOST_TRIED and (part := stream.read(1 << 20)):
            size += len(part)
            if size > _most_unpacked(file.tell()):
                return size * packed // file.tell() + 1
    return size


def _marked_encoding(start: bytes, named: str) -> str:
    codec = codecs.lookup(named)
    if start.isascii() or codec.name.startswith("utf-32"):  # Its mark begins as UTF-16's does.
        return named
    import webencodings  # GPU hosts often lack this package.

    return webencodings.decode(start, webencodings.Encoding(named, codec))[1].codec_info.name


def suffix_of(path: PathLike) -> str:
    """The suffix that names the format, in lower case: ``.csv`` for ``a.CSV`` and ``a.csv.gz``."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def first_lines(path: PathLike, count: int) -> Iterator[tuple[int, str]]:
    """The start of a file, for telling its format. Faults are left for its reader to report.

    A pipe gives nothing, since it can be read only once.
    """
    if os.path.isfile(path):
        with suppress(InputError):
            yield from islice(read_lines(path, []), count)


def first_line(path: PathLike) -> str:
    """The first of :func:`first_lines` that is not blank, stripped."""
    return next((line.strip() for _, line in first_lines(path, 10_000) if line.strip()), "")


def _numbered(
    file: TextIO, name: PathLike, skipped: list[InputError] | None
) -> Iterator[tuple[int, str]]:
    most = MAX_LINE_CHARACTERS * (10 if suffix_of(name) == ".json" else 1)
    for number, line in enumerate(iter(lambda: file.readline(most + 2), ""), 1):
        if len(line) > most and len(line.rstrip("\r\n")) > most:
            report(InputError(name, number, f"a line may have {most:,} characters."), skipped)
            rest = line
            while rest and rest[-1] not in "\r\n":
                rest = file.readline(1 << 20)
            yield number, ""
        elif _NOT_TEXT.search(line):
            is_archive = suffix_of(name) in _ARCHIVES
            report(
                InputError(name, number, _not_text(name, file.encoding)),
                None if is_archive else skipped,
            )
            yield number, ""
        else:
            yield number, line


def _not_text(name: PathLike, encoding: str) -> str:
    if suffix_of(name) in _ARCHIVES:
        return "this is an archive. Unpack it; of packed files, only a single one in gzip is read."
    return (
        f"this is not {codecs.lookup(encoding).name.upper()} text, or holds a NUL. Save the file "
        f"as UTF-8, or name its encoding with --encoding: {_ENCODINGS}."
    )


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which replaces ``path`` only if the ``with`` block succeeds."""
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.name}.{uuid4().hex}.part")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def writing(path: PathLike) -> Iterator[TextIO]:
    """As :func:`replacing`, for UTF-8 text. A name that ends in ``.gz`` is packed with gzip."""
    with replacing(path) as scratch, open(scratch, "wb") as file:
        packed = Path(path).suffix.lower() == ".gz"
        stream = gzip.GzipFile(path, "wb", fileobj=file, mtime=0) if packed else file
        with io.TextIOWrapper(stream, "utf-8", newline="\n") as text:
            yield text


def write_whole(file: Path, content: bytes) -> None:
    """Write a file atomically, so that neither a kill nor a power cut leaves half of it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as scratch, open(scratch, "wb") as out:
        out.write(content)
        out.flush()
        os.fsync(out.fileno())
