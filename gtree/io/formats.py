"""Which reader a file needs, and which files of a folder are data."""

import re
from pathlib import Path

from gtree.io.progress import say
from gtree.io.text import InputError, PathLike, first_line

FORMATS = dict.fromkeys((".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xlsm"), "table")
FORMATS |= dict.fromkeys((".xls", ".ods", ".numbers", ".json"), "table")
FORMATS |= dict.fromkeys((".conllu", ".conll", ".conllx"), "conllu")
FORMATS |= dict.fromkeys((".ptb", ".mrg", ".tree", ".trees"), "brackets")
FORMATS |= {".npz": "images"}

ONLY_FOR_GAMES = "a file of images is for the task game and its models."

_TREE_START = re.compile(r"\([^\s()]*(\s*\(.*\))?$|\([0-9]+\s+(\(|[^\s()]+\)$)")
_CONLLU_START = re.compile(r"1(-[0-9]+)?(\t[^\t]+){9}$|# *(sent_id|newdoc|text *=|global\.)")
_NOT_DATA = re.compile(r"(readme|licen[cs]e)\b|[.~]", re.IGNORECASE)


def file_format(path: PathLike, otherwise: str = "table") -> str:
    """``"conllu"``, ``"brackets"`` or ``"table"``: by the suffix, or else by the first line."""
    if (suffix := Path(path).suffix.lower()) == ".npz":
        raise InputError(path, None, ONLY_FOR_GAMES)
    if suffix in FORMATS:
        return FORMATS[suffix]
    first = first_line(path) if Path(path).is_file() else ""  # A pipe can be read only once.
    if _TREE_START.match(first):
        return "brackets"
    return "conllu" if _CONLLU_START.match(first) else otherwise


def data_files(folder: Path) -> list[Path]:
    """In order of name. A note names what is left out."""
    entries = [entry for entry in sorted(folder.iterdir()) if not _NOT_DATA.match(entry.name)]
    files = [e for e in entries if e.is_file() and e.suffix.lower() in (*FORMATS, ".txt")]
    if not files:
        raise ValueError(f"The folder {folder} holds no table, CoNLL-U or bracket file.")
    if others := sorted({entry.name for entry in entries} - {file.name for file in files}):
        more = f" and {len(others) - 5:,} more" * (len(others) > 5)
        say(f"Note: in {folder}, these are not read: {', '.join(others[:5])}{more}.")
    return files
