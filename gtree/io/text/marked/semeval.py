"""The files of SemEval-2010 Task 8, the XML of SemEval-2014 and MAMS, and the ``$T$`` format.

For each example, a reader yields its line number and a function that builds it. That function
raises ``ValueError`` for a faulty example, so that the caller can report it and read on.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from xml.parsers import expat

from gtree.io.text.marked.records import from_row
from gtree.io.text.marked.text import PLACEHOLDER, Marked, fill_placeholder, has_marks, read_marks
from gtree.support.files import InputError, PathLike, first_lines, read_lines
from gtree.support.progress import note

Pending = Iterator[tuple[int, Callable[[], Marked]]]

NUMBERED = re.compile(r'([0-9]+)\s+"(.*</?e[12]>.*)"', re.IGNORECASE)
_TITLE_LINES = 3
_COMMENT = re.compile(r"comments?(\s|:|$)", re.IGNORECASE)


def numbered_start(path: PathLike) -> int | None:
    """Return the line of a SemEval-2010 file's first example, which a short title may precede."""
    start = ((number, line.strip()) for number, line in first_lines(path, 50) if line.strip())
    for number, line in islice(start, _TITLE_LINES + 1):
        if NUMBERED.fullmatch(line):
            return number
        if has_marks(line):
            break
    return None


def read_numbered(path: PathLike) -> Pending:
    """Read SemEval-2010's format: a number and a quoted sentence, then a label and a comment.

    A file for prediction may lack the labels and comments.
    """
    start = numbered_start(path) or 1
    if next(_full_lines(path))[0] < start:
        note(f"{path} has its first example on line {start}; the lines above are skipped.")
    lines = ((n, line) for n, line in _full_lines(path) if n >= start and not _COMMENT.match(line))
    cause = "expected a number and a quoted sentence with <e1> and <e2>, or a comment."
    for (number, first), *rest in _blocks(lines, marker='"'):
        if not (sentence := NUMBERED.fullmatch(first)):
            yield number, partial(_refuse, cause)
        elif len(rest) > 1:
            yield rest[1][0], partial(_refuse, cause)
        else:
            yield number, partial(_numbered, *sentence.groups(), *(label for _, label in rest))


def read_placeholders(path: PathLike) -> Pending:
    """Read groups of three lines: a text with ``$T$`` for the aspect, the aspect, and a label."""
    cause = f"expected three lines: a text with {PLACEHOLDER}, its aspect, and a label."
    for block in _blocks(_full_lines(path), marker=PLACEHOLDER):
        lines = [line for _, line in block]
        yield block[0][0], partial(_filled, *lines) if len(lines) == 3 else partial(_refuse, cause)


def read_xml(path: PathLike) -> Pending:
    """Read one example for each ``aspectTerm`` element, or for each ``Opinion`` of SemEval-2016."""
    reader, blank = _AspectReader(), 0
    try:
        for number, line in read_lines(path):
            if number == blank + 1 and not line.strip():
                blank += 1  # XML allows nothing above its declaration.
                continue
            reader.parser.Parse(line + "\n")
            yield from ((blank + at, make) for at, make in reader.take())
        reader.parser.Parse("", True)
    except expat.ExpatError as error:
        cause = f"this is not XML: {expat.ErrorString(error.code)}."
        raise InputError(path, blank + error.lineno, cause) from None
    if reader.without_aspect:
        note(f"in {path}, {reader.without_aspect:,} sentences have no aspect term.")
    if reader.without_words:
        note(f"in {path}, {reader.without_words:,} opinions name no words, and are left out.")


class _AspectReader:
    def __init__(self) -> None:
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler = self._characters
        self.without_aspect = self.without_words = 0
        self._text: list[str] = []
        self._in_text = False
        self._aspects: list[tuple[int, dict[str, str]]] = []
        self._ready: list[tuple[int, Callable[[], Marked]]] = []

    def take(self) -> list[tuple[int, Callable[[], Marked]]]:
        ready, self._ready = self._ready, []
        return ready

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._in_text |= name.lower() == "text"
        if name.lower() in ("aspectterm", "opinion"):
            aspect = {key.lower(): value for key, value in attributes.items()}
            if aspect.setdefault("term", aspect.get("target", "NULL")) == "NULL":
                self.without_words += 1
            else:
                self._aspects.append((self.parser.CurrentLineNumber, aspect))

    def _characters(self, text: str) -> None:
        if self._in_text:
            self._text.append(text)

    def _end(self, name: str) -> None:
        self._in_text &= name.lower() != "text"
        if name.lower() == "sentence":
            text = "".join(self._text)
            self._ready += (
                (line, partial(_aspect, text, aspect)) for line, aspect in self._aspects
            )
            self.without_aspect += not self._aspects
            self._text, self._aspects = [], []


def _full_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    return ((number, line.strip()) for number, line in read_lines(path) if line.strip())


def _blocks(lines: Iterator[tuple[int, str]], marker: str) -> Iterator[list[tuple[int, str]]]:
    """Group numbered lines. Each line that contains ``marker`` begins a new group."""
    block: list[tuple[int, str]] = []
    for number, line in lines:
        if block and marker in line:
            yield block
            block = []
        block.append((number, line))
    if block:
        yield block


def _refuse(cause: str) -> Marked:
    raise ValueError(cause)


def _numbered(number: str, sentence: str, label: str = "") -> Marked:
    return replace(read_marks(sentence), attributes={"id": number, "label": label})


def _filled(text: str, aspect: str, label: str) -> Marked:
    return replace(fill_placeholder(text, aspect), attributes={"label": label})


def _aspect(text: str, given: dict[str, str]) -> Marked:
    row = {
        "text": text,
        "aspect": given["term"],
        "start": given.get("from"),
        "end": given.get("to"),
    }
    return replace(from_row(row), attributes={"label": given.get("polarity", "").strip()})
