"""A stream, taken a part at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of ``size`` items, and then the rest. Python 3.11 lacks ``itertools.batched``."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
