"""Progress and notes, always on standard error."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey instead of show."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def track(items: Iterable[T], label: str, total: int, *, show: bool = True) -> Iterator[T]:
    """Yield the items, under a progress bar where there is a terminal or notebook to draw it."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    if not (show and (console.is_terminal or console.is_jupyter)):
        yield from items
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total, description=escape(printable(label)))
