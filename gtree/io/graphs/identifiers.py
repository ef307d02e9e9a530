"""Tells identifiers and free text from categories. A model could only learn them by heart."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from gtree.io.graphs.fields import Row, as_numbers

_NAMED_AS_ID = re.compile(r"(^|[\W_])(?i:id|uuid|guid)s?$|[a-z](Id|ID)s?$")
_FEWEST_VALUES, _FEWEST_IDS, _MOST_VALUES = 10, 50, 50_000


class Identifiers:
    """Counts the values of each field of the nodes, graph by graph."""

    def __init__(self) -> None:
        self._graphs = defaultdict[str, Counter[int]](Counter)
        """For each field and each hashed value, how many graphs have it."""

    def add(self, rows: Sequence[Row]) -> None:
        """Count the nodes of one graph."""
        pairs = {(name, _key(name, value)) for row in rows for name, value in row.items()}
        for name, key in pairs:
            if len(self._graphs[name]) <= _MOST_VALUES:
                self._graphs[name][key] += 1

    def names(self) -> list[str]:
        """The fields whose values mostly stand in one graph only, or are many and named as ids."""
        return [
            name
            for name, graphs in self._graphs.items()
            if len(graphs) > (_FEWEST_IDS if _is_id(name) else _MOST_VALUES)
            or (len(graphs) >= _FEWEST_VALUES and 2 * [*graphs.values()].count(1) > graphs.total())
        ]


def _key(name: str, value: Any) -> int:
    """All numbers count as one value, since they need not repeat, unless they are named as ids."""
    is_word = isinstance(value, str) and as_numbers(value) is None
    return hash(value) if is_word or (isinstance(value, str | int) and _is_id(name)) else 0


@lru_cache(maxsize=1024)
def _is_id(name: str) -> bool:
    return _NAMED_AS_ID.search(name) is not None
