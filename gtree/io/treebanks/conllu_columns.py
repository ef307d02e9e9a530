"""Converts the formats related to CoNLL-U, which have other columns, to its usual ten columns.

They are CoNLL-U Plus, CoreNLP's output and CoNLL-2009. A column that CoNLL-U lacks moves to MISC.
"""

import re
from collections.abc import Callable, Sequence

from gtree.support.files import InputError

NAMES = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)

MOVED = "misc_columns"
"""The comment that lists the columns which have moved to MISC."""

Block = list[tuple[int, str]]
Fault = Callable[[int, str], InputError]

_DECLARATION = re.compile(r"# *global\.columns *=(.*)")
_CORE_NLP = ("ID", "FORM", "LEMMA", "UPOS", "NER", "HEAD", "DEPREL")
_CONLL_2009 = ("ID", "FORM", "LEMMA", "PLEMMA", "UPOS", "PPOS", "FEATS", "PFEAT", "HEAD", "PHEAD")
_CONLL_2009_REST = ("DEPREL", "PDEPREL", "FILLPRED", "PRED")


def declared_columns(block: Block, fault: Fault) -> tuple[str, ...] | None:
    """Return the names in a sentence's ``# global.columns``. They apply to later sentences too."""
    for number, line in block:
        if match := _DECLARATION.match(line):
            names = tuple(match[1].upper().split())
            if "FORM" not in names or len(set(names)) < len(names):
                raise fault(number, "global.columns must have FORM, and no name twice.")
            return names
    return None


def is_comment(line: str, names: Sequence[str] | None) -> bool:
    """Whether a line is a comment. If ID is not the first column, ``#`` may also be a word."""
    if names is None or names[0] == "ID":
        return line.startswith("#")
    return line.startswith("#") and "\t" not in line and line != "#"


def standardized(block: Block, declared: Sequence[str] | None, fault: Fault) -> Block:
    """Return a sentence's lines, with the ten columns of CoNLL-U in each row."""
    rows = {n: line.strip().split("\t") for n, line in block if not is_comment(line, declared)}
    names = declared or _recognized(list(rows.values()))
    for number, cells in rows.items():
        if len(cells) != len(names):
            raise fault(number, _wrong_width(cells, names, declared is not None))
        if any(cell != cell.strip(" ") for cell in cells):  # " NOUN" would be another tag.
            pairs = zip(names, cells, strict=True)
            cells[:] = [c if name in ("FORM", "LEMMA") else c.strip(" ") for name, c in pairs]
    if names == NAMES:
        return [(n, "\t".join(rows[n]) if n in rows else line) for n, line in block]
    lines = [line for line in block if line[0] not in rows and not _DECLARATION.match(line[1])]
    if moved := [name for name in names if name not in NAMES]:
        lines.append((block[0][0], f"# {MOVED} = {' '.join(moved)}"))
    for place, (number, cells) in enumerate(rows.items(), 1):
        row = {"ID": str(place)} | dict(zip(names, cells, strict=True))
        for name in moved:
            if row[name] != "_":
                row["MISC"] = with_entry(row.get("MISC", "_"), name, row[name])
        lines.append((number, "\t".join(row.get(name, "_") for name in NAMES)))
    return lines


def with_entry(misc: str, key: str, value: str | None) -> str:
    """Return the MISC cell with ``key`` set to ``value``, or removed if ``value`` is ``None``."""
    entries = [e for e in misc.split("|") if e != "_" and not e.startswith(f"{key}=")]
    if value is not None:
        entries.append(key + "=" + value.replace("|", "\\p"))
    return "|".join(entries) or "_"


def entry(misc: str, key: str) -> str | None:
    """Return the value of ``key`` in a MISC cell, or ``None``."""
    found = next((e for e in misc.split("|") if e.startswith(f"{key}=")), None)
    return None if found is None else found[len(key) + 1 :].replace("\\p", "|")


def _recognized(rows: list[list[str]]) -> Sequence[str]:
    """A format that declares nothing is known by its width, and by where its heads are."""
    widths = {len(row) for row in rows}
    width = widths.pop() if len(widths) == 1 else 0
    if width == len(_CORE_NLP) and not any(row[-1].isdigit() for row in rows):
        return _CORE_NLP
    names = _CONLL_2009 + _CONLL_2009_REST
    if width >= len(names) - 1 and not any(row[HEAD].isdigit() for row in rows):
        return (*names, *(f"APRED{i + 1}" for i in range(width - len(names))))[:width]
    return NAMES


def _wrong_width(cells: list[str], names: Sequence[str], is_declared: bool) -> str:
    cause = f"a word needs {len(names)} columns separated by tabs, found {len(cells)}."
    if is_declared:
        return f"{cause} The file declares {' '.join(names)}."
    if len(cells) == 1:
        return cause
    return f"{cause} Name other columns in a first line, as '# global.columns = ID FORM UPOS'."
