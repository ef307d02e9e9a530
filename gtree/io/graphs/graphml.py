"""GraphML files, read one graph at a time into the node-link objects that a JSON file holds."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from xml.parsers import expat

from gtree.io.tables.header import Faults
from gtree.support.files import InputError, PathLike, read_lines, report
from gtree.support.limits import MAX_LINE_CHARACTERS, MAX_NODES

_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_NUMBERS = {"int": int, "integer": int, "long": int, "float": float, "double": float}
_LABELS = "NodeLabel", "EdgeLabel"
_MAX_NESTING = 100
_PIECE = 65_536


def graphml_records(path: PathLike, skipped: Faults = None) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each graph's line number and node-link object. ``skipped`` collects faulty graphs."""
    reader, count = _Reader(path), 0
    for piece in reader.pieces():
        for line, record in reader.feed(piece):
            count += 1
            if isinstance(record, str):
                report(InputError(path, line, f"this graph cannot be read: {record}."), skipped)
            else:
                yield line, record
    if not count:
        raise InputError(path, None, "holds no <graph> element.")


@dataclass
class _Key:
    """A ``<key>`` element, which declares a field."""

    name: str
    type: str
    owner: str
    is_drawing: bool
    """Whether it holds yEd's shapes and positions, of which only the label is data."""
    default: Any = None

    def decode(self, text: str) -> Any:
        """A value that does not fit its type stays a string, for the schema to deal with."""
        if self.type != "boolean" and self.type not in _NUMBERS:
            return text
        text = text.strip()
        if self.type == "boolean":
            return _TRUTHS.get(text.lower(), text or None)
        for kind in (_NUMBERS[self.type], float):
            with suppress(ValueError, OverflowError):
                return number if math.isfinite(number := kind(text)) else None
        return text or None


class _Reader:
    def __init__(self, path: PathLike) -> None:
        self._path, self._blank_lines = path, 0
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters
        parser.EntityDeclHandler = lambda *_: self._refuse("GraphML may not declare entities.")
        self._keys: dict[str, _Key] = {}
        self._open: list[tuple[str, dict[str, str], dict[str, Any]]] = []
        """The tag, XML attributes and fields of each element that has not ended yet."""
        self._text: list[str] | None = None
        self._length = 0
        self._finished: list[tuple[int, dict[str, Any] | str]] = []
        self._begin_graph({})

    def pieces(self) -> Iterator[str]:
        """The file's text from its first tag on, and then ``""`` for its end."""
        lines, size, has_begun = [], 0, False
        for _, line in read_lines(self._path):
            if not has_begun and not (line := line.lstrip()):
                self._blank_lines += 1
                continue
            lines.append(line + "\n")
            size, has_begun = size + len(line) + 1, True
            if size >= _PIECE:
                yield "".join(lines)
                lines, size = [], 0
        yield from ("".join(lines), "") if lines else ("",)

    def feed(self, piece: str) -> Iterator[tuple[int, dict[str, Any] | str]]:
        """Yield the line of each graph that ends in this piece, and the graph or else its fault."""
        fault = None
        try:
            self._parser.Parse(piece, not piece)
        except expat.ExpatError as error:
            cause = f"this is not GraphML: {expat.ErrorString(error.code)}."
            fault = InputError(self._path, self._blank_lines + error.lineno, cause)
        yield from self._finished
        self._finished = []
        if fault is not None:
            raise fault

    def _line(self) -> int:
        return self._blank_lines + self._parser.CurrentLineNumber

    def _refuse(self, cause: str) -> None:
        raise InputError(self._path, self._line(), cause)

    def _begin_graph(self, attributes: dict[str, str]) -> None:
        self._first_line, self._fault = self._line(), ""
        self._usually_directed = attributes.get("edgedefault", "").strip().lower() == "directed"
        self._directed: set[bool] = set()
        self._members: dict[str, list[dict[str, Any]]] = {"node": [], "edge": []}

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if len(self._open) == _MAX_NESTING:
            self._refuse(f"GraphML may nest {_MAX_NESTING} elements.")
        if tag == "key":
            name = attributes.get("attr.name", attributes.get("id", ""))
            kind, owner = attributes.get("attr.type", "").lower(), attributes.get("for", "all")
            self._keys[attributes.get("id", "")] = _Key(
                name, kind, owner, "yfiles.type" in attributes
            )
        elif tag == "graph" and len(self._open) == 1:
            self._begin_graph(attributes)
        elif tag in ("graph", "hyperedge"):
            self._fault = "it has a graph inside a node" if tag == "graph" else "it has a hyperedge"
        if self._open and self._open[-1][0] in _LABELS:
            self._label("".join(self._text or ()))  # yEd writes further elements after the text.
        self._text = [] if tag in ("data", "default", *_LABELS) else None
        self._length = 0
        self._open.append((tag, attributes, {}))

    def _characters(self, text: str) -> None:
        if self._text is not None:
            self._text.append(text)
            self._length += len(text)
            if self._length > MAX_LINE_CHARACTERS:
                self._refuse(f"a value may have {MAX_LINE_CHARACTERS:,} characters.")

    def _end(self, _: str) -> None:
        (tag, attributes, fields), text = self._open.pop(), self._text
        self._text = None
        if not self._open:
            return
        parent_tag, parent_attributes, parent_fields = self._open[-1]
        if tag == "data" and len(self._open) > 1:
            if (key := self._keys.get(attributes.get("key", ""))) is None:
                self._fault = f"there is no key {attributes.get('key')}"
            elif text is not None and not key.is_drawing:
                parent_fields[key.name] = key.decode("".join(text))
        elif tag == "default" and parent_tag == "key" and text is not None:
            key = self._keys[parent_attributes.get("id", "")]
            key.default = None if key.is_drawing else key.decode("".join(text))
        elif tag in _LABELS:
            self._label("".join(text or ()))
        elif tag in self._members and parent_tag == "graph":
            self._add(tag, attributes, self._defaults(tag) | fields)
        elif tag == "graph" and len(self._open) == 1:
            self._finished.append((self._first_line, self._graph(self._defaults(tag) | fields)))

    def _label(self, text: str) -> None:
        for tag, _, fields in self._open:
            if tag in self._members and text.strip():
                fields.setdefault("label", text)

    def _defaults(self, tag: str) -> dict[str, Any]:
        keys = (key for key in self._keys.values() if key.default is not None)
        return {key.name: key.default for key in keys if key.owner in (tag, "all")}

    def _add(self, tag: str, attributes: dict[str, str], fields: dict[str, Any]) -> None:
        if tag == "node" and len(self._members[tag]) == MAX_NODES:
            self._refuse(f"a graph may have {MAX_NODES:,} nodes.")
        if tag == "edge":
            stated = attributes.get("directed", "").strip().lower()
            self._directed.add(_TRUTHS.get(stated, self._usually_directed))
        names = ["id"] if tag == "node" else ["source", "target"]
        self._members[tag].append(fields | {name: attributes.get(name) for name in names})

    def _graph(self, fields: dict[str, Any]) -> dict[str, Any] | str:
        if len(self._directed) > 1:
            return "it has both directed and undirected edges"
        return self._fault or {
            "directed": all(self._directed or [self._usually_directed]),
            "graph": fields,
            "nodes": self._members["node"],
            "edges": self._members["edge"],
        }
