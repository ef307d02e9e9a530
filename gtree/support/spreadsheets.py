"""Keeps users' text from being run by a spreadsheet."""

import re
from typing import Any

_FORMULA = re.compile(r'["\s]*[=+@-].|[\t\r]', re.DOTALL)
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+(e[+-]?[0-9]+)?")


def as_cell(value: Any) -> Any:
    """Put a ``'`` before a text that a spreadsheet would take for a formula. Numbers are kept."""
    is_risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_risky else value


def as_bare_cell(text: str) -> str:
    """As :func:`as_cell`, for unquoted output, where an open quote would swallow the next rows."""
    return f"'{text}" if text.startswith('"') and text.count('"') % 2 else as_cell(text)
