"""Splits an iterable into lists of a fixed size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield lists of ``size`` items; the last may be shorter. Python 3.11 lacks ``batched``."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
