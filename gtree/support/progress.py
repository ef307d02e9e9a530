"""Progress and notes. They go to the logger ``gtree``, which prints them on standard error."""

import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_CONTROLS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_ONE_BAR = threading.Lock()
_least_level = ContextVar("least_level", default=logging.INFO)


def printable(text: str) -> str:
    """Replace control characters, which a terminal would obey, by escapes that it shows."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text)


def is_first_process() -> bool:
    """Whether this process may print. Under a launcher such as ``torchrun``, only rank 0 may."""
    return os.environ.get("WORLD_SIZE", "1") == "1" or os.environ.get("RANK", "0") == "0"


class _ToStandardError(logging.Handler):
    """Prints to standard error, unless the program's own logging already does."""

    def emit(self, record: logging.LogRecord) -> None:
        above = logging.getLogger().handlers if _LOG.propagate else []
        if not any(getattr(handler, "stream", None) is sys.stderr for handler in above):
            print(self.format(record), file=sys.stderr, flush=True)


_LOG = logging.getLogger("gtree")
_LOG.addHandler(_ToStandardError())
_LOG.setLevel(_LOG.level or logging.INFO)


def announce(message: str) -> None:
    """Say what a run is doing."""
    _log(logging.INFO, message)


def note(message: str) -> None:
    """Warn of something that the user may not expect, such as input that is not used."""
    _log(logging.WARNING, f"Note: {message}")


def _log(level: int, message: str) -> None:
    if is_first_process() and level >= _least_level.get():
        _LOG.log(level, "%s", printable(message))


@contextmanager
def quietly(*, keep_notes: bool = False) -> Iterator[None]:
    """Silence progress, notes and bars in the ``with`` block, as for a file's trial read."""
    level = logging.WARNING if keep_notes else logging.ERROR
    token = _least_level.set(max(level, _least_level.get()))
    try:
        yield
    finally:
        _least_level.reset(token)


def track(
    items: Iterable[T],
    label: str,
    total: int | None,
    *,
    show: bool = True,
    weigh: Callable[[T], int] = lambda _: 1,
) -> Iterator[T]:
    """Yield the items, under a progress bar where there is a terminal or notebook to draw it.

    ``weigh`` tells how much of ``total`` an item makes up.
    """
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    is_wanted = show and is_first_process() and _least_level.get() == logging.INFO
    drawn = is_wanted and (console.is_terminal or console.is_jupyter)
    if not drawn or not _ONE_BAR.acquire(blocking=False):
        yield from items
        return
    try:
        with Progress(console=console, transient=True, redirect_stdout=False) as display:
            bar = display.add_task(escape(printable(label)), total=total)
            for item in items:
                yield item
                display.advance(bar, weigh(item))
    finally:
        _ONE_BAR.release()
