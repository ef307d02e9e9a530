"""Tells whether a command-line argument is a text or the name of a file."""

import os
import re
from difflib import get_close_matches
from pathlib import Path

from gtree.io.formats import FORMATS
from gtree.io.shards import holds_shards
from gtree.support.progress import note

_OTHER_SUFFIXES = (
    ".txt",
    ".gz",
    ".zip",
    ".bz2",
    ".xz",
    ".xml",
    ".pdf",
    ".docx",
    ".pkl",
    ".pt",
    ".py",
)
_PATH = re.compile(r"(\.{1,2}|~|[A-Za-z]:)?[/\\][\w.-]+([/\\][\w.-]*)*|([\w.-]{2,}[/\\])+")
_MOST_WORDS = 3
"""A longer argument that ends like a file's name is a sentence about a file."""


def names_a_file(argument: str) -> bool:
    """Whether an argument is meant as a file, so that a mistyped name is not taken for a text."""
    suffix, words = os.path.splitext(argument)[1].lower(), len(argument.split())
    if not argument.strip("./") or "://" in argument or "\n" in argument:
        return False
    if os.path.exists(argument):
        is_data = holds_shards(argument) or any(Path(argument).glob("*.py"))
        return bool(suffix) or os.sep in argument or is_data
    if suffix in (*FORMATS, *_OTHER_SUFFIXES):
        return words <= _MOST_WORDS or os.path.isdir(os.path.dirname(argument))
    if words != 1 or len(argument) < 3:
        return False
    is_mistyped = any(sorted(suffix) == sorted(known) for known in FORMATS)
    is_mistyped |= bool(get_close_matches(suffix, FORMATS, cutoff=0.85))
    is_path = _PATH.fullmatch(argument)
    return bool(is_mistyped or is_path or os.path.isdir(os.path.dirname(argument)))


def note_if_doubtful(text: str) -> None:
    """Warn if an argument that is read as a text might have been meant as a file."""
    if text.strip("./") and os.path.exists(text):
        note(f"{text!r} is read as a text. For the file of that name, write ./{text}.")
    elif re.fullmatch(r"[\w.-]+(/[\w.-]+)+", text) and not text[0].isdigit():
        note(f"{text!r} is read as a text, since there is no such file.")
