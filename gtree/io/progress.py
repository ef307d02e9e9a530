"""Progress and notes, always on standard error."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_CONTROLS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_ONE_BAR = threading.Lock()


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey instead of show."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text)


def is_first_process() -> bool:
    """False in the further processes of a launcher such as ``torchrun``, which keep quiet."""
    return os.environ.get("WORLD_SIZE", "1") == "1" or os.environ.get("RANK", "0") == "0"


def say(message: str) -> None:
    if is_first_process():
        print(printable(message), file=sys.stderr, flush=True)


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
    drawn = show and is_first_process() and (console.is_terminal or console.is_jupyter)
    if not drawn or not _ONE_BAR.acquire(blocking=False):
        yield from items
        return
    try:
        with Progress(console=console, transient=True, redirect_stdout=False) as progress:
            bar = progress.add_task(escape(printable(label)), total=total)
            for item in items:
                yield item
                progress.advance(bar, weigh(item))
    finally:
        _ONE_BAR.release()
