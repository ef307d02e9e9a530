"""Keeps users' text from being run by a spreadsheet."""

import re
from typing import Any

_FORMULA = re.compile(r'["\s]*[=+@-].|[\t\r]', re.DOTALL)
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+(e[+-]?[0-9]+)?")


def as_cell(value: Any) -> Any:
    """A text that begins like a formula gets a ``'`` in front. Numbers stay as they are."""
    is_risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_risky else value


def as_bare_cell(text: str) -> str:
    """For output that is not quoted, where an open quotation mark would swallow the next rows."""
    return f"'{text}" if text.startswith('"') and text.count('"') % 2 else as_cell(text)
