"""Finds the JSON objects in what psql prints, whichever frame it draws around them."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from gtree.support.files import InputError, PathLike, report
from gtree.support.progress import note

_FRAME = " \t|\N{BOX DRAWINGS LIGHT VERTICAL}"
_CONTINUED = "+\N{DOWNWARDS ARROW WITH CORNER LEFTWARDS}"
_OPENING = re.compile(r"[\[\],\s]*(?=\{)")
_RULE = re.compile(r"[-+=\[\],;\s\u2500-\u257f]*")
_HEADING_OR_COUNT = re.compile(r"\W{1,3}\[ RECORD [0-9]+ \].*|\([0-9]+ \w+\)")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_JSON = json.JSONDecoder(parse_constant=lambda _: None)  # NaN is a missing value.


def printed_objects(
    name: PathLike, lines: Iterable[tuple[int, str]], faults: list[InputError] | None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each outermost object with its line, as soon as it ends. A note counts other text."""
    for start, text in _braced(name, lines):
        line, end, seen = start, 0, 0
        while opening := _OPENING.match(text, end):
            line, seen = line + text.count("\n", seen, opening.end()), opening.end()
            try:
                value, end = _JSON.raw_decode(text, seen)
            except (ValueError, RecursionError) as error:
                place = start + getattr(error, "lineno", 1) - 1
                cause = f"the JSON from line {line} on is faulty or cut short"
                report(InputError(name, place, f"{cause}: {getattr(error, 'msg', error)}."), faults)
                break
            yield line, value
        else:
            if not _RULE.fullmatch(rest := text[end:]):
                cause = f"expected a plan, but found {rest.strip()[:40]!r}."
                report(InputError(name, line + text.count("\n", seen, end), cause), faults)


def _braced(name: PathLike, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Join the lines from an opening brace to its match, or to where the next output begins."""
    kept, start, depth = list[str](), 0, 0
    others, example = 0, ""
    for number, line in lines:
        text = line.lstrip(_FRAME).removeprefix("QUERY PLAN").lstrip(_FRAME)
        text = text.rstrip().rstrip(_FRAME + _CONTINUED)
        is_psqls = _HEADING_OR_COUNT.fullmatch(text)
        if kept and (is_psqls or line.startswith(("[", '{"'))):
            yield start, "\n".join(kept)
            kept = []
        if not kept:
            start, depth = number, 0
            if not _OPENING.match(text):
                if not is_psqls and not _RULE.fullmatch(text):
                    others, example = others + 1, example or f"line {number}, {text[:40]!r}"
                continue
        kept.append(text)
        outside = _STRING.sub("", text)
        depth += outside.count("{") - outside.count("}")
        if depth <= 0:
            yield start, "\n".join(kept)
            kept = []
    if kept:
        yield start, "\n".join(kept)
    if others:
        note(f"lines of {name} outside any plan are skipped: {others:,}, such as {example}.")
