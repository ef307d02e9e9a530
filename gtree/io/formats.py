"""Which reader a file needs, and which files of a folder are data."""

import re
from itertools import islice
from pathlib import Path

from gtree.io.tables.formulas import formula_layout
from gtree.io.tables.records import json_objects
from gtree.io.treebanks.bracket_layout import BLANKS, COMMENT_MARKS
from gtree.support.files import InputError, PathLike, read_lines, suffix_of
from gtree.support.progress import note

FORMATS = dict.fromkeys((".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xlsm"), "table")
FORMATS |= dict.fromkeys((".xls", ".ods", ".numbers", ".json", ".parquet"), "table")
FORMATS |= dict.fromkeys((".conllu", ".conll", ".conllx", ".conllup", ".cupt"), "conllu")
FORMATS |= dict.fromkeys((".ptb", ".mrg", ".tree", ".trees"), "brackets")
FORMATS |= {".npz": "images", ".graphml": "graphs"}

ONLY_FOR_GAMES = "a file of images is for the task game and its models."
PYTHON_NEEDS_CLASSES = (
    "Python files are data for the task classify, in a folder with one subfolder for each class."
)

_TREE_START = re.compile(
    r"""\([^\s()]*+(\s*\(.*\))?$            # (ROOT    (S (NP ...))
    |\([0-9]+\s+(\(|[^\s()]+\)$)            # (3 (2 ...    (3 word)
    |(\(\s*+[^\s()]*+\s*+){2,}+$            # ( (S
    """,
    re.VERBOSE,
)
_NESTED = re.compile(r"\([^()]*+\(\s*+[^\s()]++\s++[^\s()]")
_TEXT_AFTER_BRACKET = re.compile(r"(?<!\\)\)\s*+[^\s()]")
_CONLLU_COMMENT = re.compile(r"# *(sent_id|newdoc|text *=|global\.)")
_CONLLU_START = re.compile(
    r"""(1|1-[0-9]+|0\.1)(\t[^\t]+){6,}+$   # A first word, with CoreNLP's seven columns or more.
    |1(\s+\S+){5}\s+[0-9]+\s+\S+\s+\S+\s+_$ # Spaces in place of tabs, which the reader will name.
    |-DOCSTART-
    """,
    re.VERBOSE,
)
_NOT_DATA = re.compile(r"(readme|licen[cs]e)\b|[.~]", re.IGNORECASE)
_LINES_SEEN, _TREE_LINES_SEEN, _TABLE_LINES_SEEN = 500, 10, 50


def file_format(path: PathLike, otherwise: str = "table") -> str:
    """Return ``"conllu"``, ``"brackets"``, ``"graphs"`` or ``"table"``.

    The suffix decides if it is a known one, and else the first lines. ``otherwise`` is returned if
    neither does.
    """
    if (suffix := suffix_of(path)) == ".npz":
        raise InputError(path, None, ONLY_FOR_GAMES)
    if suffix in (".json", ".jsonl", ".ndjson") and _holds_graphs(path):
        return "graphs"
    if suffix in FORMATS:
        return FORMATS[suffix]
    if not Path(path).is_file():  # A pipe can be read only once.
        return otherwise
    if formula_layout(list(islice(read_lines(path), _TABLE_LINES_SEEN))):
        return "table"
    comments, start = list[str](), list[str]()
    stripped = (line.strip(BLANKS) for _, line in read_lines(path))
    for line in islice(filter(None, stripped), _LINES_SEEN):
        (comments if line.startswith(COMMENT_MARKS) else start).append(line)
        if start and (not start[0].startswith("(") or len(start) == _TREE_LINES_SEEN):
            break
    if start and _are_trees(start):
        return "brackets"
    is_conllu = any(map(_CONLLU_COMMENT.match, comments)) or any(map(_CONLLU_START.match, start))
    return "conllu" if is_conllu else otherwise


def _holds_graphs(path: PathLike) -> bool:
    start = islice(read_lines(path), _LINES_SEEN) if Path(path).is_file() else ()
    if not any('"nodes"' in line.lower() for _, line in start):
        return False
    _, first = next(json_objects(path, []), (0, {}))
    keys = set(map(str.lower, first))
    return "nodes" in keys and not {"text", "sentence"} & keys


def _are_trees(lines: list[str]) -> bool:
    if _TREE_START.match(lines[0]):
        return True
    only_brackets = all(line[0] in "()" and not _TEXT_AFTER_BRACKET.search(line) for line in lines)
    return only_brackets and _NESTED.search(" ".join(lines)) is not None


def data_files(folder: Path) -> list[Path]:
    """List a folder's data files in order of name. A note names the entries that are left out."""
    entries = [entry for entry in sorted(folder.iterdir()) if not _NOT_DATA.match(entry.name)]
    files = [e for e in entries if e.is_file() and suffix_of(e) in (*FORMATS, ".txt")]
    plain = {name for file in files if not _is_packed(file) for name in (file.name, file.stem)}
    files = [file for file in files if not (_is_packed(file) and file.stem in plain)]  # Copies.
    if not files:
        hint = f" {PYTHON_NEEDS_CLASSES}" if any(suffix_of(e) == ".py" for e in entries) else ""
        raise ValueError(f"The folder {folder} holds no table, CoNLL-U or bracket file.{hint}")
    if others := sorted({entry.name for entry in entries} - {file.name for file in files}):
        more = f" and {len(others) - 5:,} more" if len(others) > 5 else ""
        note(f"in {folder}, these are not read: {', '.join(others[:5])}{more}.")
    return files


def _is_packed(file: Path) -> bool:
    return file.suffix.lower() in (".gz", ".parquet")
