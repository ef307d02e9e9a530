"""Lists of labels or numbers in one cell of a file."""

import json
import re
from contextlib import suppress
from typing import Any

LIST_COLUMNS = "label", "score"
"""The columns of a table that may hold lists."""

_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^,;'"\s][^,;'"]*)""")
_NUMBERS = re.compile(r"[0-9eE.+\s-]*")


def as_cell(value: Any) -> str:
    """A target as text, with a list as JSON."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value).strip()


def items_of(cell: str) -> list[str] | None:
    """The members of a list as JSON, Python or numpy write it; ``None`` if the cell is no list.

    One bare word in brackets, such as ``[none]``, is no list.
    """
    if cell[:1] + cell[-1:] != "[]":
        return None
    with suppress(ValueError, RecursionError):
        return [item if isinstance(item, str) else json.dumps(item) for item in json.loads(cell)]
    if _NUMBERS.fullmatch(inside := cell[1:-1]):
        return inside.split()
    items = ["".join(parts).strip() for parts in _ITEM.findall(inside)]
    return None if items == [inside.strip()] else items
