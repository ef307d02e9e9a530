"""The files of SemEval-2010 Task 8, the XML of SemEval-2014 and MAMS, and the ``$T$`` format.

Each reader yields a line's number, and a function that makes the example which begins there.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from xml.parsers import expat

from gtree.io.chunks import chunks
from gtree.io.marked.records import from_row
from gtree.io.marked.text import PLACEHOLDER, Marked, fill_placeholder, read_marks
from gtree.io.progress import say
from gtree.io.text import InputError, PathLike, read_lines

Pending = Iterator[tuple[int, Callable[[], Marked]]]

NUMBERED = re.compile(r'([0-9]+)\s+"(.*</?e[12]>.*)"', re.IGNORECASE)


def read_numbered(path: PathLike) -> Pending:
    """A number with the quoted sentence; then, unless it is for prediction, label and comment."""
    record: list[str] = []
    begin = 0
    for number, line in _full_lines(path):
        if sentence := NUMBERED.fullmatch(line):
            if record:
                yield begin, partial(_numbered, *record)
            begin, record = number, list(sentence.groups())
        elif len(record) == 2 and not line.lower().startswith("comment") and '"' not in line:
            record.append(line)
        elif not line.lower().startswith("comment"):
            cause = "expected a number and a quoted sentence with <e1> and <e2>, or a comment."
            raise InputError(path, number, cause)
    if record:
        yield begin, partial(_numbered, *record)


def read_placeholders(path: PathLike) -> Pending:
    """Three lines for each example: the text with ``$T$``, the aspect, and the label."""
    for lines in chunks(_full_lines(path), 3):
        has_placeholder = [PLACEHOLDER in line for _, line in lines]
        if has_placeholder != [True, False, False]:
            cause = f"expected three lines: a text with {PLACEHOLDER}, its aspect, and a label."
            raise InputError(path, lines[0][0], cause)
        yield lines[0][0], partial(_filled, *(line for _, line in lines))


def read_xml(path: PathLike) -> Pending:
    """Each ``aspectTerm`` of each ``sentence``. SemEval-2016's ``Opinion`` serves too."""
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
        say(f"Note: in {path}, {reader.without_aspect:,} sentences have no aspect term.")
    if reader.without_words:
        say(f"Note: in {path}, {reader.without_words:,} opinions name no words, and are left out.")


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
            own = {key.lower(): value for key, value in attributes.items()}
            if own.setdefault("term", own.get("target", "NULL")) == "NULL":
                self.without_words += 1
            else:
                self._aspects.append((self.parser.CurrentLineNumber, own))

    def _characters(self, text: str) -> None:
        if self._in_text:
            self._text.append(text)

    def _end(self, name: str) -> None:
        self._in_text &= name.lower() != "text"
        if name.lower() == "sentence":
            text = "".join(self._text)
            self._ready += ((line, partial(_aspect, text, own)) for line, own in self._aspects)
            self.without_aspect += not self._aspects
            self._text, self._aspects = [], []


def _full_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    return ((number, line.strip()) for number, line in read_lines(path) if line.strip())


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
